"""Joining the shards' outlines: the few columns that a training's labels, weights and folds are made from."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa

from svmq.core.arrays import Array, Ints, Mask
from svmq.core.data.folds import GROUP, MOST_JUDGED_ROWS
from svmq.core.data.hashing import Hashes
from svmq.core.data.names import name_key
from svmq.core.data.sampling import count_classes, even_sample
from svmq.core.data.table import Categories, Numbers, commonest_spellings
from svmq.core.specs.jobs import FitSpec
from svmq.core.specs.reading import Layout
from svmq.core.training.assembly import Outline
from svmq.core.training.survey import Survey
from svmq.store.formats.buffers import from_numpy
from svmq.store.formats.cells.cells import Cells
from svmq.store.rows.segments import choose_groups, read_groups
from svmq.store.rows.training.shard import (
    BENCHMARK,
    BORROWER,
    COPY,
    LABEL,
    TIME,
    WEIGHT,
    ShardOutline,
    read_test_from,
)


def join_outlines(
    outlines: Iterable[ShardOutline], spec: FitSpec, survey: Survey, layout: Layout
) -> tuple[Outline, dict[str, Counter[str]]]:
    """Join the shards' outlines, and add up their counts of spellings."""
    shards, spelling_counts = [], defaultdict[str, Counter[str]](Counter)
    for outline in outlines:
        for column, counts in outline.spelling_counts.items():
            spelling_counts[column].update(dict(counts))
        shards.append(ShardOutline(outline.labels, dict(outline.arrays), dict(outline.protected), {}))
    return _join(shards, spec, survey, layout), spelling_counts


def _join(shards: Sequence[ShardOutline], spec: FitSpec, survey: Survey, layout: Layout) -> Outline:
    """Each array is taken out of its shard as it is joined, so that the rows are never all held twice."""
    rows = sum(len(shard.arrays[LABEL]) for shard in shards)
    kept, outcomes = None, _join_numbers(shards) if spec.task == "regression" else _join_labels(shards)

    def joined(name: str) -> Array | None:
        if name not in shards[0].arrays:
            return None
        values = np.concatenate([shard.arrays.pop(name) for shard in shards])
        return values if kept is None else values[kept]

    if (weights := joined(WEIGHT)) is None:
        weights = np.broadcast_to(1.0, rows)
    elif not (weights > 0).all():
        kept = weights > 0
    protected = {name: _protected_groups(shards, name, kept, spec, layout) for name in survey.protected}
    return Outline(
        outcomes=outcomes,
        weights=weights,
        groups=_number_groups(joined(BORROWER), only_if_repeated=spec.group is None),
        times=joined(TIME),
        test_from=read_test_from(spec, survey),
        protected=protected,
        copies=joined(COPY),
        benchmark=joined(BENCHMARK),
    )


def _join_numbers(shards: Sequence[ShardOutline]) -> Numbers:
    return Numbers(np.concatenate([shard.arrays.pop(LABEL) for shard in shards]))


def _join_labels(shards: Sequence[ShardOutline]) -> Categories:
    """Name each label by its commonest spelling in the whole file."""
    picks = [shard.arrays.pop(LABEL) for shard in shards]
    commonest = commonest_spellings(
        pair
        for shard, its in zip(shards, picks, strict=True)
        for pair in zip(shard.labels, count_classes(its, len(shard.labels)).tolist(), strict=False)
    )
    code_of, dtype = (
        {key: code for code, key in enumerate(commonest)},
        np.min_scalar_type(-len(commonest) - 1),
    )
    codes = [
        np.array([code_of[name_key(label)] for label in shard.labels], dtype).take(its)
        for shard, its in zip(shards, picks, strict=True)
    ]
    return Categories(np.concatenate(codes), tuple(commonest.values()))


def _number_groups(hashes: Hashes | None, only_if_repeated: bool) -> Ints | None:
    """Give equal hashes one number, in the order in which they first appear."""
    if hashes is None or not len(hashes):
        return None
    is_new = _differ_from_the_last(np.sort(hashes))
    if only_if_repeated and is_new.all():
        return None
    order = np.argsort(hashes).astype(GROUP)
    firsts, is_first = np.minimum.reduceat(order, np.flatnonzero(is_new)), np.zeros(len(order), bool)
    is_first[firsts] = True
    groups = np.empty(len(order), GROUP)
    groups[order] = (np.cumsum(is_first, dtype=GROUP) - 1)[firsts][np.cumsum(is_new, dtype=GROUP) - 1]
    return groups


def _differ_from_the_last(values: Array) -> Mask:
    return np.concatenate([[True], values[1:] != values[:-1]])


def _protected_groups(
    shards: Sequence[ShardOutline], name: str, kept: Mask | None, spec: FitSpec, layout: Layout
) -> Categories:
    """Choose a protected column's groups on as many rows as validation scores, and put every row in one."""
    texts = pa.concat_tables(shard.protected.pop(name) for shard in shards)
    texts = texts if kept is None else texts.filter(from_numpy(kept))

    def as_cells(some: pa.Table) -> Cells:
        return Cells.of_texts(some, layout, "The file").with_missing(spec.missing)

    if len(texts) <= MOST_JUDGED_ROWS:
        groups = choose_groups(as_cells(texts), name)
        return Categories(groups.codes.astype(np.int8), groups.names)
    sample = texts.take(from_numpy(even_sample(len(texts), MOST_JUDGED_ROWS)))
    names = choose_groups(as_cells(sample), name).names
    blocks = (texts[first : first + MOST_JUDGED_ROWS] for first in range(0, len(texts), MOST_JUDGED_ROWS))
    codes = [read_groups(as_cells(block), name, names).codes.astype(np.int8) for block in blocks]
    return Categories(np.concatenate(codes), names)
