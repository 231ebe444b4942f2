"""A target of two or more classes. Of two, the second is the risky one."""

from typing import Literal

import numpy as np

from svmq.core.arrays import Floats
from svmq.core.concurrency import side_by_side
from svmq.core.data.examples import Examples
from svmq.core.ensemble.settings import CandidateSettings
from svmq.core.evidence.benchmarks import compare_rankings
from svmq.core.evidence.curves import calibration_curve, compare, describe
from svmq.core.evidence.metrics import FEWEST_TELLING_ROWS, Judged, count_telling
from svmq.core.evidence.segments import judge_protected, judge_segments, reference_of
from svmq.core.evidence.stated import has_clearly_worse_probabilities, stated_rate
from svmq.core.evidence.swaps import find_swap_sets
from svmq.core.model.adjusting import cutoff_approving
from svmq.core.model.calibration import Calibration, class_scores, decide, softmax
from svmq.core.model.held_out import HeldOut
from svmq.core.model.policy import Policy
from svmq.core.specs.evidence import Metrics, Move, OutOfTime, Rival, StatedRate, approvals_in
from svmq.core.specs.jobs import FitSpec
from svmq.core.specs.loss import LinkName, TableLoss
from svmq.core.specs.swaps import SwapSets
from svmq.core.targets.target import (
    BaselineMargins,
    Evaluated,
    Grouping,
    OutOfFold,
    Scored,
    Target,
    Validated,
)


