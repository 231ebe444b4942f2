"""This module registers the kinds of model part. Plug-ins add more through the `svmq.parts` entry points."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BeforeValidator, SerializeAsAny

from svmq.core.errors import InputError
from svmq.core.model.predictor import PredictorRecord
from svmq.core.parts.kernel.predictor import KernelRecord
from svmq.core.parts.kernel.settings import KernelSettings
from svmq.core.parts.laplacian.predictor import LocalRecord
from svmq.core.parts.laplacian.settings import LaplacianSettings
from svmq.core.parts.settings import Settings
from svmq.core.parts.tables.predictor import TablesRecord
from svmq.core.parts.tables.settings import TableSettings
from svmq.core.specs.jobs import kind_name

if TYPE_CHECKING:
    from svmq.core.parts.trainer import Trainer

PLUG_IN_GROUP = "svmq.parts"


@dataclass(frozen=True, kw_only=True)
class Part:
    """A kind of part: its `settings`, the `record` in which a fitted one is stored, and its `trainer`.

    The trainer is made on demand, since scoring never needs it. If `joins_blends` is true, the trainer must
    be a `Companion`, which fits a part that the default recipe may add to a blend.
    """

    settings: type[Settings]
    record: type[PredictorRecord]
    trainer: Callable[[], "Trainer[Any]"]
    joins_blends: bool = False

    @property
    def kind(self) -> str:
        return kind_name(self.settings)


def _table_trainer() -> "Trainer[Any]":
    from svmq.core.parts.tables.trainer import TableTrainer

    return TableTrainer()


def _kernel_trainer() -> "Trainer[Any]":
    from svmq.core.parts.kernel.trainer import KernelTrainer

    return KernelTrainer()


def _laplacian_trainer() -> "Trainer[Any]":
    from svmq.core.parts.laplacian.trainer import LaplacianTrainer

    return LaplacianTrainer()


_BUILT_IN = (
    Part(settings=TableSettings, record=TablesRecord, trainer=_table_trainer),
    Part(settings=KernelSettings, record=KernelRecord, trainer=_kernel_trainer),
    Part(settings=LaplacianSettings, record=LocalRecord, trainer=_laplacian_trainer, joins_blends=True),
)


def all_parts() -> Iterator[Part]:
    """Give the built-in kinds first, so that finding one of them never searches the installed packages."""
    yield from _BUILT_IN
    yield from _plug_ins()


@cache
def _plug_ins() -> list[Part]:
    return [entry.load() for entry in sorted(entry_points(group=PLUG_IN_GROUP), key=lambda entry: entry.name)]


def part_named(kind: str) -> Part:
    return _find(kind, lambda part: part.kind)


def trainer_of(settings: Settings) -> "Trainer[Any]":
    return part_named(settings.kind).trainer()


def _find(kind: str, kind_of: Callable[[Part], str]) -> Part:
    if found := next((part for part in all_parts() if kind_of(part) == kind), None):
        return found
    raise InputError(f'The model has a part of the kind "{kind}": install the package that provides it.')


def _read_settings(stored: Any) -> Any:
    return part_named(stored["kind"]).settings(**stored) if isinstance(stored, dict) else stored


def read_record(stored: Any) -> Any:
    if not isinstance(stored, dict):
        return stored
    return _find(stored["kind"], lambda part: kind_name(part.record)).record(**stored)


AnySettings = Annotated[SerializeAsAny[Settings], BeforeValidator(_read_settings)]
PartRecord = Annotated[SerializeAsAny[PredictorRecord], BeforeValidator(read_record)]
