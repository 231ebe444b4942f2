"""What was decided about a model, apart from what was fitted: how margins become scores and predictions."""

from dataclasses import dataclass

import numpy as np

from svmq.core.arrays import Floats, Ints, Mask
from svmq.core.model.calibration import Calibration, decide, softmax
from svmq.core.model.points_scale import to_points
from svmq.core.records import Record
from svmq.core.specs.jobs import PointsScale

MARGIN_DECIMALS = 6
PROBABILITY_DECIMALS = 8
POINTS_DECIMALS = 2
FIGURES = ("margin", "points")


@dataclass(frozen=True)
class Scores:
    """The published values. A row's values never depend on the rows beside it."""

    margins: Floats
    probabilities: Floats | None
    predicted: Ints
    points: Floats | None
    overflowed: Mask

    def figures(self) -> dict[str, Floats]:
        """Those of FIGURES that this model gives: one number a row, in a file and online alike."""
        margin = self.margins[:, 0] if self.margins.shape[1] == 1 else None
        return {
            name: values
            for name, values in zip(FIGURES, (margin, self.points), strict=True)
            if values is not None
        }


class Policy(Record):
    """With no calibration there are no probabilities, and the margins alone decide."""

    calibration: Calibration | None
    cutoff: float
    points: PointsScale

    def apply(self, raw_margins: Floats) -> Scores:
        with np.errstate(over="ignore", invalid="ignore"):
            margins = raw_margins.round(MARGIN_DECIMALS) + 0.0  # Adding zero turns -0.0 into 0.0.
        overflowed = np.asarray(~np.isfinite(margins).all(axis=1))
        margins[overflowed] = 0
        probabilities = points = None
        if self.calibration is not None:
            logits = self.calibration.logits(margins)
            probabilities = _round_to_sum_one(softmax(logits))
            if margins.shape[1] == 1:
                points = to_points(logits[:, 1] - logits[:, 0], self.points).round(POINTS_DECIMALS)
        return Scores(margins, probabilities, decide(margins, probabilities, self.cutoff), points, overflowed)


def _round_to_sum_one(probabilities: Floats) -> Floats:
    """Round, and let each row's largest probability absorb the remainder."""
    whole = 10**PROBABILITY_DECIMALS
    parts = np.rint(probabilities * whole).astype(np.int64)
    parts[np.arange(len(parts)), parts.argmax(axis=1)] += whole - parts.sum(axis=1)
    return np.asarray(parts / whole)
