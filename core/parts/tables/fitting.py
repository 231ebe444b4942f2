"""Fitting the tables of one output: the structure is learned on a sample, then solved on all the rows.

The fit goes step by step. It can pause between any two, or between two passes over all the rows, and continue
in another process with the same result.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

from svmq.core.arrays import Array
from svmq.core.parts.tables.capacity import bound_priors, limit_degrees_of_freedom
from svmq.core.parts.tables.draft import Draft
from svmq.core.parts.tables.monotonic import Signs
from svmq.core.parts.tables.objective import Rows
from svmq.core.parts.tables.passes import Passes, PausedError
from svmq.core.parts.tables.responses import Response
from svmq.core.parts.tables.settings import TableSettings
from svmq.core.parts.tables.solving import Bounds, Problem, Reached
from svmq.core.parts.tables.structure import list_steps
from svmq.core.parts.tables.tables import Tables, on_the_grid
from svmq.core.specs.certificates import Fit

MOST_ROUNDS = 100


@dataclass(frozen=True)
class Demands:
    """What a fit is asked for.

    A `certified` fit runs until its duality gap is under `tol`, and any other only until its objective levels
    off.
    """

    settings: TableSettings
    monotonic: Signs
    tol: float
    certified: bool = True


class TableFit:
    """The fit of one `response`.

    Call `advance` until it is `finished`, and then take its `tables`. To continue a paused fit, pass what
    `to_saved` returned as `saved`.
    """

    def __init__(
        self,
        response: Response,
        demands: Demands,
        saved: tuple[Mapping[str, Any], Mapping[str, Array]] | None = None,
    ) -> None:
        self._rows, self._response, self._demands = response.rows, response, demands
        first, *later = list_steps(demands.settings.interactions, not response.rows.binned.binner.groups)
        self._steps = [first] * response.first_rounds + later
        self._done, self._worth, self._hurried = 0, response.worth_of_a_weight, False
        self.reached: Reached | None = None
        self._passes = saved and Passes.from_arrays(saved[1])
        if saved is None:
            self._draft = Draft.of_columns(response.rows.axes)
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
        if self._passes:
            arrays |= self._passes.to_arrays()
        return header | {"done": self._done, "worth": self._worth, "reached": reached}, arrays

    @property
    def converged(self) -> bool:
        return self.reached is not None and self.reached.settled

    @property
    def finished(self) -> bool:
        reached = self.reached
        return self.converged or bool(reached and (reached.stalled or reached.rounds >= MOST_ROUNDS))

    @property
    def is_within_a_round(self) -> bool:
        return self._passes is not None

    def advance(self, should_pause: Callable[[], bool] = lambda: False) -> None:
        """Take a step of learning the structure, or solve until a round ends or it `should_pause`."""
        if self._done < len(self._steps):
            self._learn()
            return
        self._passes = self._passes or Passes(self._hurried)
        with suppress(PausedError):
            self.reached = self.problem.advance(
                self.reached or self.problem.start(), self._passes, should_pause
            )
            self._passes = None

    def hurry(self) -> None:
        """Skip the rest of the structure learning, so that the next step solves, in a short round."""
        self._done, self._hurried = len(self._steps), True

    def tables(self) -> Tables:
        """Return the fitted tables. A round of solving must have run."""
        assert self.reached is not None
        problem = self.problem
        space = problem.draft.space
        values = on_the_grid(space.to_tables(problem.feasible(self.reached.coefs)))
        values = problem.steps.repair(values, space.scheme, problem.shapes, problem.monotonic)
        bias = on_the_grid(values[:1] + self._response.mean_margin).item()
        return Tables(replace(space.scheme, terms=space.scheme.terms[1:]), values[1:], bias)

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
        sample = self._response.sampled(self._draft, self._worth, for_all=True).on_axes_of(draft.space.scheme)
        priors = bound_priors(draft, sample)
        priors[1:] *= demands.settings.C
        return Problem(
            draft,
            priors,
            self._response.all_rows(draft, self._worth),
            sample,
            self._rows.shapes,
            demands.monotonic,
            demands.tol,
            demands.certified,
        )

    def _learn(self) -> None:
        step = self._steps[self._done]
        if self._done == 0 and self._rows.groups is not None:
            self._worth *= self._response.worth_of_a_row(step(self._draft, self._sampled_rows()), self._worth)
        self._draft = step(self._draft, self._sampled_rows())
        self._done += 1
        if self._done == len(self._steps):
            self._draft = limit_degrees_of_freedom(self._draft, self._sampled_rows(for_all=True))

    def _sampled_rows(self, for_all: bool = False) -> Rows:
        return self._response.sampled(self._draft, self._worth, for_all)
