"""Which published decision each outcome meets. Memory goes with the outcomes, however many the decisions.

Ids are compared by 64-bit hashes. Among a year of nightly millions, two different ones agree about once in
100,000 back-tests, and then only one row is affected.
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
    """Each outcome once, in order of its id's hash and then its day. Without dates every day is the same."""

    hashes: Array
    days: Ints
    risky: Mask
    rows: Ints

    @classmethod
    def of(cls, hashes: Array, days: Ints, risky: Mask, rows: Ints, name: str, dated: bool) -> Self:
        """`rows` count from 0 in the file `name`. Raises InputError if two of them contradict each other."""
        order = np.lexsort((days, hashes)) if dated else np.argsort(hashes, kind="stable")
        hashes, days, risky, rows = hashes[order], days[order], risky[order], rows[order]
        repeats = np.r_[False, (hashes[1:] == hashes[:-1]) & (days[1:] == days[:-1])]
        if len(clashes := np.flatnonzero(repeats & (risky != np.roll(risky, 1)))):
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
        return cls(hashes[~repeats], days[~repeats], risky[~repeats], rows[~repeats])

    def __len__(self) -> int:
        return len(self.hashes)

    @cached_property
    def firsts(self) -> Ints:
        """Of each id's outcomes."""
        return np.flatnonzero(np.r_[True, self.hashes[1:] != self.hashes[:-1]])

    def find(self, hashes: Array, day: int | None) -> tuple[Ints, Ints]:
        """Outcomes, and the decisions here that they meet: each id's first or, given a `day`, its last.

        A decision of that day meets its id's earliest outcome that is not before it.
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
    """For each outcome, the decision that it has met so far. `runs` are places in order of time."""

    runs: Ints
    risks: Floats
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
        """In place. Decisions must be offered in order of time."""
        taken = slice(None) if latest else self.runs[outcomes] == UNMET
        for part in fields(self):
            getattr(self, part.name)[outcomes[taken]] = getattr(decisions, part.name)[taken]

    def take(self, outcomes: Ints) -> "Met":
        return Met(*(getattr(self, part.name)[outcomes] for part in fields(self)))

    def carried_forward(self, index: OutcomeIndex) -> "Met":
        """An outcome with no decision since its id's last outcome meets the same one as that."""
        sources = np.where(self.runs == UNMET, 0, np.arange(len(index)))
        sources[index.firsts] = index.firsts
        return self.take(np.maximum.accumulate(sources))

    def to_arrays(self) -> dict[str, Array]:
        """Only of the outcomes that have met one."""
        outcomes = np.flatnonzero(self.runs != UNMET).astype(np.int32)
        return {"outcomes": outcomes, **vars(self.take(outcomes))}

    def offer_saved(self, arrays: Mapping[str, Array], latest: bool) -> None:
        self.offer(arrays["outcomes"], Met(*(arrays[part.name] for part in fields(self))), latest)
