"""Saving what one step has fitted, which is some regions for some classes, and joining those pieces."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import NamedTuple

import numpy as np

from svmq.core.arrays import Array, Floats, Ints
from svmq.core.parts.kernel.solver.solution import Certificate
from svmq.core.parts.laplacian.geometry import Geometry
from svmq.core.parts.laplacian.predictor import LocalPredictor, LocalRecord
from svmq.core.parts.trainer import Saved
from svmq.core.specs.certificates import Fit

_ARRAYS = ("rows", "bins", "coefs", "biases")


class FittedRegion(NamedTuple):
    """Holds the support vectors as `rows` and `bins`. The other fields have an entry for each class."""

    rows: Ints
    bins: Array
    coefs: Floats
    biases: Floats
    certificates: list[Certificate]


def save_piece(
    layout: LocalRecord, geometry: Geometry, labels: Sequence[str], fitted: Mapping[int, FittedRegion]
) -> Saved:
    certificates = [(at, [*map(asdict, region.certificates)]) for at, region in fitted.items()]
    arrays = {f"{name}_{at}": getattr(region, name) for at, region in fitted.items() for name in _ARRAYS}
    header = {"layout": layout.as_json(), "labels": labels, "regions": certificates}
    return Saved(header, arrays | geometry.to_arrays())


def join_pieces(saved: Sequence[Saved]) -> tuple[LocalPredictor, list[Fit]]:
    """Join the pieces, which must come in the order of their classes."""
    layout, by_region = LocalRecord(**saved[0].header["layout"]), defaultdict(list)
    for header, arrays in saved:
        for at, certificates in header["regions"]:
            rows, bins, coefs, biases = (arrays[f"{name}_{at}"] for name in _ARRAYS)
            by_region[at].append(
                FittedRegion(rows, bins, coefs, biases, [Certificate(**each) for each in certificates])
            )
    regions = [_join_classes(by_region[at]) for at in range(layout.regions.count)]
    predictor = LocalPredictor(
        layout,
        Geometry.from_arrays(layout.binner.shapes, saved[0].arrays),
        np.array([len(region.rows) for region in regions]),
        np.ascontiguousarray(np.hstack([region.bins for region in regions])),
        np.vstack([region.coefs for region in regions]),
        np.array([region.biases for region in regions]),
    )
    labels = dict.fromkeys(label for header, _ in saved for label in header["labels"])
    by_class = zip(*(region.certificates for region in regions), strict=True)
    return predictor, list(map(_certify, labels, by_class))


def _join_classes(groups: Sequence[FittedRegion]) -> FittedRegion:
    rows, firsts = np.unique(np.concatenate([group.rows for group in groups]), return_index=True)
    blocks = [np.zeros((len(rows), len(group.biases))) for group in groups]
    for block, group in zip(blocks, groups, strict=True):
        block[np.searchsorted(rows, group.rows)] = group.coefs
    return FittedRegion(
        rows,
        np.hstack([group.bins for group in groups])[:, firsts],
        np.hstack(blocks),
        np.concatenate([group.biases for group in groups]),
        [each for group in groups for each in group.certificates],
    )


def _certify(label: str, regions: Sequence[Certificate]) -> Fit:
    """The regions' problems share no variable, so their sum is one problem with this certificate."""
    return Fit(
        label=label,
        objective=sum(each.objective for each in regions),
        primal_objective=sum(each.primal_objective for each in regions),
        kkt_gap=max(each.kkt_gap for each in regions),
        worst_violation=max(each.worst_violation for each in regions),
        iterations=sum(each.iterations for each in regions),
        support_vectors=sum(each.support_vectors for each in regions),
        converged=all(each.converged for each in regions),
        regions=len(regions),
    )
