"""Choosing one fold's columns, in rounds of elimination with a fresh fit before each."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import Field

from svmq.core.arrays import Array, Floats
from svmq.core.data.examples import Examples
from svmq.core.evidence.auc import Auc
from svmq.core.parts.tables.responses import Response
from svmq.core.records import Record
from svmq.core.scorecard.alone import Alone
from svmq.core.scorecard.elimination import Elimination
from svmq.core.scorecard.main_effects import MainEffects
from svmq.core.targets.link import Link

# The tables are fitted again once only this share of their columns remains.
SHARE_KEPT_BY_A_ROUND = 0.5
# They are also fitted again once the margins have moved this far, since the parabola holds only near the fit.
FURTHEST_MOVE = 0.3
# The curve has the size of each round, and every size up to twice the limit or up to this, whichever is more.
FEWEST_SIZES = 30
# A column is *contrary* if it gains this much log likelihood alone, and beside the others its table
# correlates with its table alone by less than this.
STRONG_GAIN, CONTRARY_CORRELATION = 10.0, -0.7


class Progress(Record):
    """The columns that remain, and what each `dropped` one added when it went.

    `figures` has the held-out figure by the number of columns. One more round may follow the choice
    of the `chosen` columns, but only to complete those.
    """

    remaining: tuple[int, ...]
    chosen: tuple[int, ...] = ()
    dropped: dict[int, float] = Field(default_factory=dict)
    contrary: tuple[int, ...] = ()
    figures: dict[int, float] = Field(default_factory=dict)


@dataclass(frozen=True)
class HeldOutRows:
    """Some of a fold's held-out rows with their `bins`. `outputs` are the classes that the fits are for."""

    examples: Examples
    bins: Array
    outputs: Sequence[int]
    link: Link | None

    def measure(self, margins: Floats) -> float | None:
        """Give the AUC or the RMSE of margins that are shaped (outputs, rows), if these rows can tell."""
        examples = self.examples
        if self.link and examples.numbers is not None:
            errors = self.link.predictions(margins[0]) - examples.numbers
            return float(np.sqrt(np.average(errors**2, weights=examples.weights)))
        aucs = [
            Auc.of(its, members, examples.weights).value
            for label, its in zip(self.outputs, margins, strict=True)
            if 0 < (members := examples.truth == label).sum() < len(members)
        ]
        return float(np.mean(aucs)) if aucs else None


@dataclass(frozen=True)
class Selector:
    """Keeps at most `most` of the responses' columns. The `pinned` ones go only once no other is left.

    A choice `for_reading` also drops any other column that adds no more than chance would. If it has what the
    columns say `alone`, it drops the contrary ones first, since nobody would sign their points.
    """

    responses: Sequence[Response]
    worth: float
    most: int
    pinned: Collection[int]
    for_reading: bool
    alone: Alone | None
    held_out: HeldOutRows | None

    def is_done(self, progress: Progress) -> bool:
        return bool(progress.chosen) and (self.held_out is None or len(progress.remaining) == 1)

    def run_round(self, progress: Progress) -> Progress:
        columns, chosen = progress.remaining, progress.chosen
        fits = [MainEffects.fit(response, columns, self.worth) for response in self.responses]
        elimination, left = Elimination.after(fits), list(range(len(columns)))
        dropped, figures = dict(progress.dropped), dict(progress.figures)
        contrary, agreements = list(progress.contrary), np.zeros(len(columns))
        if alone := self.alone:
            agreements = alone.agreements(fits[0], columns) * (alone.gains[list(columns)] > STRONG_GAIN)
        curve = _Curve.of(fits, columns, self.held_out)
        fewest = 1 if chosen else max(1, int(len(columns) * SHARE_KEPT_BY_A_ROUND))
        patience = FURTHEST_MOVE**2 / 2 * sum(fit.curvatures.sum() for fit in fits)
        while True:
            if curve and (len(left) == len(columns) or len(left) <= max(FEWEST_SIZES, 2 * self.most)):
                figures |= curve.point(len(left), elimination.factors)
            worths = elimination.worths()
            is_sound = agreements * np.sign(elimination.factors[0]) > CONTRARY_CORRELATION
            weakest = min(left, key=lambda at: (columns[at] in self.pinned, is_sound[at], worths[at]))
            is_spare = not is_sound[weakest] or (self.for_reading and worths[weakest] <= 0)
            is_spare = is_spare and columns[weakest] not in self.pinned
            if not chosen and len(left) <= self.most and (len(left) == 1 or not is_spare):
                chosen = tuple(columns[at] for at in left)
            if len(left) == fewest or (patience < 0 and not chosen):
                remaining = [columns[at] for at in left]
                return Progress(
                    remaining=remaining, chosen=chosen, dropped=dropped, contrary=contrary, figures=figures
                )
            if not chosen:
                dropped[columns[weakest]] = worths[weakest]
                contrary += [] if is_sound[weakest] else [columns[weakest]]
            patience -= worths[weakest]
            elimination.drop(weakest)
            left.remove(weakest)


@dataclass(frozen=True)
class _Curve:
    """One round's `effects` on the held-out rows, shaped (outputs, columns, rows)."""

    held_out: HeldOutRows
    intercepts: Floats
    effects: Array

    @classmethod
    def of(
        cls, fits: Sequence[MainEffects], columns: Sequence[int], held_out: HeldOutRows | None
    ) -> Self | None:
        if held_out is None:
            return None
        bins = held_out.bins[list(columns)]
        return cls(
            held_out, np.array([fit.intercept for fit in fits]), np.array([fit.effects(bins) for fit in fits])
        )

    def point(self, size: int, factors: Floats) -> dict[int, float]:
        margins = (factors[:, None].astype(np.float32) @ self.effects)[:, 0] + self.intercepts[:, None]
        return {} if (figure := self.held_out.measure(margins)) is None else {size: figure}
