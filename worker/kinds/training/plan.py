"""What a training job goes by once its rows are prepared, and what its fit tasks are given and leave."""

from dataclasses import replace
from typing import Annotated, TypeAlias

import numpy as np
from pydantic import Field

from svmq.core.data.examples import Examples
from svmq.core.evidence.leaderboard import rounds_of_folds
from svmq.core.model.candidates import AnyCandidate
from svmq.core.model.card import Declared
from svmq.core.parts.kernel.kernels import AUTO
from svmq.core.records import Json, Record
from svmq.core.specs.jobs import SearchSpec, TrainSpec
from svmq.core.specs.results import DataSummary, Rejection
from svmq.store.storage.files import StoredFile

TrainingSpec: TypeAlias = Annotated[TrainSpec | SearchSpec, Field(discriminator="kind")]


class TrainingPlan(Record):
    """`spec` is what was `asked` for, with what it `inherited`."""

    spec: TrainingSpec
    asked: Json | None = None
    inherited: Json = Field(default_factory=dict)
    declared: Declared | None = None
    examples: StoredFile
    target: str
    id_column: str | None
    weight_column: str | None
    labels: tuple[str, ...]
    rows: int
    folds: int
    folding: str | None = None
    class_factors: tuple[float, float] | None = None
    grid: tuple[AnyCandidate, ...]
    data: DataSummary
    rejected: int
    rejections: tuple[Rejection, ...]
    notes: tuple[str, ...]

    @property
    def searching(self) -> bool:
        return isinstance(self.spec, SearchSpec)

    @property
    def is_counted(self) -> bool:
        """A counted table's rows are spread, so more `rows` train than its `data` has."""
        return self.rows > self.data.rows

    def population(self, examples: Examples) -> Examples:
        """Weighted back to the base rate, if the file was sampled by label."""
        if self.class_factors is None:
            return examples
        return replace(examples, weights=examples.weights * np.take(self.class_factors, examples.truth))

    @property
    def blends(self) -> bool:
        return self.spec.kernel == (AUTO,) and self.folds > 0

    @property
    def metric(self) -> str:
        asked = self.spec.metric if isinstance(self.spec, SearchSpec) else None
        return (asked or ("auc" if len(self.labels) == 2 else "accuracy")).replace("-", "_")

    @property
    def rounds(self) -> list[range]:
        return rounds_of_folds(self.folds, isinstance(self.spec, SearchSpec) and self.spec.halving)

    def title(self, doing: str) -> str:
        return f"{self.spec.kind} {self.spec.name}: {doing}"


class FitArgs(Record):
    """The candidates are positions in the grid, and the classes in the labels.

    With no fold, all rows train.
    """

    fold: int | None
    candidates: tuple[int, ...]
    classes: tuple[int, ...]


class FitResult(Record):
    """Only the first `alive` candidates have an answer, and `failure` says why the rest have none.

    A fold's `file` has the array `outputs[class, candidate, held-out row]`, and `provisional` each
    candidate's score on that fold alone. `support_vectors` are each candidate's, over all its classes. With
    no fold, `file` holds the machine.
    """

    file: StoredFile
    alive: int
    failure: str | None
    converged: bool
    provisional: list[float]
    support_vectors: list[int] = Field(default_factory=list)
