"""Making a binner coarser: pooling rare categories, and classing each column by its fitted effects."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from svmq.core.arrays import Floats, Ints
from svmq.core.data.features import CategoryFeature
from svmq.core.parts.tables.bins import Binner
from svmq.core.scorecard.classing import FineBins, merge_levels, merge_ranges
from svmq.core.scorecard.contents import codes_as_written
from svmq.core.scorecard.main_effects import MainEffects
from svmq.core.scorecard.shapes import choose_shape

# No bin has less than this share of the rows, or fewer than these rows unless that is over a tenth of them.
LEAST_SHARE_OF_A_BIN, FEWEST_ROWS_OF_A_BIN = 0.01, 30
# A card names at most so many of a column's categories, and only those with this share and these rows.
MOST_NAMES, LEAST_SHARE_OF_A_NAME, FEWEST_ROWS_OF_A_NAME = 30, 0.002, 10


class Coarse(NamedTuple):
    """`shapes` has, for a number, the sign of the step at each of its edges.

    `gains` has the log likelihood that each column gains in that shape, before and after merging.
    """

    binner: Binner
    shapes: dict[str, Ints]
    gains: dict[str, tuple[float, float]]


def _least_share(rows: int) -> float:
    return max(LEAST_SHARE_OF_A_BIN, min(0.1, FEWEST_ROWS_OF_A_BIN / rows))


def find_scant(fine: Binner, shares: Sequence[Floats], rows: int) -> list[int]:
    """List the columns that have too few ordinary values to fill even one bin."""
    ordinary = (
        its[: shape.ordered].sum() if shape.ordered else 1 - its[-2]
        for shape, its in zip(fine.shapes, shares, strict=True)
    )
    return [column for column, share in enumerate(ordinary) if share < _least_share(rows)]


def pool_rare_levels(binner: Binner, shares: Sequence[Floats], rows: int) -> Binner:
    """Put the categories that a card has no room for with the unseen ones. Grouped columns are left alone."""
    groups, least = dict(binner.groups), max(LEAST_SHARE_OF_A_NAME, FEWEST_ROWS_OF_A_NAME / rows) - 1e-12
    listed = dict(binner.listed)
    for feature, its in zip(binner.features, shares, strict=True):
        if isinstance(feature, CategoryFeature) and feature.name not in groups:
            common = np.argsort(-its[: feature.missing_code], kind="stable")[:MOST_NAMES]
            own = {*common[its[common] >= least].tolist(), feature.missing_code}
            pooled = [
                written if code in own or written == feature.missing_code else feature.unseen_code
                for code, written in enumerate(codes_as_written(feature))
            ]
            groups[feature.name] = tuple(np.unique(pooled, return_inverse=True)[1].tolist())
            listed[feature.name] = tuple(
                name for code, name in enumerate(feature.names) if pooled[code] == code
            )
    return binner.changed(groups=groups, listed=listed)


def coarsen(
    binner: Binner,
    fits: Sequence[MainEffects],
    most: int,
    rows: int,
    directions: Mapping[str, int],
    fixed: Collection[str],
) -> Coarse:
    """Merge each column that is not `fixed` into at most `most` bins, besides its gaps and special values.

    The `fits` are of the binner's columns, one for each output. With a single output, every number also gets
    a shape.
    """
    cuts, groups, shapes, gains = dict(binner.cuts), dict(binner.groups), {}, {}
    least = _least_share(rows)
    for column, (feature, (size, ordered)) in enumerate(zip(binner.features, binner.shapes, strict=True)):
        name, effects = feature.name, np.array([fit.tables[column] for fit in fits])
        curvatures = np.mean([fit.curvatures_by_bin(column) for fit in fits], axis=0)
        if ordered and len(fits) == 1:
            shaped = choose_shape(effects[0, :ordered], curvatures[:ordered], directions.get(name, 0))
            effects[0, :ordered], shapes[name] = shaped
        fine, merged = FineBins(effects, curvatures, fits[0].draft.axes[column].shares), np.arange(size)
        if ordered and name not in fixed:
            edges = np.array(cuts[name].edges)
            merged[:ordered] = merge_ranges(fine.take(np.arange(ordered)), edges, most, least)
            kept = np.flatnonzero(np.diff(merged[:ordered]))
            cuts[name] = cuts[name].with_edges(edges[kept].tolist())
            shapes |= {name: shapes[name][kept]} if name in shapes else {}
        elif name not in fixed:
            levels = np.delete(merged, gap := binner.merged(name)[-2])
            merged[levels] = merge_levels(fine.take(levels), most, least)
            merged[gap] = merged[levels].max() + 1
            groups[name] = tuple(merged[binner.merged(name)].tolist())
        gains[name] = fine.gain, fine.merge(merged).gain
    return Coarse(binner.changed(cuts=cuts, groups=groups), shapes, gains)
