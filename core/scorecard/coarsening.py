"""Making a binner coarser: pooling rare categories, and classing each column by its fitted effects."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from svmq.core.arrays import Floats, Ints
from svmq.core.parts.tables.bins import Binner, Cuts
from svmq.core.scorecard.classing import FineBins, merge_levels, merge_ranges
from svmq.core.scorecard.main_effects import MainEffects
from svmq.core.scorecard.shapes import choose_shape

# No bin has less than this share of the rows, or fewer than these rows unless that is over a tenth of them.
LEAST_SHARE_OF_A_BIN, FEWEST_ROWS_OF_A_BIN = 0.02, 30
# A card names at most so many of a column's categories, and only those with this share and these rows.
MOST_NAMES, LEAST_SHARE_OF_A_NAME, FEWEST_ROWS_OF_A_NAME = 30, 0.002, 10


class Coarse(NamedTuple):
    """`shapes` has, for a number, the sign of the step at each of its edges."""

    binner: Binner
    shapes: dict[str, Ints]

    def flat_columns(self) -> list[str]:
        """Name the columns in which every value that training saw has the same bin."""
        features, shapes = self.binner.features, self.binner.shapes
        return [
            feature.name
            for feature, shape in zip(features, shapes, strict=True)
            if shape.size == 2 and not feature.flags_missing
        ]


def pool_rare_levels(binner: Binner, shares: Sequence[Floats], rows: int) -> Binner:
    """Put the categories that a card has no room for with the unseen ones. Grouped columns are left alone."""
    groups, least = dict(binner.groups), max(LEAST_SHARE_OF_A_NAME, FEWEST_ROWS_OF_A_NAME / rows) - 1e-12
    for feature, its in zip(binner.features, shares, strict=True):
        if feature.name not in {*binner.cuts, *groups}:
            common = np.argsort(-its[:-2], kind="stable")[:MOST_NAMES]
            own = [*np.sort(common[its[common] >= least]), len(its) - 2]
            merged = np.full(len(its), len(own))
            merged[own] = np.arange(len(own))
            groups[feature.name] = tuple(merged.tolist())
    return Binner(features=binner.features, cuts=binner.cuts, groups=groups)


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
    cuts, groups, shapes = dict(binner.cuts), dict(binner.groups), {}
    least = max(LEAST_SHARE_OF_A_BIN, min(0.1, FEWEST_ROWS_OF_A_BIN / rows))
    for column, (feature, (size, ordered)) in enumerate(zip(binner.features, binner.shapes, strict=True)):
        name, effects = feature.name, np.array([fit.tables[column] for fit in fits])
        curvatures = np.mean([fit.curvatures_by_bin(column) for fit in fits], axis=0)
        fine = FineBins(effects, curvatures, fits[0].draft.axes[column].shares)
        if not ordered:
            if name not in fixed:
                levels = np.delete(np.arange(size), binner.merged(name)[-2])
                merged = np.full(size, max(classed := merge_levels(fine.take(levels), most, least)) + 1)
                merged[levels] = classed
                groups[name] = tuple(merged[binner.merged(name)].tolist())
            continue
        fine, edges = fine.take(np.arange(ordered)), np.array(cuts[name].edges)
        if len(fits) == 1:
            shaped, shapes[name] = choose_shape(fine.effects[0], fine.curvatures, directions.get(name, 0))
            fine = fine._replace(effects=shaped[None])
        if name not in fixed:
            merged = merge_ranges(fine, edges, most, least)
            kept = np.flatnonzero(np.diff(merged))
            cuts[name] = Cuts(**dict(cuts[name]) | {"edges": edges[kept].tolist()})
            shapes |= {name: shapes[name][kept]} if name in shapes else {}
    return Coarse(Binner(features=binner.features, cuts=cuts, groups=groups), shapes)
