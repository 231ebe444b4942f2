"""The fitted local SVMs, which score a row by the support vectors of its own region, and their record."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Annotated, Literal, Self

import numpy as np
from pydantic import Field

from svmq.core.arrays import Array, Floats, Ints
from svmq.core.checked_arrays import checked_codes, checked_floats, checked_whole, require
from svmq.core.compute.threads import share_out
from svmq.core.data.features import Feature
from svmq.core.data.table import Table
from svmq.core.model.predictor import PredictorRecord
from svmq.core.parts.laplacian.geometry import Geometry
from svmq.core.parts.laplacian.regions import Regions
from svmq.core.parts.simple import SimplePredictor
from svmq.core.parts.tables.bins import Binner
from svmq.core.records import Finite

if TYPE_CHECKING:
    from svmq.core.parts.laplacian.reasons import Explained
    from svmq.core.parts.laplacian.svm import RegionSvm

_WORK_OF_A_KERNEL_VALUE = 10


class LocalRecord(PredictorRecord):
    kind: Literal["local"] = "local"
    binner: Binner
    gamma: Annotated[Finite, Field(gt=0)]
    regions: Regions

    def with_arrays(self, arrays: Mapping[str, Array]) -> "LocalPredictor":
        """Build the predictor. Raise InputError unless the arrays are safe for compiled loops."""
        shapes, count = self.binner.shapes, self.regions.count
        require(max(self.regions.columns(), default=0) < len(shapes), "a region is cut on no column")
        biases = checked_floats(arrays, "biases", count, None)
        require(biases.size > 0, "biases is empty")
        sizes = checked_whole(arrays, "region_sizes", count)
        coefs = checked_floats(arrays, "coefs", sizes.sum(), biases.shape[1])
        bins = checked_codes(arrays, "support_bins", [shape.size for shape in shapes], len(coefs))
        return LocalPredictor(self, Geometry.from_arrays(shapes, arrays), sizes, bins, coefs, biases)


@dataclass(frozen=True)
class LocalPredictor(SimplePredictor):
    """Holds the support vectors region by region, where `sizes` says how many each region has.

    Their `bins` are shaped (columns, vectors), `coefs` (vectors, outputs) and `biases` (regions, outputs).
    core/model/predictor.py says what the methods mean.
    """

    layout: LocalRecord
    geometry: Geometry
    sizes: Ints
    bins: Array
    coefs: Floats
    biases: Floats

    @property
    def features(self) -> tuple[Feature, ...]:
        return self.layout.binner.features

    @property
    def outputs(self) -> int:
        return int(self.biases.shape[1])

    @property
    def work_per_row(self) -> int:
        each = len(self.features) + self.outputs + _WORK_OF_A_KERNEL_VALUE
        return super().work_per_row // self.outputs + each * int(self.sizes.max())

    @property
    def reasons_are_exact(self) -> bool:
        return False

    def margins(self, table: Table, threads: int = 1) -> Floats:
        bins = self.layout.binner.bins(table)
        return self._by_region(
            bins, self.outputs, lambda at, rows: self._svms[at].margins(bins, rows), threads
        )

    def contributions(self, table: Table, outputs: Ints, threads: int = 1) -> Floats:
        bins, explained = self.layout.binner.bins(table), self._explained

        def explain(region: int, rows: Ints) -> Floats:
            (within, on_the_way), out = explained[region], np.empty((len(rows), len(bins)))
            for output in np.flatnonzero(np.bincount(theirs := outputs[rows])).tolist():
                chosen = theirs == output
                out[chosen] = within.contributions(bins, rows[chosen], output) + on_the_way[output]
            return out

        return self._by_region(bins, len(bins), explain, threads)

    def scaled(self, factor: float, offsets: Sequence[float] = ()) -> Self:
        return replace(self, coefs=factor * self.coefs, biases=factor * self.biases + (offsets or 0.0))

    def record(self) -> LocalRecord:
        return self.layout

    def arrays(self) -> dict[str, Array]:
        own = {"region_sizes": self.sizes, "support_bins": self.bins, "coefs": self.coefs}
        return own | {"biases": self.biases} | self.geometry.to_arrays()

    def _by_region(
        self, bins: Array, width: int, work: Callable[[int, Ints], Floats], threads: int
    ) -> Floats:
        """Gather what `work` gives for the rows of each region. A thread takes a share of every region."""
        count = bins.shape[1]
        out, routed = np.empty((count, width)), list(self.layout.regions.route(self.geometry, bins))

        def run(first: int, last: int) -> None:
            for region, rows in routed:
                if len(some := rows[len(rows) * first // count : len(rows) * last // count]):
                    out[some] = work(region, some)

        share_out(run, count, self.work_per_row, threads)
        return out

    @cached_property
    def _svms(self) -> list["RegionSvm"]:
        # Imported here so that listing or exporting a model does not load Numba.
        from svmq.core.parts.laplacian.svm import RegionSvm, list_coordinates

        coordinates = list_coordinates(self.geometry, self.layout.gamma)
        spans = (slice(*ends) for ends in pairwise(np.cumsum([0, *self.sizes])))
        return [
            RegionSvm(coordinates, self.bins[:, span], self.coefs[span], biases)
            for span, biases in zip(spans, self.biases, strict=True)
        ]

    @cached_property
    def _explained(self) -> list["Explained"]:
        from svmq.core.parts.laplacian.reasons import explain_regions

        return explain_regions(self.geometry, self.layout.gamma, self.layout.regions, self._svms)
