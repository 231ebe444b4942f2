"""The last task of a training job: assemble the model, with the evidence for it."""

from dataclasses import asdict, dataclass

import numpy as np

from svmq.core.data.examples import machine_classes
from svmq.core.data.folds import one_split
from svmq.core.evidence.baseline import Logistic
from svmq.core.evidence.curves import compare, describe
from svmq.core.evidence.fingerprints import Fingerprints, hash_rows
from svmq.core.evidence.leaks import find_leaks
from svmq.core.evidence.overlap import repeated_share
from svmq.core.model.calibration import Calibration
from svmq.core.model.model import MARGIN_DECIMALS, Declared, Model, ModelCard, ModelRecord, drift_values
from svmq.core.monitoring.drift import Histogram
from svmq.core.monitoring.familiarity import Familiar
from svmq.core.records import Json
from svmq.core.specs.evidence import Fit
from svmq.core.specs.results import SearchResult, TrainingResult
from svmq.core.specs.wording import describe_leak
from svmq.core.svm.expansion import Expansion
from svmq.core.svm.grid import edges_touched
from svmq.core.svm.paths import PathState
from svmq.core.svm.reasons.background import Background
from svmq.store.ledger.outcomes import JobDone, Outcome
from svmq.store.registry.versions import NewVersion
from svmq.store.storage.example_files import load_examples
from svmq.store.storage.model_files import save_model
from svmq.worker.context import TaskContext
from svmq.worker.kinds.training.plan import TrainingPlan
from svmq.worker.kinds.training.rank import final_leaderboard
from svmq.worker.kinds.training.validation import Validation

SUSPICIOUS_REPEATS = 0.2
FEW_KINDS_OF_ROW = 0.9
REFERENCE_ROWS = 10_000


@dataclass(frozen=True)
class Validated:
    """What the out-of-fold margins yield."""

    metrics: dict[str, float]
    evidence: Json
    calibration: Calibration | None = None
    score_histogram: Histogram | None = None
    baseline: Logistic | None = None


def run_register(context: TaskContext) -> Outcome:
    plan, at = TrainingPlan.model_validate(context.job.plan), context.task.args["winner"]
    spec, winner, searching = plan.spec, plan.grid[at], plan.spec.kind == "search"
    examples, folds = load_examples(context.store.files, plan.examples)
    validation = Validation(context, plan, examples, folds)
    validated = _validate(context, plan, validation, at) if plan.folds else Validated({}, {})

    encoder, points = examples.encoded(spec.scale)
    kernel = winner.setting.resolve(points, examples.weights)
    hashes = hash_rows(encoder, examples.table)
    finals = [fit for fit in validation.fits if fit.args["fold"] is None]
    solutions = [s for fit in finals for s in PathState.from_parts(*context.load_result(fit)).solutions_at(0)]
    search = {"metric": plan.metric, "candidates": final_leaderboard(plan, context)} if searching else {}
    card = ModelCard(
        target=plan.target,
        id_column=plan.id_column,
        weight_column=plan.weight_column,
        labels=plan.labels,
        columns={feature.name: feature.kind for feature in encoder.features},
        missing=spec.missing,
        declared=Declared.among(spec.as_json()),
        leaks=find_leaks(examples),
        params=winner.params()
        | spec.model_dump(include={"scale", "class_weight", "tol", "seed"})
        | {"cv": plan.folds},
        cutoff=spec.cutoff,
        points=spec.points,
        calibration=validated.calibration,
        fits=tuple(
            Fit(label=plan.labels[label], **asdict(solution.certificate))
            for label, solution in zip(machine_classes(plan.labels), solutions, strict=True)
        ),
        data=plan.data,
        repeated_share=repeated_share(hashes),
        metrics=validated.metrics,
        metrics_kind="selection" if searching else "cross-validation" if plan.folds else "none",
        evidence=validated.evidence | search,
    )
    machine = Expansion.from_solutions(points, kernel, solutions)
    score_histogram = validated.score_histogram
    if score_histogram and card.repeated_share > FEW_KINDS_OF_ROW:
        # Each fold's model puts the few possible scores in slightly other places, which would pass for drift.
        rows = np.random.default_rng(0).permutation(len(examples))[:REFERENCE_ROWS]
        margins = machine.margins(points.take(rows), context.threads).round(MARGIN_DECIMALS)
        score_histogram = Histogram.of_numbers(drift_values(margins), examples.weights[rows])
    columns, split = [(f, examples.table[f.name]) for f in encoder.features], one_split(folds)
    record = ModelRecord(
        card=card,
        kernel=kernel,
        encoder=encoder,
        column_histograms={f.name: Histogram.of_column(f, column, examples.weights) for f, column in columns},
        score_histogram=score_histogram,
        familiar={f.name: Familiar.of_column(f, column, examples.weights, split) for f, column in columns},
        fingerprints=Fingerprints.of(hashes),
        baseline=validated.baseline,
    )
    stored = save_model(
        context.store.files, Model(record, machine, Background.fit(encoder, points, examples.weights))
    )

    notes = [*map(describe_leak, card.leaks), *plan.notes, *edges_touched(winner, plan.grid)]
    if not all(fit.result["converged"] for fit, _ in validation.by_candidate[at]):
        notes.append(
            "Some validation fits did not converge, so the metrics and probabilities are approximate."
        )
    if plan.folds and folds.groups is None and card.repeated_share > SUSPICIOUS_REPEATS:
        notes.append(
            f"{card.repeated_share:.0%} of the rows have the same features as another. If those are the same "
            "borrowers, validation flatters the model: keep them together with --group."
        )
    shown = {
        "labels",
        "params",
        "cutoff",
        "points",
        "metrics",
        "metrics_kind",
        "fits",
        "data",
        "target",
        "columns",
        "leaks",
    }
    result = card.model_dump(mode="json", include=shown) | search
    result |= {
        "positive": card.positive,
        "evidence": validated.evidence,
        "notes": notes,
        "weight": plan.weight_column,
    }
    result |= plan.model_dump(mode="json", include={"rows", "rejected", "rejections", "inherited"})
    return JobDone(
        (SearchResult if searching else TrainingResult)(
            **result, model=spec.name, version=0, champion=False, warnings=[]
        ),
        NewVersion(spec.name, card, stored),
    )


def _validate(context: TaskContext, plan: TrainingPlan, validation: Validation, winner: int) -> Validated:
    judged = validation.judge(winner, plan.folds)
    logistic, arrays = context.load_result(context.finished("baseline")[0])
    rival = validation.judge_margins(arrays["margins"], plan.folds)
    return Validated(
        judged.metrics(),
        describe(judged, plan.labels, plan.spec.points) | {"baseline": compare(judged, rival)},
        Calibration.fit(judged.margins, judged.truth, judged.weights),
        Histogram.of_numbers(drift_values(judged.margins), judged.weights),
        Logistic.model_validate(logistic),
    )
