"""The last step of a training, which gives the winner its policy and its evidence."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from svmq.core.concurrency import side_by_side
from svmq.core.data.examples import Examples
from svmq.core.data.features import NumberFeature
from svmq.core.data.training_rows import TrainingRows
from svmq.core.ensemble.candidates import settings_of
from svmq.core.ensemble.settings import Fitting, ModelSettings
from svmq.core.evidence.contrary import find_contrary
from svmq.core.evidence.data_quality import measure_quality
from svmq.core.evidence.effects import in_published_terms, measure_effects
from svmq.core.evidence.groups import in_order, proper_groups
from svmq.core.evidence.importance import measure_importance
from svmq.core.evidence.leaks import find_leaks
from svmq.core.evidence.segments import reference_notes
from svmq.core.model.card import ModelCard
from svmq.core.model.fitted import Fitted, FittedRecord
from svmq.core.model.groups import unjudged_notes
from svmq.core.model.model import Model
from svmq.core.model.notices import wording_cautions
from svmq.core.model.policy import MARGIN_DECIMALS, Policy
from svmq.core.model.predictor import Predictor
from svmq.core.model.sensitive import feature_cautions
from svmq.core.monitoring.drift import Histogram
from svmq.core.monitoring.reference import Reference, watched_score
from svmq.core.parts.kinds import trainer_of
from svmq.core.parts.settings import Settings, Solved
from svmq.core.parts.trainer import COMPETITION_BUDGET_SHARE
from svmq.core.scorecard.points import points_under
from svmq.core.specs.effects import Effects
from svmq.core.specs.results import SearchResult, TrainingResult
from svmq.core.specs.wording import describe_leak
from svmq.core.targets.target import OutOfFold
from svmq.core.training.blending import describe_choice
from svmq.core.training.evidence import (
    benchmark_notes,
    code_notes,
    judge_test_rows,
    score_test_rows,
    validate,
)
from svmq.core.training.fingerprinting import gather_fingerprints
from svmq.core.training.fitting import load_candidate
from svmq.core.training.plan import TrainingPlan
from svmq.core.training.ranking import final_leaderboard
from svmq.core.training.scorecards import (
    as_a_scorecard,
    caution_about_bins,
    measure_rival,
    no_steeper,
    with_choices,
)
from svmq.core.training.shortlisting import kept_rows
from svmq.core.training.steps import Driver, FinishStep
from svmq.core.training.validation import Validation, threads_worth_using

SUSPICIOUS_REPEATS = 0.2
FEW_KINDS_OF_ROW = 0.9
REFERENCE_ROWS = 10_000


class Trained(NamedTuple):
    """A trained model and its result, which has no version number or comparison with the champion yet."""

    model: Model
    result: TrainingResult


def finish(step: FinishStep, plan: TrainingPlan, candidates: TrainingRows, driver: Driver) -> Trained:
    """`candidates` has the rows with every column, whether or not the winner kept it."""
    stored = kept_rows(plan, candidates, driver)
    spec, at, validation = plan.spec, step.winner, Validation(plan, stored, driver)
    predictor, fits, fits_of_parts = load_candidate(driver, validation.candidates, at)
    chosen = settings_of(validation.candidates, at)

    def settle_policy() -> tuple[OutOfFold | None, Policy]:
        held_out = validation.held_out(at, range(plan.folds)) if plan.folds else None
        return held_out, no_steeper(plan.target_kind.policy(spec, chosen, held_out), plan.steepest, held_out)

    sample, settled = side_by_side(driver.threads, lambda: stored.sample, settle_policy)
    held_out, policy = settled
    if policy.whole_points:
        points, tables = points_under(policy, predictor)
        predictor = points.rounded(tables)
    tested = score_test_rows(driver, stored, validation, predictor)
    examples, sampled = plan.population(sample[0]), sample[1]
    special = spec.special_among(examples.table)
    threads = threads_worth_using(stored, driver)

    def explain() -> tuple[dict[str, float], Effects]:
        shares = measure_importance(predictor, examples, driver.threads)
        effects = measure_effects(
            predictor, examples, list(shares), policy.calibration, special, driver.threads
        )
        return shares, in_published_terms(effects, policy.link) if policy.link else effects

    judged, explained, reference, hashed, leaks = side_by_side(
        threads,
        lambda: validate(driver, plan, stored, policy, held_out, threads),
        explain,
        lambda: Reference.of(predictor.features, examples, stored.folds.take(sampled), None, threads),
        lambda: gather_fingerprints(predictor.features, stored, driver),
        lambda: find_leaks(examples),
    )
    (validated, scores, baseline), (importance, effects), (fingerprints, repeated_share) = (
        judged,
        explained,
        hashed,
    )
    every_column = plan.population(candidates.sample[0])
    quality = measure_quality(every_column, spec.special_among(every_column.table), threads)
    search = (
        {"metric": plan.metric, "candidates": final_leaderboard(plan, driver.choices())}
        if plan.searching
        else {}
    )
    settings = ModelSettings(parts=chosen.parts, fitting=_fitting(plan, chosen.lead, examples.table))
    description = settings.describe([Solved(its, spec.tol, len(examples.table)) for its in fits_of_parts])
    card = ModelCard(
        target=plan.target,
        id_column=plan.id_column,
        weight_column=plan.weight_column,
        labels=plan.labels,
        columns={feature.name: feature.kind for feature in predictor.features},
        missing=spec.missing,
        words={
            each.name: each.words
            for each in predictor.features
            if isinstance(each, NumberFeature) and each.words
        },
        declared=plan.declared,
        leaks=leaks,
        params=settings.params(),
        settings=settings,
        description=description.model_copy(
            update={"choice": describe_choice(plan, driver.choices(), chosen)}
        ),
        policy=validated.policy,
        folding=plan.folding,
        protected=validated.protected,
        groups={name: in_order(proper_groups(column.names)) for name, column in stored.protected.items()},
        out_of_time=judge_test_rows(plan, stored, validation, tested, validated.policy),
        benchmark=validated.benchmark,
        data_quality=quality.table,
        fits=fits,
        data=plan.data,
        repeated_share=repeated_share,
        metrics=validated.metrics,
        metrics_kind="selection" if search else "cross-validation" if plan.folds else "none",
        evidence=validated.evidence.model_copy(update=search),
        importance=importance,
        effects=effects,
        unconstrained=measure_rival(step, plan, validation, driver),
    )
    card = with_choices(card, plan, driver) if plan.narrows else card
    card = as_a_scorecard(card, predictor, plan, stored, driver) if spec.scorecard else card
    if scores and (card.repeated_share > FEW_KINDS_OF_ROW or spec.max_bins):
        scores = _own_scores(predictor, examples, driver.threads)
    record = FittedRecord(
        predictor=predictor.record(),
        reference=reference.model_copy(update={"score": scores}),
        fingerprints=fingerprints,
        baseline=baseline,
        held_out=validated.held_out,
    )
    hurried = driver.seconds_used() > COMPETITION_BUDGET_SHARE * spec.time_budget
    result = (SearchResult if search else TrainingResult)(
        # The ledger numbers the version, and says whether it became champion.
        **dict(card.assessment(spec.name, version=0)) | {"evidence": validated.evidence} | search,
        champion=False,
        warnings=[],
        rows=plan.data.rows,
        rejected=plan.rejected,
        rejections=plan.rejections,
        weight=plan.weight_column,
        inherited=plan.inherited,
        segments=validated.protected,
        notes=[
            *map(describe_leak, card.leaks),
            *feature_cautions(card.columns),
            *plan.notes,
            *code_notes(plan, stored, quality.suspects_among(card.columns)),
            *benchmark_notes(plan, stored, card),
            *unjudged_notes(card, card.protected, stored.protected, validated=plan.folds > 0),
            *reference_notes(card.protected, spec.reference),
            *trainer_of(chosen.lead).notes(chosen.lead, plan.grid, hurried),
            *caution_about_bins(card, plan),
            *_cautions(plan, card, validation, at),
            *wording_cautions(card, record.reference, new_codes="reason_codes" not in plan.inherited),
            *(_describe_contrary(name, card) for name in find_contrary(examples, card.monotonic, special)),
        ],
    )
    return Trained(Model(card, Fitted(record, predictor)), result)


def _fitting(plan: TrainingPlan, lead: Settings, columns: Collection[str]) -> Fitting:
    """Say how the model was fitted, beyond the settings of its parts."""
    spec, monotonic = plan.spec, plan.spec.monotonic_among(columns)
    shown = {
        "class_weight" if plan.labels else "task",
        "tol",
        "seed",
        "max_columns",
        "max_bins",
        *trainer_of(lead).options_used(),
    }
    return Fitting(
        **spec.model_dump(include=shown),
        cv=plan.folds,
        increasing=[name for name, sign in monotonic.items() if sign > 0],
        decreasing=[name for name, sign in monotonic.items() if sign < 0],
        special=spec.special_among(columns),
    )


def _own_scores(predictor: Predictor, examples: Examples, threads: int) -> Histogram:
    """Take the reference for drift from the saved model's own scores.

    When there are few distinct scores, each fold's model gives slightly different ones, so a reference built
    from out-of-fold scores would show false drift.
    """
    sample = examples.take(np.random.default_rng(0).permutation(len(examples))[:REFERENCE_ROWS])
    margins = predictor.margins(sample.table, threads).round(MARGIN_DECIMALS)
    return Histogram.of_numbers(watched_score(margins), sample.weights)


def _describe_contrary(column: str, card: ModelCard) -> str:
    moving = "risk" if card.labels else "the target"
    return (
        f'In the training rows, {moving} moves against the direction that "{column}" was given, so the '
        "model can make little of that column: check --increasing and --decreasing."
    )


def _cautions(plan: TrainingPlan, card: ModelCard, validation: Validation, winner: int) -> Iterator[str]:
    if plan.folds and len(validation.examples) < plan.rows:
        yield f"Every row trained the model, and {len(validation.examples):,} of them validated it."
    if plan.folds:
        yield from plan.target_kind.cautions(validation.examples)
    if not all(fit.summary.converged for fit in validation.by_candidate[winner]):
        yield "Some validation fits did not converge, so the metrics and probabilities are approximate."
    # Rows that differ only in columns that were left out are not the same borrower.
    ungrouped = validation.folds.groups is None and not (plan.is_counted or card.dropped or plan.spec.only)
    if plan.folds and ungrouped and card.repeated_share > SUSPICIOUS_REPEATS:
        yield (
            f"{card.repeated_share:.0%} of the rows have the same features as another, once any rare "
            "categories are pooled. If those are the same borrowers, validation flatters the model: "
            "keep them together with --group."
        )
