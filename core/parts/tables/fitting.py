"""Fitting one class against the rest: the kernel is learned on a sample, and then solved on all the rows.

It goes step by step, and can pause between any two and continue in another process with the same result.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from svmq.core.arrays import Array, Floats, Ints, Mask, sum_by
from svmq.core.data.examples import worth_of_a_weight
from svmq.core.data.sampling import Sample, sample_by_class
from svmq.core.parts.tables.bins import ColumnBins
from svmq.core.parts.tables.capacity import bound_priors, limit_freedom
from svmq.core.parts.tables.draft import Draft
from svmq.core.parts.tables.evidence import WEIGHTS
from svmq.core.parts.tables.objective import Rows
from svmq.core.parts.tables.settings import TableSettings
from svmq.core.parts.tables.sides import Side
from svmq.core.parts.tables.solving import Bounds, Problem, Reached
from svmq.core.parts.tables.structure import list_steps
from svmq.core.parts.tables.tables import Axis, Scheme, Tables, on_the_grid
from svmq.core.specs.evidence import Fit

SAMPLED_ROWS = 100_000
SAMPLED_CELLS = 20_000_000
# More rows of the common class than this, for each of the rare one, tell little that is new.
COMMON_PER_RARE = 8
FEWEST_SAMPLED_ROWS = 30_000
MOST_ROUNDS = 100


@dataclass(frozen=True)
class BinnedRows:
    """Training rows as (columns, rows) `cells`."""

    bins: Array
    shapes: Sequence[ColumnBins]
    weights: Floats
    groups: Ints | None = None

    @cached_property
    def sides(self) -> list[Side]:
        """Each column's own."""
        return [Side.own(at, *each) for at, each in enumerate(zip(self.shapes, self.background, strict=True))]

    @cached_property
    def background(self) -> list[Floats]:
        """The share of each column's cells."""
        own = Scheme(
            [Axis(at, np.arange(shape.size)) for at, shape in enumerate(self.shapes)],
            [(at,) for at in range(len(self.shapes))],
        )
        own.add_histograms(self.bins, self.weights, totals := np.zeros(own.starts[-1]))
        return np.split(totals / self.weights.sum(), own.starts[1:-1])


@dataclass(frozen=True)
class Demands:
    """`directions` are by column. solving.py says what `certified` means."""

    settings: TableSettings
    monotonic: Mapping[int, int]
    tol: float
    certified: bool = True


class TableFit:
    """`saved` is what `to_parts` gave."""

    def __init__(
        self,
        rows: BinnedRows,
        positive: Mask,
        demands: Demands,
        saved: tuple[Mapping[str, Any], Mapping[str, Array]] | None = None,
    ) -> None:
        self._cut, self._positive, self._demands = rows, positive, demands
        self._steps = list_steps(demands.settings.interactions)
        self._done, self._worth, self.reached = 0, worth_of_a_weight(rows.weights, positive), None
        if saved is None:
            self._draft = Draft.of_columns(rows.sides, np.empty((0, len(WEIGHTS))))
            return
        header, arrays = saved
        self._draft, self._done, self._worth = (
            Draft.from_parts(header, arrays),
            header["done"],
            header["worth"],
        )
        if reached := header["reached"]:
            bounds = Bounds(**reached["bounds"])
            self.reached = Reached(arrays["solved"], arrays["multipliers"], **reached | {"bounds": bounds})

    def to_parts(self) -> tuple[dict[str, Any], dict[str, Array]]:
        header, arrays = self._draft.to_parts()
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
        """Learn no more of the kernel."""
        self._done = len(self._steps)

    def tables(self) -> Tables:
        """Their margins are about the log odds. Only after a round of solving."""
        assert self.reached is not None
        problem = self.problem
        space = problem.draft.space
        values = on_the_grid(space.to_cells(problem.feasible(self.reached.coefs)))
        values = problem.steps.repair(values, space.scheme, problem.shapes, problem.monotonic)
        bias = on_the_grid(values[:1] + log_odds(self._positive, self._cut.weights)).item()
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
        draft, demands = self._draft.without_unused_sides(), self._demands
        codes = draft.space.scheme.codes
        rows = self._rows(codes(self._cut.bins), self._positive, self._cut.weights)
        sample = replace(self._standing_for_all(), codes=codes(self._sampled_cells))
        priors = bound_priors(draft, sample)
        priors[1:] *= demands.settings.C
        return Problem(
            draft, priors, rows, sample, self._cut.shapes, demands.monotonic, demands.tol, demands.certified
        )

    def _learn(self) -> None:
        step = self._steps[self._done]
        if self._done == 0 and self._cut.groups is not None:
            self._worth *= self._worth_of_a_row(step(self._draft, self._sampled_rows()), self._cut.groups)
        self._draft = step(self._draft, self._sampled_rows())
        self._done += 1
        if self._done == len(self._steps) > 1:
            self._draft = limit_freedom(self._draft, self._standing_for_all())

    def _worth_of_a_row(self, draft: Draft, groups: Ints) -> float:
        """A group's rows that err alike are less evidence than as many strangers (Kish's design effect)."""
        rows = self._rows(self._cut.bins, self._positive, self._cut.weights)
        slopes, _ = rows.derivatives(draft.space, draft.coefs)
        together = sum_by(groups, slopes)
        return min(1.0, float(slopes @ slopes) / max(float(together @ together), 1e-300))

    @cached_property
    def _sample(self) -> Sample:
        rare = min(count := int(np.count_nonzero(self._positive)), len(self._positive) - count)
        enough = max(FEWEST_SAMPLED_ROWS, (1 + COMMON_PER_RARE) * rare)
        most = min(enough, SAMPLED_ROWS, SAMPLED_CELLS // len(self._cut.bins))
        return sample_by_class(self._positive.view(np.uint8), most)

    @cached_property
    def _sampled_cells(self) -> Array:
        return self._cut.bins.take(self._sample.rows, axis=1)

    def _sampled_rows(self) -> Rows:
        """Thinning one class moves the log odds by a constant, which the offset takes up."""
        rows = self._sample.rows
        return self._rows(self._sampled_cells, self._positive[rows], self._cut.weights[rows])

    def _standing_for_all(self) -> Rows:
        rows, factors = self._sample
        return self._rows(self._sampled_cells, self._positive[rows], self._cut.weights[rows] * factors)

    def _rows(self, codes: Array, positive: Mask, weights: Floats) -> Rows:
        signs, odds = positive.astype(np.int8) * np.int8(2) - np.int8(1), log_odds(positive, weights)
        if self._demands.settings.loss == "logistic":
            return Rows(
                codes, signs, weights if self._worth == 1 else weights * self._worth, "logistic", odds
            )
        # With the classes balanced so, the loss curves as the logistic does, which the evidence relies on.
        balance = 2 * self._worth / (1 + np.exp([-odds, odds]))
        return Rows(codes, signs, weights * balance[positive.view(np.uint8)], "squared", 0.0)


def log_odds(positive: Mask, weights: Floats) -> float:
    safe, risky = sum_by(positive.view(np.uint8), weights, 2)
    return float(np.log(risky) - np.log(safe))