class Classes(Target):
    task: Literal["classification"] = "classification"

    @property
    def metric(self) -> str:
        return "auc" if len(self.labels) == 2 else "accuracy"

    def table_losses(self, searching: bool) -> list[TableLoss]:
        return ["logistic", "squared"] if searching else ["logistic"]

    def output_name(self, output: int) -> str:
        return self.labels[output]

    def link(self, name: LinkName) -> None:
        return None

    def policy(self, spec: FitSpec, settings: CandidateSettings, held_out: OutOfFold | None) -> Policy:
        if held_out is None:
            return Policy.of(spec)
        margins, truth, weights = held_out.margins, held_out.examples.truth, held_out.examples.weights
        calibration = Calibration.fit(margins, truth, weights, not settings.is_a_scorecard)
        if calibration.slope < 0 and (spec.increasing or spec.decreasing):
            # A negative slope would reverse the monotonic constraints, so all rows get one probability.
            calibration = Calibration.fit(0 * margins, truth, weights)
        return Policy.of(spec, calibration)

    def metrics(self, spec: FitSpec, held_out: OutOfFold) -> Metrics:
        return _cross_fitted(spec, held_out, held_out.margins, not held_out.settings.is_a_scorecard).metrics()

    def provisional_score(self, spec: FitSpec, metric: str, held_out: OutOfFold) -> float | None:
        margins, truth, weights = held_out.margins, held_out.examples.truth, held_out.examples.weights
        if not count_telling(truth):
            return None
        fitted = None if metric == "auc" else Calibration.fit(margins, truth, weights).probabilities(margins)
        return Judged(truth, weights, margins, fitted, spec.cutoff).metrics()[metric]

    def assess(
        self,
        spec: FitSpec,
        policy: Policy,
        held_out: OutOfFold,
        baseline: BaselineMargins,
        groups: Grouping,
        threads: int,
    ) -> Validated:
        margins, may_bend = held_out.margins, not held_out.settings.is_a_scorecard
        judged, plain, probabilities = side_by_side(
            threads,
            lambda: _cross_fitted(spec, held_out, margins, may_bend, threads),
            lambda: _cross_fitted(spec, held_out, baseline.margins, True, threads),
            lambda: policy.apply(margins).probabilities,
        )
        if spec.approve:
            cutoff = cutoff_approving(spec.approve, judged.deciding(probabilities, judged.cutoff))
            policy = policy.model_copy(update={"cutoff": cutoff})
        judged, plain = (each.deciding(each.probabilities, policy.cutoff) for each in (judged, plain))
        # The metrics judge each fold by the other folds' calibration. Approvals must be those of the
        # calibration that is saved, or the version would have two approval rates.
        decided = decide(margins, probabilities, policy.cutoff) if judged.classes == 2 else None
        deciding = judged.deciding(judged.probabilities, policy.cutoff, decided)
        evidence, metrics, protected, binned, benchmark = side_by_side(
            threads,
            lambda: describe(deciding, self.labels, policy, plain, probabilities, threads),
            judged.metrics,
            lambda: judge_protected(groups.protected, deciding, groups.references),
            lambda: HeldOut.of(judged, groups.protected) if judged.classes == 2 else None,
            lambda: held_out.benchmark and compare_rankings(deciding, held_out.benchmark),
        )
        return Validated(policy, metrics, evidence, protected, binned, benchmark)

    def test(self, scored: Scored, since: str) -> OutOfTime:
        judged = judge_classes(scored)
        probabilities = judged.probabilities
        return OutOfTime(
            since=since,
            rows=len(scored.examples),
            metrics=judged.metrics(),
            risk=stated_rate(judged),
            calibration=None if probabilities is None else calibration_curve(judged, probabilities),
            benchmark=scored.benchmark and compare_rankings(judged, scored.benchmark),
            **approvals_in(judged.confusion().tolist()),
        )

    def evaluate(self, scored: Scored, baseline: BaselineMargins | None, groups: Grouping) -> Evaluated:
        judged, plain = judge_classes(scored), None
        if baseline is not None:
            logits = baseline.margins
            plain = Judged(judged.truth, judged.weights, logits, softmax(class_scores(logits)), judged.cutoff)
        segments = protected = judge_protected(groups.protected, judged, groups.references)
        if groups.by:
            segments = judge_segments(*groups.by, judged, reference_of(groups.by[0], groups.references))
        evidence = describe(judged, self.labels, scored.policy, plain)
        benchmark = scored.benchmark and compare_rankings(judged, scored.benchmark)
        return Evaluated(judged.metrics(), evidence, stated_rate(judged), protected, segments, benchmark)

    def rival(self, ours: Scored, theirs: Scored, model: str, version: int) -> Rival:
        new, old = judge_classes(ours), judge_classes(theirs)
        changed = new.predicted != old.predicted
        moves, counts = np.unique(np.c_[old.predicted, new.predicted][changed], axis=0, return_counts=True)
        return Rival(
            model=model,
            version=version,
            **dict(compare(new, old)),
            changed=int(changed.sum()),
            now_right=int((changed & (new.predicted == new.truth)).sum()),
            now_wrong=int((changed & (old.predicted == new.truth)).sum()),
            moves=[
                Move(old=self.labels[before], new=self.labels[after], rows=count)
                for (before, after), count in zip(moves.tolist(), counts.tolist(), strict=True)
            ],
            approval_rate=old.approval_rate(),
            risk=stated_rate(old),
            has_better_probabilities=has_clearly_worse_probabilities(new, old),
        )

    def swap_sets(self, ours: Scored, theirs: Scored, ref: str) -> SwapSets | None:
        if len(self.labels) > 2:
            return None
        return find_swap_sets(judge_classes(ours), judge_classes(theirs), ref)

    def cautions(self, validated: Examples) -> list[str]:
        if (telling := count_telling(validated.truth)) >= FEWEST_TELLING_ROWS:
            return []
        return [f"Only {telling} rows are outside the commonest class, so these figures are largely chance."]

    def describe_gap(self, ref: str, risk: StatedRate) -> str:
        what = f'"{self.labels[1]}"' if len(self.labels) == 2 else "being right"
        return (
            f"Stated and observed differ: {ref} gives {what} a probability of {risk.stated:.1%} on average, "
            f"and the rate in this file is {risk.observed:.1%}."
        )


def judge_classes(scored: Scored) -> Judged:
    examples, scores = scored.examples, scored.policy.apply(scored.margins)
    return Judged(
        examples.truth, examples.weights, scores.margins, scores.probabilities, scored.policy.cutoff
    )


def _cross_fitted(
    spec: FitSpec, rows: OutOfFold, margins: Floats, may_bend: bool, threads: int = 1
) -> Judged:
    examples, folds = rows.examples, rows.folds
    return Judged.out_of_fold(
        examples.truth, examples.weights, margins, spec.cutoff, folds.of_row, folds.groups, may_bend, threads
    )
