"""The blend: a predictor whose margins are the sum of its parts' margins."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Annotated, Literal, Self

from pydantic import Field

from svmq.core.arrays import Array, Floats, Ints
from svmq.core.checked_arrays import require
from svmq.core.data.features import Feature
from svmq.core.data.table import Table
from svmq.core.ensemble.mixing import Mix
from svmq.core.model.predictor import Predictor, PredictorRecord
from svmq.core.parts.kinds import PartRecord
from svmq.core.parts.simple import SimplePredictor


class BlendRecord(PredictorRecord):
    kind: Literal["blend"] = "blend"
    parts: Annotated[tuple[PartRecord, ...], Field(min_length=2)]

    def with_arrays(self, arrays: Mapping[str, Array]) -> "Blend":
        parts = [
            record.with_arrays(
                {name.removeprefix(prefix): each for name, each in arrays.items() if name.startswith(prefix)}
            )
            for prefix, record in zip(map(array_prefix, range(len(self.parts))), self.parts, strict=True)
        ]
        shapes = {(part.outputs, *((each.name, each.kind) for each in part.features)) for part in parts}
        require(len(shapes) == 1, "its parts differ in their columns or classes")
        require(not any(part.runs_a_plugin for part in parts), "a blend cannot hold a plug-in kernel")
        require(not any(part.monotonic for part in parts), "a blend cannot obey monotonic constraints")
        return Blend(parts)


def array_prefix(position: int) -> str:
    return f"part_{position}_"


@dataclass(frozen=True)
class Blend(SimplePredictor):
    """A `Predictor` made of parts, each of which is already scaled by its share."""

    parts: Sequence[Predictor]

    @property
    def features(self) -> tuple[Feature, ...]:
        return self.parts[0].features

    @property
    def outputs(self) -> int:
        return self.parts[0].outputs

    @property
    def work_per_row(self) -> int:
        return sum(part.work_per_row for part in self.parts)

    def margins(self, table: Table, threads: int = 1) -> Floats:
        return reduce(add, (part.margins(table, threads) for part in self.parts))

    def scaled(self, factor: float, offsets: Sequence[float] = ()) -> Self:
        *first, last = self.parts
        return type(self)([*(part.scaled(factor) for part in first), last.scaled(factor, offsets)])

    @property
    def reason_names(self) -> tuple[str, ...]:
        """Return the names that all parts share. Each is asked, so any that is too large can raise."""
        (names,) = {part.reason_names for part in self.parts}
        return names

    @property
    def reasons_are_exact(self) -> bool:
        return all(part.reasons_are_exact for part in self.parts)

    @property
    def work_per_explained_row(self) -> int:
        return sum(part.work_per_explained_row for part in self.parts)

    def contributions(self, table: Table, outputs: Ints, threads: int = 1) -> Floats:
        return reduce(add, (part.contributions(table, outputs, threads) for part in self.parts))

    def count_kept_rows(self, table: Table) -> int:
        return max(part.count_kept_rows(table) for part in self.parts)

    def record(self) -> BlendRecord:
        return BlendRecord(parts=[part.record() for part in self.parts])

    def arrays(self) -> dict[str, Array]:
        return {
            array_prefix(at) + name: each
            for at, part in enumerate(self.parts)
            for name, each in part.arrays().items()
        }


def blended(base: Predictor, added: Predictor, mix: Mix) -> Blend:
    """Give the predictor whose margins are those of `mix.margins`."""
    scaled = base.scaled(mix.base)
    earlier = scaled.parts if isinstance(scaled, Blend) else [scaled]
    return Blend([*earlier, added.scaled(mix.added, mix.offsets)])
