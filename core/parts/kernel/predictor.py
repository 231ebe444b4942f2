"""The fitted kernel SVM: its preprocessing, its sum over support vectors and the background for reasons."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np

from svmq.core.arrays import Array, Floats, Ints, Mask
from svmq.core.data.features import Encoder, Feature
from svmq.core.data.table import Table
from svmq.core.errors import InputError
from svmq.core.model.predictor import PredictorRecord
from svmq.core.parts.kernel.compute.vectors import Vectors
from svmq.core.parts.kernel.expansion import Expansion
from svmq.core.parts.kernel.kernels import Kernel, is_a_kernel
from svmq.core.parts.kernel.reasons.background import Background
from svmq.core.parts.kernel.reasons.explainer import Explainer


class KernelRecord(PredictorRecord):
    kind: Literal["kernel"] = "kernel"
    kernel: Kernel
    encoder: Encoder

    def with_arrays(self, arrays: Mapping[str, Array]) -> "KernelPredictor":
        """Build the predictor. Raise InputError unless the arrays are safe for compiled loops."""
        expansion = Expansion.from_arrays(self.kernel, arrays)
        return KernelPredictor(self.encoder, expansion, Background.from_arrays(self.encoder, arrays))

    def require_installed(self) -> None:
        if not is_a_kernel(self.kernel.name):
            raise InputError(f'The model needs the kernel plug-in "{self.kernel.name}": install it first.')


@dataclass(frozen=True)
class KernelPredictor:
    """Scores a row by encoding it and summing kernel values. core/model/predictor.py explains the methods."""

    encoder: Encoder
    expansion: Expansion
    background: Background

    @classmethod
    def joined(cls, predictors: Sequence[Self], support_rows: Sequence[Ints]) -> Self:
        """Join predictors that were fitted on the same rows, each for some of the classes."""
        expansion = Expansion.joined([each.expansion for each in predictors], support_rows)
        return cls(predictors[0].encoder, expansion, predictors[0].background)

    @property
    def features(self) -> tuple[Feature, ...]:
        return self.encoder.features

    @property
    def monotonic(self) -> Mapping[str, int]:
        return {}

    @property
    def outputs(self) -> int:
        return len(self.expansion.biases)

    @property
    def work_per_row(self) -> int:
        return self.expansion.work_per_row

    @property
    def runs_a_plugin(self) -> bool:
        return not self.expansion.kernel.is_built_in

    def margins(self, table: Table, threads: int = 1) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            return self.expansion.margins(self.encoder.encode(table), threads)

    def scaled(self, factor: float, offsets: Sequence[float] = ()) -> Self:
        coefs, biases = factor * self.expansion.coefs, factor * self.expansion.biases + (offsets or 0.0)
        return replace(self, expansion=replace(self.expansion, coefs=coefs, biases=biases))

    @cached_property
    def _explainer(self) -> Explainer:
        return Explainer(self.encoder, self.expansion, self.background, seed=0)

    @property
    def reason_names(self) -> tuple[str, ...]:
        return self._explainer.columns

    @property
    def reasons_are_exact(self) -> bool:
        return self._explainer.exact

    @property
    def work_per_explained_row(self) -> int:
        return self._explainer.work_per_row

    def contributions(self, table: Table, outputs: Ints, threads: int = 1) -> Floats:
        return self._explainer.contributions(self.encoder.encode(table), outputs, threads)

    def top_contributions(
        self, table: Table, outputs: Ints, signs: Array, count: int, threads: int = 1
    ) -> tuple[Ints, Floats]:
        return self._explainer.top(self.encoder.encode(table), outputs, signs, count, threads)

    def at_best(self, table: Table) -> dict[int, Mask]:
        return {}

    def count_kept_rows(self, table: Table) -> int:
        """Count the rows of `table` that equal a support vector. A linear model keeps none."""
        # Imported here so that listing or exporting a model does not load Numba.
        from svmq.core.parts.kernel.solver.duplicates import first_copies

        if self.expansion.kernel.name == "linear":
            return 0
        known, new = (
            Vectors.from_points(self.expansion.support),
            Vectors.from_points(self.encoder.encode(table)),
        )
        return int(np.count_nonzero(first_copies(known.followed_by(new))[known.size :] < known.size))

    def record(self) -> KernelRecord:
        return KernelRecord(kernel=self.expansion.kernel, encoder=self.encoder)

    def arrays(self) -> dict[str, Array]:
        return self.expansion.to_arrays() | self.background.to_arrays()
