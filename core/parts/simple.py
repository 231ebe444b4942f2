"""Base classes with defaults, so that a simple kind of part needs only a few methods."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np

from svmq.core.arrays import Array, Floats, Ints, Mask
from svmq.core.data.examples import Examples, output_classes
from svmq.core.data.features import Feature
from svmq.core.data.table import Table
from svmq.core.model.predictor import Predictor, PredictorRecord
from svmq.core.parts.trainer import Companion, FitTask, PartFit, S, Saved
from svmq.core.specs.certificates import Fit
from svmq.core.strongest import strongest_of_all

_WORK_PER_COLUMN = 200


class SimplePredictor(ABC):
    """Supplies what a `Predictor` needs beyond its margins and contributions.

    The defaults suit one that is quick, keeps no training row, obeys no monotonic constraint, gives an exact
    contribution for each column, and fits into its record without arrays.
    """

    @property
    @abstractmethod
    def features(self) -> tuple[Feature, ...]: ...

    @property
    @abstractmethod
    def outputs(self) -> int: ...

    @abstractmethod
    def margins(self, table: Table, threads: int = 1) -> Floats: ...

    @abstractmethod
    def contributions(self, table: Table, outputs: Ints, threads: int = 1) -> Floats: ...

    @abstractmethod
    def scaled(self, factor: float, offsets: Sequence[float] = ()) -> Predictor: ...

    @abstractmethod
    def record(self) -> PredictorRecord: ...

    @property
    def monotonic(self) -> Mapping[str, int]:
        return {}

    @property
    def work_per_row(self) -> int:
        return _WORK_PER_COLUMN * len(self.features) * self.outputs

    @property
    def runs_a_plugin(self) -> bool:
        return False

    @property
    def reason_names(self) -> tuple[str, ...]:
        return tuple(feature.name for feature in self.features)

    @property
    def reasons_are_exact(self) -> bool:
        return True

    @property
    def work_per_explained_row(self) -> int:
        return 3 * self.work_per_row

    def top_contributions(
        self, table: Table, outputs: Ints, signs: Array, count: int, threads: int = 1
    ) -> tuple[Ints, Floats]:
        return strongest_of_all(self, table, outputs, signs, count, threads)

    def at_best(self, table: Table) -> dict[int, Mask]:
        return {}

    def count_kept_rows(self, table: Table) -> int:
        return 0

    def arrays(self) -> dict[str, Array]:
        return {}


class SimpleCompanion(Companion[S]):
    """Trains a part that can be fitted for all classes at once, in memory and without a pause.

    Where the classes are divided among steps, each step repeats the whole fit.
    """

    record: ClassVar[type[PredictorRecord]]

    @abstractmethod
    def fit_examples(self, examples: Examples, settings: S) -> tuple[Predictor, list[Fit]]:
        """Give the predictor and a certificate for each of its outputs."""

    def fit(self, task: FitTask[S]) -> PartFit:
        (settings,) = task.settings
        predictor, fits = self.fit_examples(task.rows.take(task.training_rows), settings)
        converged = all(fit.converged for fit in fits)
        if task.fold is None:
            header = {"predictor": predictor.record().as_json(), "fits": [fit.as_json() for fit in fits]}
            return PartFit(saved=Saved(header, predictor.arrays()), converged=converged)
        margins = predictor.margins(task.rows.take(task.rows.held_out(task.fold)).table)
        asked = np.searchsorted(output_classes(task.labels), task.classes)
        return PartFit(margins=margins.T[asked, None], converged=converged)

    def load(self, saved: Sequence[Saved]) -> tuple[Predictor, list[Fit]]:
        header, arrays = saved[0]
        return self.record(**header["predictor"]).with_arrays(arrays), [Fit(**fit) for fit in header["fits"]]
