"""Fitting one class against the rest: the structure is learned on a sample, then solved on all the rows.

The fit goes step by step. It can pause between any two and continue in another process with the same result.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from svmq.core.arrays import Array, Floats, Ints, Mask, sum_by
from svmq.core.data.examples import worth_of_a_weight
from svmq.core.data.sampling import Sample, sample_by_class
from svmq.core.parts.tables.axes import TrainingAxis
from svmq.core.parts.tables.bins import ColumnBins
from svmq.core.parts.tables.capacity import bound_priors, limit_degrees_of_freedom
from svmq.core.parts.tables.draft import Draft
from svmq.core.parts.tables.marginal_likelihood import WEIGHTS
from svmq.core.parts.tables.objective import Rows
from svmq.core.parts.tables.settings import TableSettings
from svmq.core.parts.tables.solving import Bounds, Problem, Reached
from svmq.core.parts.tables.structure import list_steps
from svmq.core.parts.tables.tables import Axis, Scheme, Tables, on_the_grid
from svmq.core.specs.certificates import Fit

SAMPLED_ROWS = 100_000
SAMPLED_VALUES = 20_000_000
# The sample needs only this many majority-class rows for each minority-class row, as more add little.
COMMON_PER_RARE = 8
FEWEST_SAMPLED_ROWS = 30_000
MOST_ROUNDS = 100


@dataclass(frozen=True)
class BinnedRows:
    """The training rows after binning. `bins` is (columns, rows)."""

    bins: Array
    shapes: Sequence[ColumnBins]
    weights: Floats
    groups: Ints | None = None

    @cached_property
    def axes(self) -> list[TrainingAxis]:
        """Each column has an axis of its own, in which no bins are merged."""
        return [
            TrainingAxis.own(at, *each)
            for at, each in enumerate(zip(self.shapes, self.background, strict=True))
        ]

    @cached_property
    def background(self) -> list[Floats]:
        """For each column, this is the weighted share of the rows in each bin."""
        own = Scheme(
            [Axis(at, np.arange(shape.size)) for at, shape in enumerate(self.shapes)],
            [(at,) for at in range(len(self.shapes))],
        )
        own.add_histograms(self.bins, self.weights, totals := np.zeros(own.starts[-1]))
        return np.split(totals / self.weights.sum(), own.starts[1:-1])


@dataclass(frozen=True)
class Demands:
    """What a fit is asked for.

    `monotonic` maps a column's position to 1 (increasing) or -1 (decreasing). A `certified` fit runs until
    its duality gap is under `tol`, and any other only until its objective levels off.
    """

    settings: TableSettings
    monotonic: Mapping[int, int]
    tol: float
    certified: bool = True


class TableFit:
    """One binary fit. Call `advance` until it is `finished`, and then take its `tables`.

    To continue a paused fit, pass what `to_saved` returned as `saved`.
    """

    def __init__(
        self,
        rows: BinnedRows,
        positive: Mask,
        demands: Demands,
        saved: tuple[Mapping[str, Any], Mapping[str, Array]] | None = None,
    ) -> None:
        self._binned, self._positive, self._demands = rows, positive, demands
        self._steps = list_steps(demands.settings.interactions)
        self._done, self._worth, self.reached = 0, worth_of_a_weight(rows.weights, positive), None
        if saved is None:
            self._draft = Draft.of_columns(rows.axes, np.empty((0, len(WEIGHTS))))
            return
        header, arrays = saved
        self._draft, self._done, self._worth = (
            Draft.from_saved(header, arrays),
            header["done"],
            header["worth"],
        )
        if reached := header["reached"]:
            bounds = Bounds(**reached["bounds"])
            self.reached = Reached(arrays["solved"], arrays["multipliers"], **reached | {"bounds": bounds})

    def to_saved(self) -> tuple[dict[str, Any], dict[str, Array]]:
        header, arrays = self._draft.to_saved()
        reached = self.reached and asdict(self.reached)
        if reached:
            arrays |= {"solved": reached.pop("coefs"), "multipliers": reached.pop("multipliers")}
        return header | {"done": self._done, "worth": self._worth, "reached": reached}, arrays

    @property
    def converged(self) -> bool:
        return self.reached is not None and self.reached.settled

    @property
    def finished(self) -> bool:
        reached = self.reached
        return self.converged or bool(reached and (reached.stalled or reached.rounds >= MOST_ROUNDS))

    def advance(self) -> None:
        if self._done < len(self._steps):
            self._learn()
        else:
            self.reached = self.problem.advance(self.reached or self.problem.start())

    def hurry(self) -> None:
        """Skip the rest of the structure learning, so that the next step solves."""
        self._done = len(self._steps)

    def tables(self) -> Tables:
        """Return the fitted tables, whose margins are about the log odds.

        A round of solving must have run.
        """
        assert self.reached is not None
        problem = self.problem
        space = problem.draft.space
        values = on_the_grid(space.to_tables(problem.feasible(self.reached.coefs)))
        values = problem.steps.repair(values, space.scheme, problem.shapes, problem.monotonic)
        bias = on_the_grid(values[:1] + log_odds(self._positive, self._binned.weights)).item()
        return Tables(Scheme(space.scheme.axes, space.scheme.terms[1:]), values[1:], bias)

    def certificate(self, label: str) -> Fit:
        assert self.reached is not None
        bounds = self.reached.bounds
        return Fit(
            label=label,
            objective=bounds.dual,
            primal_objective=bounds.primal,
            kkt_gap=bounds.gap,
            worst_violation=None,
            iterations=self.reached.passes,
            support_vectors=0,
            converged=self.converged,
            tables=len(self._draft.terms) - 1,
        )

    @cached_property
    def problem(self) -> Problem:
        draft, demands = self._draft.without_unused_axes(), self._demands
        codes = draft.space.scheme.codes
        rows = self._rows(codes(self._binned.bins), self._positive, self._binned.weights)
        sample = replace(self._standing_for_all(), codes=codes(self._sampled_bins))
        priors = bound_priors(draft, sample)
        priors[1:] *= demands.settings.C
        return Problem(
            draft,
            priors,
            rows,
            sample,
            self._binned.shapes,
            demands.monotonic,
            demands.tol,
            demands.certified,
        )

    def _learn(self) -> None:
        step = self._steps[self._done]
        if self._done == 0 and self._binned.groups is not None:
            self._worth *= self._worth_of_a_row(step(self._draft, self._sampled_rows()), self._binned.groups)
        self._draft = step(self._draft, self._sampled_rows())
        self._done += 1
        if self._done == len(self._steps) > 1:
            self._draft = limit_degrees_of_freedom(self._draft, self._standing_for_all())

    def _worth_of_a_row(self, draft: Draft, groups: Ints) -> float:
        """Return the factor that discounts rows whose errors agree within a group (Kish's design effect)."""
        rows = self._rows(self._binned.bins, self._positive, self._binned.weights)
        slopes, _ = rows.derivatives(draft.space, draft.coefs)
        together = sum_by(groups, slopes)
        return min(1.0, float(slopes @ slopes) / max(float(together @ together), 1e-300))

    @cached_property
    def _sample(self) -> Sample:
        rare = min(count := int(np.count_nonzero(self._positive)), len(self._positive) - count)
        enough = max(FEWEST_SAMPLED_ROWS, (1 + COMMON_PER_RARE) * rare)
        most = min(enough, SAMPLED_ROWS, SAMPLED_VALUES // len(self._binned.bins))
        return sample_by_class(self._positive.view(np.uint8), most)

    @cached_property
    def _sampled_bins(self) -> Array:
        return self._binned.bins.take(self._sample.rows, axis=1)

    def _sampled_rows(self) -> Rows:
        """Return the sample without reweighting it.

        Undersampling one class shifts the log odds by a constant, which the offset absorbs.
        """
        rows = self._sample.rows
        return self._rows(self._sampled_bins, self._positive[rows], self._binned.weights[rows])

    def _standing_for_all(self) -> Rows:
        """Return the sample, weighted to stand for all the rows."""
        rows, factors = self._sample
        return self._rows(self._sampled_bins, self._positive[rows], self._binned.weights[rows] * factors)

    def _rows(self, codes: Array, positive: Mask, weights: Floats) -> Rows:
        signs, odds = positive.astype(np.int8) * np.int8(2) - np.int8(1), log_odds(positive, weights)
        if self._demands.settings.loss == "logistic":
            return Rows(
                codes, signs, weights if self._worth == 1 else weights * self._worth, "logistic", odds
            )
        # With the classes balanced like this, the loss has the logistic's curvature, which the marginal
        # likelihood assumes.
        balance = 2 * self._worth / (1 + np.exp([-odds, odds]))
        return Rows(codes, signs, weights * balance[positive.view(np.uint8)], "squared", 0.0)


def log_odds(positive: Mask, weights: Floats) -> float:
    safe, risky = sum_by(positive.view(np.uint8), weights, 2)
    return float(np.log(risky) - np.log(safe))
