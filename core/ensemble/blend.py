"""The blend: the sum of an additive machine's margins and a kernel machine's, and so of their reasons."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from svmq.core.arrays import Array, Floats, Ints, Mask
from svmq.core.checked_arrays import require
from svmq.core.data.features import Feature
from svmq.core.data.table import Table
from svmq.core.parts.kernel.machine import KernelDescription, KernelMachine
from svmq.core.parts.tables.machine import AdditiveDescription, AdditiveMachine
from svmq.core.records import Record
from svmq.core.strongest import strongest_of_all


class BlendDescription(Record):
    kind: Literal["blend"] = "blend"
    additive: AdditiveDescription
    laplacian: KernelDescription

    def with_arrays(self, arrays: Mapping[str, Array]) -> "BlendMachine":
        """Raises InputError unless the arrays are safe for compiled loops."""
        parts = self.additive.with_arrays(arrays), self.laplacian.with_arrays(arrays)
        ours, theirs = ([part.outputs, *((f.name, f.kind) for f in part.features)] for part in parts)
        require(ours == theirs, "its two parts differ in their columns or classes")
        require(self.laplacian.kernel.name == "laplacian", "its second part is not a Laplacian")
        require(not self.additive.directions, "a blend cannot obey directions")
        return BlendMachine(*parts)

    def require_installed(self) -> None:
        """It needs no plug-in."""


@dataclass(frozen=True)
class BlendMachine:
    """core/model/machine.py says what each member means. Each part is already scaled by its share."""

    additive: AdditiveMachine
    laplacian: KernelMachine

    @property
    def features(self) -> tuple[Feature, ...]:
        return self.additive.features

    @property
    def directions(self) -> Mapping[str, int]:
        return {}

    @property
    def outputs(self) -> int:
        return self.additive.outputs

    @property
    def work_per_row(self) -> int:
        return self.additive.work_per_row + self.laplacian.work_per_row

    @property
    def runs_a_plugin(self) -> bool:
        return False

    def margins(self, table: Table, threads: int = 1) -> Floats:
        return self.additive.margins(table) + self.laplacian.margins(table, threads)

    @property
    def reason_names(self) -> tuple[str, ...]:
        return self.laplacian.reason_names

    @property
    def reasons_are_exact(self) -> bool:
        return self.laplacian.reasons_are_exact

    @property
    def work_per_explained_row(self) -> int:
        return self.additive.work_per_explained_row + self.laplacian.work_per_explained_row

    def contributions(self, table: Table, outputs: Ints, threads: int = 1) -> Floats:
        return self.additive.contributions(table, outputs) + self.laplacian.contributions(
            table, outputs, threads
        )

    def top_contributions(
        self, table: Table, outputs: Ints, signs: Array, count: int, threads: int = 1
    ) -> tuple[Ints, Floats]:
        return strongest_of_all(self, table, outputs, signs, count, threads)

    def at_best(self, table: Table) -> dict[int, Mask]:
        return {}

    def count_kept_rows(self, table: Table) -> int:
        return self.laplacian.count_kept_rows(table)

    def description(self) -> BlendDescription:
        return BlendDescription(additive=self.additive.description(), laplacian=self.laplacian.description())

    def arrays(self) -> dict[str, Array]:
        return self.additive.arrays() | self.laplacian.arrays()
