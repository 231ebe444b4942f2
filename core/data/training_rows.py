"""A training job's rows. Their features may not fit in memory, so they are loaded a shard at a time."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from svmq.core.arrays import Floats, Ints, distinct
from svmq.core.data.examples import Examples
from svmq.core.data.folds import Folds, most_judged_rows
from svmq.core.data.sampling import Sample, even_sample, sample_by_class, witnesses
from svmq.core.data.table import Categories, Levels, Table, count_rows, stack_tables, take_rows

# Loaded shards are cached if the whole data set has at most this many cells.
_KEPT_CELLS = 40_000_000
_SAMPLED_CELLS = 10_000_000
_WITNESS_WEIGHT = 1e-6


def choose_judged_rows(examples: Examples, folds: Folds) -> Sample:
    """Choose the rows that validation scores: all of them, or a sample by class if there are very many."""
    if len(examples) <= (most := most_judged_rows(len(examples.labels))):
        return Sample.whole(len(examples))
    rows, factors = sample_by_class(examples.truth, most)
    # A small fold may have been passed over, and each needs a row to score.
    more = np.flatnonzero(~np.isin(folds.of_row, distinct(folds.of_row[rows])))
    more = more[np.unique(folds.of_row[more], return_index=True)[1]]
    judged, order = np.unique(np.r_[rows, more], return_index=True)
    return Sample(judged, np.r_[factors, np.ones(len(more))][order])


@dataclass(frozen=True)
class TrainingRows:
    """A training's rows, whose features are loaded only when they are asked for.

    The `outline` has every row's label and weight, but no features.

    Each of the `loaders` returns one shard's features, whose categories and words are then recoded to match
    `levels`. `judged` is the sample that validation scores. `protected` has each row's group in each
    protected column.
    """

    outline: Examples
    folds: Folds
    judged: Sample
    protected: Mapping[str, Categories]
    levels: Mapping[str, Levels]
    loaders: Sequence[Callable[[], Table]]
    _kept: dict[int, Table] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.outline)

    @cached_property
    def columns(self) -> int:
        return len(next(self._whole_shards()))

    def judged_outline(self) -> tuple[Examples, Folds]:
        """Return the validation sample and its folds, with the weights scaled up to undo the sampling."""
        examples = self.outline.take(self.judged.rows)
        return replace(examples, weights=examples.weights * self.judged.factors), self.folds.take(
            self.judged.rows
        )

    def held_out_outline(self, fold: int) -> Examples:
        judged, folds = self.judged_outline()
        return judged.take(folds.validation_rows(fold))

    def held_out(self, fold: int) -> Ints:
        return np.extract(self.folds.of_row[self.judged.rows] == fold, self.judged.rows)

    def shards(self, rows: Ints) -> Iterator[Table]:
        """Yield the features of `rows`, which must be sorted, one shard at a time."""
        first = 0
        for shard in self._whole_shards():
            count = count_rows(shard)
            here = rows[slice(*np.searchsorted(rows, [first, first + count]))] - first
            if len(here):
                yield dict(shard) if len(here) == count else take_rows(shard, here)
            first += count

    def take(self, rows: Ints) -> Examples:
        return replace(self.outline.take(rows), table=self._stacked(self.shards(rows)))

    def draw_by_class(self, fold: int | None, most: int) -> tuple[Examples, Floats]:
        """Draw about `most` of a fold's training rows, and say how many rows each one stands for.

        The largest classes are downsampled first.
        """
        rows = self.folds.training_rows(fold)
        chosen, factors = sample_by_class(self.outline.truth[rows], most)
        return self.take(rows[chosen]), factors

    def sample(self, rows: Ints, most: int) -> tuple[Examples, Ints]:
        """Return a sample of these rows, and which rows they are.

        A few more rows are added at next to no weight, so that the sample shows every column's range and
        categories.
        """
        most = min(most, _SAMPLED_CELLS // self.columns)
        if len(rows) <= most:
            return self.take(rows), rows
        drawn, first = even_sample(len(rows), most), 0
        tables, places = [], np.empty(0, np.int64)
        shown: list[Table] = []
        for shard in self.shards(rows):
            count = count_rows(shard)
            tables.append(
                take_rows(shard, drawn[slice(*np.searchsorted(drawn, [first, first + count]))] - first)
            )
            both = self._stacked([*shown, take_rows(shard, found := witnesses(shard))])
            kept = witnesses(both)
            shown, places, first = [take_rows(both, kept)], np.r_[places, found + first][kept], first + count
        chosen, order = np.unique(np.r_[drawn, places], return_index=True)
        examples, table = self.outline.take(rows[chosen]), take_rows(self._stacked([*tables, *shown]), order)
        weights = examples.weights * np.where(order < len(drawn), 1, _WITNESS_WEIGHT)
        return replace(examples, table=table, weights=weights), rows[chosen]

    def _whole_shards(self) -> Iterator[Table]:
        for at, load in enumerate(self.loaders):
            shard = self._kept.get(at) or self._stacked([load()])
            if len(self) * len(shard) <= _KEPT_CELLS:
                self._kept[at] = shard
            yield shard

    def _stacked(self, tables: Iterable[Table]) -> Table:
        return stack_tables([dict(table) for table in tables], self.levels)
