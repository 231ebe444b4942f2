"""The even sample of a job's training rows, on which bins are chosen and the rows are described.

Each shard sets aside a small *preview* as it is read, so the sample is gathered without loading any shard.
A row's place in the file alone decides whether it is drawn, so the sample does not depend on the shards.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from svmq.core.arrays import Floats, Ints, Mask
from svmq.core.data.counts import MOST_SPREAD_ROWS
from svmq.core.data.examples import Examples
from svmq.core.data.hashing import mix
from svmq.core.data.sampling import witnesses
from svmq.core.data.table import Levels, Table, count_rows, stack_tables, take_rows

SAMPLED_ROWS, SAMPLED_CELLS = 100_000, 10_000_000
# The previews hold this many times the sample, since some of a file's rows may not be training rows.
_SPARE = 2
_WITNESS_WEIGHT = 1e-6


class Preview(NamedTuple):
    """Some of a shard's `rows` and their features. The rows with the lowest `draws` are sampled.

    `shown` has the places of the shard's `witnesses`. A row that is there only as one has an infinite draw.
    """

    rows: Ints
    draws: Floats
    shown: Ints
    table: Table

    @classmethod
    def of(cls, table: Table, training: Ints, in_file: Ints, file_rows: int) -> "Preview":
        """Choose among a shard's `training` rows. `in_file` has each row's number, which copies share."""
        copies = np.arange(len(in_file)) - np.searchsorted(in_file, in_file)
        draws = (mix((in_file * MOST_SPREAD_ROWS + copies).astype(np.uint64)) / 2.0**64)[training]
        draws[draws > _SPARE * _most_rows(table) / file_rows] = np.inf
        table = _taken(table, training)
        is_kept = np.isfinite(draws)
        is_kept[shown := witnesses(table)] = True
        kept = np.flatnonzero(is_kept)
        return cls(training[kept], draws[kept], kept.searchsorted(shown), _taken(table, kept))


class Gathered(NamedTuple):
    """The sample's `rows` and their features.

    A few rows that were not drawn are added, so that the sample shows every column's range and categories.
    """

    rows: Ints
    is_drawn: Mask
    table: Table

    def labelled(self, outline: Examples) -> tuple[Examples, Ints]:
        """Return the sample, in which the added rows have next to no weight, and which rows it holds."""
        examples = outline.take(self.rows)
        weights = examples.weights * np.where(self.is_drawn, 1, _WITNESS_WEIGHT)
        return replace(examples, table=self.table, weights=weights), self.rows


def gather_sample(
    previews: Iterable[tuple[int, Preview]], training_rows: int, levels: Mapping[str, Levels]
) -> Gathered:
    """Draw the sample, given each shard's first row and its preview."""
    tables, drawn, shown = [], [], _Witnesses(levels)
    for first, preview in previews:
        chosen = np.flatnonzero(preview.draws <= _most_rows(preview.table) / max(1, training_rows))
        tables.append(stack_tables([dict(_taken(preview.table, chosen))], levels))
        drawn.append(preview.rows[chosen] + first)
        if len(chosen) < training_rows:
            shown.add(take_rows(preview.table, preview.shown), preview.rows[preview.shown] + first)
    shown.thin_out()
    sampled, order = np.unique(np.concatenate([*drawn, *shown.rows]), return_index=True)
    table = take_rows(stack_tables([*tables, *shown.tables], levels), order)
    return Gathered(sampled, order < sum(map(len, drawn)), table)


@dataclass
class _Witnesses:
    """The witnesses of the shards so far, and their row numbers."""

    levels: Mapping[str, Levels]
    tables: list[Table] = field(default_factory=list)
    rows: list[Ints] = field(default_factory=list)

    def add(self, table: Table, rows: Ints) -> None:
        self.tables.append(table)
        self.rows.append(rows)
        if sum(map(len, self.rows)) > _most_rows(table):
            self.thin_out()

    def thin_out(self) -> None:
        """Keep only those that are witnesses of all the rows so far."""
        if self.tables:
            kept = witnesses(together := stack_tables(self.tables, self.levels))
            self.tables, self.rows = [take_rows(together, kept)], [np.concatenate(self.rows)[kept]]


def _most_rows(table: Table) -> int:
    return min(SAMPLED_ROWS, SAMPLED_CELLS // len(table))


def _taken(table: Table, rows: Ints) -> Table:
    """Take some rising rows, with no copy if they are all the rows."""
    return table if len(rows) == count_rows(table) else take_rows(table, rows)
