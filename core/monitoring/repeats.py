"""Detecting input that was loaded twice, as opposed to ids that repeat because a customer has two loans."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from svmq.core.arrays import Array

# With fewer different ids than this, all of them can repeat by chance.
FEWEST_IDS = 5
# A second load doubles each count. This leaves room for the book to have changed a little too.
DOUBLED = 1.8
MORE_THAN_TWICE = 2.2
MOST_SINGLES = 0.1
# Mean copies of each row. A rise from NO_COPIES to over SOME_COPIES suggests a partial load that was rerun.
NO_COPIES, SOME_COPIES = 1.01, 1.1


@dataclass(frozen=True)
class Repetition:
    """How many different values there are, how many of them occur once, and their mean number of rows."""

    distinct: int
    singles: int
    mean: float

    @classmethod
    def of(cls, hashes: Array) -> Self:
        counts = np.unique(hashes, return_counts=True)[1]
        return cls(len(counts), int((counts == 1).sum()), float(counts.mean()))

    def has_doubled_since(self, usual_mean: float) -> bool:
        nearly_all_repeat = self.distinct >= FEWEST_IDS and self.singles <= MOST_SINGLES * self.distinct
        return nearly_all_repeat and self.mean >= DOUBLED * usual_mean


@dataclass(frozen=True)
class Repeats:
    """How often a file's ids repeat, and its whole rows (the same id, features and kept columns)."""

    ids: Repetition
    rows: Repetition

    def show_a_second_load(self, usual_rows_per_id: float | None, usual_copies: float | None) -> bool:
        """Return whether the file seems to have been loaded twice.

        The `usual_*` arguments come from the last published run. Without one, a file in which nearly every id
        appears twice is suspect, but one with several months of rows for each id is not.
        """
        if usual_rows_per_id is None or usual_copies is None:
            twice = self.ids.has_doubled_since(1) and self.ids.mean < MORE_THAN_TWICE
            return twice or self.rows.has_doubled_since(1)
        gained_copies = usual_copies <= NO_COPIES and self.rows.mean > SOME_COPIES
        return (
            self.ids.has_doubled_since(usual_rows_per_id)
            or self.rows.has_doubled_since(usual_copies)
            or (gained_copies and self.rows.distinct >= FEWEST_IDS)
        )
