"""The background of each region, and the share of its mean margin that goes to the columns that lead to it.

Columns are drawn independently from their training distributions. Each cut on the way to a row's region
narrows its column's distribution, and that column is credited with the change in the mean margin. The
region's own SVM explains the rest.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from svmq.core.arrays import Floats
from svmq.core.parts.laplacian.geometry import Geometry
from svmq.core.parts.laplacian.regions import Regions
from svmq.core.parts.laplacian.svm import RegionReasons, RegionSvm

_TINY = 1e-30


class Explained(NamedTuple):
    """A region's own reasons, and what the cuts `on_the_way` to it contribute, as (outputs, columns)."""

    within: RegionReasons
    on_the_way: Floats


def explain_regions(
    geometry: Geometry, gamma: float, regions: Regions, svms: Sequence[RegionSvm]
) -> list[Explained]:
    found: list[Explained] = []

    def exponents_of(column: int, shares: Floats) -> Floats:
        return -np.log2(geometry.mean_factors(column, gamma, shares / shares.sum()) + _TINY)

    def visit(regions: Regions, shares: list[Floats], exponents: list[Floats]) -> Floats:
        """Append these regions to those found, and return their mean margins."""
        if not (cut := regions.cut):
            within = RegionReasons.of(svms[len(found)], exponents)
            found.append(Explained(within, np.zeros((len(within.means), len(shares)))))
            return within.means
        at, is_low, sides = cut.column, cut.low_bins(geometry), []
        for side, inside in ((cut.low, is_low), (cut.high, ~is_low)):
            first, its_shares, its_exponents = len(found), shares.copy(), exponents.copy()
            its_shares[at] = shares[at] * inside + _TINY
            its_exponents[at] = exponents_of(at, its_shares[at])
            means = visit(side, its_shares, its_exponents)
            sides.append((its_shares[at].sum(), means, found[first:]))
        whole = sum(share * means for share, means, _ in sides) / sum(share for share, _, _ in sides)
        for _, means, members in sides:
            for member in members:
                member.on_the_way[:, at] += means - whole
        return np.asarray(whole)

    visit(regions, [*geometry.shares], [exponents_of(*each) for each in enumerate(geometry.shares)])
    return found
