"""Matching loan outcomes to the published decisions with the same ids. In names here, *met* means matched.

Memory grows with the outcomes, however many decisions there are. Ids are compared by 64-bit hashes. With
millions of decisions a night for a year, two different ids collide about once in 100,000 back-tests, and then
only one row is affected.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np

from svmq.core.arrays import Array, Floats, Ints, Mask
from svmq.core.errors import InputError

UNMET = -1


@dataclass(frozen=True)
class OutcomeIndex:
    """The distinct outcomes, sorted by their id's hash and then by day. Without dates, all share one day."""

    hashes: Array
    days: Ints
    observed: Floats
    rows: Ints

    @classmethod
    def of(cls, hashes: Array, days: Ints, observed: Floats, rows: Ints, name: str, dated: bool) -> Self:
        """Sort the outcomes and drop repeats. Raise InputError if two of them contradict each other.

        `rows` count from 0 in the file `name`.
        """
        order = np.lexsort((days, hashes)) if dated else np.argsort(hashes, kind="stable")
        hashes, days, observed, rows = hashes[order], days[order], observed[order], rows[order]
        repeats = np.r_[False, (hashes[1:] == hashes[:-1]) & (days[1:] == days[:-1])]
        if len(clashes := np.flatnonzero(repeats & (observed != np.roll(observed, 1)))):
            at = clashes[rows[clashes].argmin()]
            advice = (
                "mend one"
                if dated
                else "mend one or, if they are of different dates, name that column with --as-of"
            )
            raise InputError(
                f"{name}, rows {rows[at - 1] + 1:,} and {rows[at] + 1:,} contradict each other, with "
                f"different outcomes for one id{' and date' if dated else ''}: {advice}."
            )
        return cls(hashes[~repeats], days[~repeats], observed[~repeats], rows[~repeats])

    def __len__(self) -> int:
        return len(self.hashes)

    @cached_property
    def firsts(self) -> Ints:
        """Return the position of each id's first outcome."""
        return np.flatnonzero(np.r_[True, self.hashes[1:] != self.hashes[:-1]])

    def find(self, hashes: Array, day: int | None) -> tuple[Ints, Ints]:
        """Match one batch of decisions, and return the positions of the outcomes and of their decisions.

        If an id has several decisions in the batch, the first is used or, given a `day`, the last. A decision
        made on `day` is matched to its id's earliest outcome on or after that day.
        """
        decisions = np.argsort(hashes, kind="stable")
        hashes = hashes[decisions]
        changes = hashes[1:] != hashes[:-1]
        kept = np.r_[True, changes] if day is None else np.r_[changes, True]
        hashes, decisions = hashes[kept[: len(hashes)]], decisions[kept[: len(hashes)]]
        low, ends = (np.searchsorted(self.hashes, hashes, side) for side in ("left", "right"))
        high = ends.copy()
        while day is not None and len(open_ := np.flatnonzero(low < high)):
            middle = (low[open_] + high[open_]) // 2
            early = self.days[middle] < day
            low[open_[early]], high[open_[~early]] = middle[early] + 1, middle[~early]
        return low[low < ends], decisions[low < ends]


@dataclass(frozen=True)
class Met:
    """The decision matched to each outcome so far, as arrays with one entry per outcome.

    `runs` holds the index of the decision's scoring run, in time order, or UNMET if there is no match.
    `stated` is the probability of the risky label, or a regression's prediction.
    """

    runs: Ints
    stated: Floats
    refused: Mask
    grades: Ints

    @classmethod
    def none(cls, outcomes: int) -> Self:
        return cls(
            np.full(outcomes, UNMET, np.int32),
            np.zeros(outcomes),
            np.zeros(outcomes, bool),
            np.zeros(outcomes, np.int8),
        )

    def offer(self, outcomes: Ints, decisions: "Met", latest: bool) -> None:
        """Record these decisions in place, replacing earlier ones only if `latest`.

        Decisions must be offered in order of time.
        """
        taken = slice(None) if latest else self.runs[outcomes] == UNMET
        for field in fields(self):
            getattr(self, field.name)[outcomes[taken]] = getattr(decisions, field.name)[taken]

    def take(self, outcomes: Ints) -> "Met":
        return Met(*(getattr(self, field.name)[outcomes] for field in fields(self)))

    def carried_forward(self, index: OutcomeIndex) -> "Met":
        """Forward-fill: give each unmatched outcome the decision of the same id's previous outcome."""
        sources = np.where(self.runs == UNMET, 0, np.arange(len(index)))
        sources[index.firsts] = index.firsts
        return self.take(np.maximum.accumulate(sources))

    def to_arrays(self) -> dict[str, Array]:
        """Return the arrays to save, which hold only the matched outcomes."""
        outcomes = np.flatnonzero(self.runs != UNMET).astype(np.int32)
        return {"outcomes": outcomes, **vars(self.take(outcomes))}

    def offer_saved(self, arrays: Mapping[str, Array], latest: bool) -> None:
        self.offer(arrays["outcomes"], Met(*(arrays[field.name] for field in fields(self))), latest)
