"""Choosing one fold's columns, in rounds of elimination with a fresh fit before each."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from pydantic import Field

from svmq.core.records import Record
from svmq.core.scorecard.alone import Alone
from svmq.core.scorecard.curve import HeldOutRows
from svmq.core.scorecard.elimination import Elimination
from svmq.core.scorecard.main_effects import MainEffects

# The tables are fitted again once only this share of their columns remains.
SHARE_KEPT_BY_A_ROUND = 0.5
# They are also fitted again once the margins have moved this far, since the parabola holds only near the fit.
FURTHEST_MOVE = 0.3
# The curve has the size of each round, and every size up to twice the limit or up to this, whichever is more.
FEWEST_SIZES = 30
# A column of a card must add, beyond chance, this share of all that the model gains.
LEAST_SHARE_OF_A_COLUMN = 0.001
# A column is *contrary* if it gains this much log likelihood alone, and beside the others its table
# correlates with its table alone by less than this.
STRONG_GAIN, CONTRARY_CORRELATION = 10.0, -0.7


class Progress(Record):
    """The columns that remain, and what each `dropped` one added when it went.

    `figures` has the held-out figure by the number of columns.
    """

    remaining: tuple[int, ...]
    is_done: bool = False
    dropped: dict[int, float] = Field(default_factory=dict)
    contrary: tuple[int, ...] = ()
    figures: dict[int, float] = Field(default_factory=dict)


class _Turn(NamedTuple):
    """The columns that are `left`, and the `weakest` of them, which adds this much to the others."""

    left: list[int]
    weakest: int
    adds: float
    is_contrary: bool
    figures: dict[int, float]


@dataclass(frozen=True)
class Selector:
    """Keeps at most `most` columns. The `pinned` ones go only once no other is left.

    `fit` fits some columns for each output. A choice `for_reading` also drops any column that is not pinned
    and adds next to nothing. If it has what the columns say `alone`, it drops the contrary ones
    first, since nobody would sign their points.
    """

    fit: Callable[[tuple[int, ...]], list[MainEffects]]
    most: int
    pinned: Collection[int]
    for_reading: bool
    alone: Alone | None
    held_out: HeldOutRows | None

    def run_round(self, progress: Progress) -> Progress:
        columns, dropped, contrary = progress.remaining, dict(progress.dropped), list(progress.contrary)
        figures, fewest = dict(progress.figures), int(len(columns) * SHARE_KEPT_BY_A_ROUND)
        room = FURTHEST_MOVE**2 / 2 * sum(fit.curvatures.sum() for fit in self.fit(columns))
        gain = sum(fit.gain for fit in self.fit(columns))
        for turn in self._eliminate(columns):
            figures |= turn.figures
            is_spare = turn.is_contrary or (self.for_reading and turn.adds <= LEAST_SHARE_OF_A_COLUMN * gain)
            may_go = is_spare and turn.weakest not in self.pinned and len(turn.left) > 1
            if (
                (is_done := len(turn.left) <= self.most and not may_go)
                or len(turn.left) == fewest
                or room < 0
            ):
                break
            dropped[turn.weakest], room = turn.adds, room - turn.adds
            contrary += [turn.weakest] if turn.is_contrary else []
        return Progress(
            remaining=turn.left, is_done=is_done, dropped=dropped, contrary=contrary, figures=figures
        )

    def complete_curve(self, progress: Progress) -> dict[int, float]:
        """Add the figures for fewer columns than were chosen."""
        turns = self._eliminate(progress.remaining) if self.held_out else ()
        return progress.figures | {size: figure for turn in turns for size, figure in turn.figures.items()}

    def _eliminate(self, columns: tuple[int, ...]) -> Iterator[_Turn]:
        """Fit the columns, and then drop the weakest after each turn."""
        fits, places = self.fit(columns), list(range(len(columns)))
        elimination, agreements = Elimination.after(fits), np.zeros(len(columns))
        if alone := self.alone:
            agreements = alone.agreements(fits[0], columns) * (alone.gains[list(columns)] > STRONG_GAIN)
        measure = self.held_out.under(fits, columns) if self.held_out else lambda _: None
        while places:
            is_drawn = len(places) == len(columns) or len(places) <= max(FEWEST_SIZES, 2 * self.most)
            figure, adds = measure(elimination.factors) if is_drawn else None, elimination.gains()
            is_sound = agreements * np.sign(elimination.factors[0]) > CONTRARY_CORRELATION
            at = min(places, key=lambda at: (columns[at] in self.pinned, is_sound[at], adds[at]))
            figures = {} if figure is None else {len(places): figure}
            yield _Turn([columns[each] for each in places], columns[at], adds[at], not is_sound[at], figures)
            elimination.drop(at)
            places.remove(at)
