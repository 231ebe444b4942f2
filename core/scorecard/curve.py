"""How well a fold's held-out rows are scored as its columns are dropped."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from svmq.core.arrays import Array, Floats
from svmq.core.data.examples import Examples
from svmq.core.evidence.auc import Auc
from svmq.core.scorecard.main_effects import MainEffects
from svmq.core.targets.link import Link


@dataclass(frozen=True)
class HeldOutRows:
    """Some of a fold's held-out rows with their `bins`. `outputs` are the classes that the fits are for."""

    examples: Examples
    bins: Array
    outputs: Sequence[int]
    link: Link | None

    def under(self, fits: Sequence[MainEffects], columns: Sequence[int]) -> Callable[[Floats], float | None]:
        """Return a function that measures fits of those columns, given each output's factors for them."""
        intercepts = np.array([[fit.intercept] for fit in fits])
        effects = np.array([fit.effects(self.bins[list(columns)]) for fit in fits])
        return lambda factors: self._measure(
            (factors[:, None].astype(np.float32) @ effects)[:, 0] + intercepts
        )

    def _measure(self, margins: Floats) -> float | None:
        """Give the AUC or the RMSE of margins that are shaped (outputs, rows), if these rows can tell."""
        examples = self.examples
        if self.link and examples.numbers is not None:
            errors = self.link.predictions(margins[0]) - examples.numbers
            return float(np.sqrt(np.average(errors**2, weights=examples.weights)))
        aucs = [
            Auc.of(its, members, examples.weights).value
            for label, its in zip(self.outputs, margins, strict=True)
            if 0 < (members := examples.truth == label).sum() < len(members)
        ]
        return float(np.mean(aucs)) if aucs else None
