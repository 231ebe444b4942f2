"""A training job's rows. Their features may not fit in memory, so they are loaded a shard at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import NamedTuple, TypeAlias

import numpy as np

from svmq.core.arrays import Floats, Ints
from svmq.core.compute.threads import map_on_threads
from svmq.core.data.benchmarks import BenchmarkScores
from svmq.core.data.examples import Examples
from svmq.core.data.folds import Folds, most_judged_rows
from svmq.core.data.sampling import Sample, count_classes, sample_by_class
from svmq.core.data.table import Categories, Levels, Table, count_rows, stack_tables, take_rows

Loader: TypeAlias = Callable[[], Table]

# Loaded shards are cached if the whole data set has at most this many cells.
_KEPT_CELLS = 40_000_000
POOLED_ROWS, POOLED_CELLS = 150_000, 15_000_000
# The held-out rows make at most this many extracts, so with more folds than this some share one.
_HELD_OUT_EXTRACTS = 5


def choose_judged_rows(examples: Examples, folds: Folds) -> Sample:
    """Choose the rows that validation scores: all of them, or a sample by class if there are very many."""
    if len(examples) <= (most := most_judged_rows(len(examples.labels))):
        return Sample.whole(len(examples))
    rows, factors = sample_by_class(examples.truth, most)
    # A small fold may have been passed over, and each needs a row to score.
    counts = count_classes(folds.of_row[rows] + 1, len(folds) + 1)
    firsts = (np.flatnonzero(folds.of_row == at - 1)[:1] for at in np.flatnonzero(counts == 0).tolist())
    more = np.sort(np.concatenate([rows[:0], *firsts]))
    places = np.searchsorted(rows, more)
    return Sample(np.insert(rows, places, more), np.insert(factors, places, 1))


def choose_pool(examples: Examples, folds: Folds, columns: int) -> Sample:
    """Choose the *pool*, the sample by class from which fits draw their own smaller samples.

    Each fold is sampled by itself, so that no label of a held-out row decides which rows its fit sees.
    """
    most, usable = min(POOLED_ROWS, POOLED_CELLS // columns), folds.is_training(None)
    if (count := int(np.count_nonzero(usable))) <= most:
        return Sample(np.flatnonzero(usable), np.ones(count))
    members = (usable & (folds.of_row == fold) for fold in range(-1, len(folds)))
    drawn = [
        sample_by_class(examples.truth, most * int(np.count_nonzero(among)) // count, among=among)
        for among in members
        if among.any()
    ]
    rows, factors = (np.concatenate(each) for each in zip(*drawn, strict=True))
    order = np.argsort(rows, kind="stable")
    return Sample(rows[order], factors[order])


class Shard(NamedTuple):
    """A run of so many `rows`, with the function that loads their features."""

    rows: int
    load: Loader


class Extract(NamedTuple):
    """A copy of the features of some rising `rows`, with a loader for those that each shard holds."""

    rows: Ints
    loaders: Sequence[Loader]


@dataclass(frozen=True)
class TrainingRows:
    """A training's rows, whose features are loaded only when they are asked for.

    The `outline` has every row's label and weight, but no features. As features are loaded, their categories
    and words are recoded to match `levels`. `judged` is the sample that validation scores, and `protected`
    has each row's group in each protected column. `benchmark` has the scores of the judged rows alone.

    Rows that one of the `extracts` holds are read from there, which only saves time. `threads` says how many
    files may be loaded at once.
    """

    outline: Examples
    folds: Folds
    judged: Sample
    pool: Sample
    protected: Mapping[str, Categories]
    levels: Mapping[str, Levels]
    columns: int
    stored: Sequence[Shard]
    load_sample: Callable[[], tuple[Examples, Ints]]
    extracts: Callable[[], Sequence[Extract]] = tuple
    threads: Callable[[], int] = lambda: 1
    benchmark: BenchmarkScores | None = None
    _kept: dict[int, Table] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.outline)

    @cached_property
    def starts(self) -> Ints:
        """Give the first row of each shard, and then the number of rows."""
        return np.cumsum([0, *(shard.rows for shard in self.stored)])

    def judged_outline(self) -> tuple[Examples, Folds]:
        """Return the validation sample and its folds, with the weights scaled up to undo the sampling."""
        rows, factors = self.judged
        examples, folds = self.outline.take(rows), self.folds.take(rows)
        if folds.groups is not None and len(rows) < len(self):  # Sums by group then take little memory.
            folds = replace(folds, groups=np.unique(folds.groups, return_inverse=True)[1])
        return replace(examples, weights=examples.weights * factors), folds

    def held_out_outline(self, fold: int) -> Examples:
        places = np.flatnonzero(self._folds_of_judged == fold)
        examples = self.outline.take(self.judged.rows[places])
        return replace(examples, weights=examples.weights * self.judged.factors[places])

    def held_out(self, fold: int) -> Ints:
        return np.extract(self._folds_of_judged == fold, self.judged.rows)

    def rows_to_extract(self) -> list[Ints]:
        """List the sets of rows that many steps read: the pool, and the held-out rows of each fold."""
        if not (count := min(_HELD_OUT_EXTRACTS, len(self.folds))):
            return []
        blocks = np.where(self._folds_of_judged < 0, -1, self._folds_of_judged % count)
        return [self.pool.rows, *(np.extract(blocks == block, self.judged.rows) for block in range(count))]

    def shard(self, at: int) -> Table:
        """Load all the features of one shard."""
        table = self._kept.get(at) or stack_tables([dict(self.stored[at].load())], self.levels)
        if len(self) * self.columns <= _KEPT_CELLS:
            self._kept[at] = table
        return dict(table)

    def shards(self, rows: Ints) -> Iterator[Table]:
        """Yield the features of `rows`, which must be sorted, one shard at a time."""
        return (load() for load in self._loaders(rows))

    def take(self, rows: Ints) -> Examples:
        tables = map_on_threads(lambda load: load(), self._loaders(rows), self.threads())
        return replace(self.outline.take(rows), table=stack_tables(tables, self.levels))

    def draw_by_class(self, fold: int | None, most: int) -> tuple[Examples, Floats]:
        """Draw about `most` of a fold's training rows, and say how many rows each one stands for.

        The largest classes are downsampled first. The rows come from the pool, unless it has too few.
        """
        truth, is_training = self.outline.truth, self.folds.is_training(fold)
        usable = is_training[self.pool.rows]
        pooled, its_factors = self.pool.rows[usable], self.pool.factors[usable]
        if len(pooled) < most or not count_classes(truth[pooled], len(self.outline.labels)).all():
            rows, factors = sample_by_class(truth, most, among=is_training)
            return self.take(rows), factors
        chosen, factors = sample_by_class(truth[pooled], most)
        return self.take(pooled[chosen]), factors * its_factors[chosen]

    @cached_property
    def sample(self) -> tuple[Examples, Ints]:
        """Give the even sample of the final model's training rows, and which rows it holds."""
        return self.load_sample()

    @cached_property
    def _folds_of_judged(self) -> Ints:
        return self.folds.of_row[self.judged.rows]

    def _loaders(self, rows: Ints) -> list[Loader]:
        """Give a function for each shard that holds some of `rows`, which loads the features of those."""
        places, starts = rows, self.starts
        load: Callable[[int], Table] = self.shard
        for extract in self.extracts():
            if _holds(extract.rows, rows[:100]) and _holds(extract.rows, rows):
                places, starts = np.searchsorted(extract.rows, rows), np.searchsorted(extract.rows, starts)
                load = partial(self._extracted, extract)
                break

        def load_some(at: int, here: Ints) -> Table:
            table = load(at)
            return table if len(here) == count_rows(table) else take_rows(table, here - starts[at])

        by_shard = np.split(places, np.searchsorted(places, starts[1:-1]))
        return [partial(load_some, at, here) for at, here in enumerate(by_shard) if len(here)]

    def _extracted(self, extract: Extract, at: int) -> Table:
        return stack_tables([extract.loaders[at]()], self.levels)


def _holds(held: Ints, rows: Ints) -> bool:
    return 0 < len(rows) <= len(held) and np.array_equal(
        held.take(np.searchsorted(held, rows), mode="clip"), rows
    )
