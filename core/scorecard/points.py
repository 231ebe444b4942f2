"""Whole points. The tables themselves are rounded, so a score is exactly the sum of the card's points."""

import math
from dataclasses import replace

import numpy as np

from svmq.core.arrays import Floats
from svmq.core.errors import InputError
from svmq.core.model.calibration import Calibration
from svmq.core.model.points_scale import to_points
from svmq.core.model.policy import Policy
from svmq.core.model.predictor import Predictor
from svmq.core.parts.tables.monotonic import Steps
from svmq.core.parts.tables.predictor import TablesPredictor
from svmq.core.parts.tables.tables import Tables, on_the_grid
from svmq.core.specs.jobs import PointsScale

# A margin has six decimals, which must be enough to tell one point from the next.
MOST_POINTS_PER_MARGIN = 100_000
_TOLERANCE = 0.01
# This is the calibration of margins that are already log odds.
UNCALIBRATED = Calibration(slope=1.0, offsets=(0.0, 0.0))


class Points:
    """Converts margins to points, under a calibration that has no bends."""

    def __init__(self, calibration: Calibration, scale: PointsScale) -> None:
        self._at_zero = to_points(np.array(calibration.offsets[1] - calibration.offsets[0]), scale).item()
        self._per_margin = -calibration.slope * scale.double / math.log(2)

    def of_values(self, tables: Tables) -> Floats:
        return self._per_margin * tables.values

    def of_bias(self, tables: Tables) -> float:
        return self._at_zero + self._per_margin * tables.bias

    def are_whole(self, tables: Tables) -> bool:
        points = np.append(self.of_values(tables), self.of_bias(tables))
        return not self._per_margin or bool(np.abs(points - points.round()).max() < _TOLERANCE)

    def rounded(self, predictor: TablesPredictor) -> TablesPredictor:
        """Round every table and the base. Raises InputError if the scale is too fine for that."""
        (tables,), binner = predictor.tables, predictor.binner
        if abs(self._per_margin) > MOST_POINTS_PER_MARGIN:
            raise InputError("That scale has too many points for a scorecard: lower --points-double.")
        if not self._per_margin:  # A model that ranks no better than chance gives every row the base.
            return predictor
        scheme, signs = tables.scheme, binner.by_place(predictor.monotonic)
        values = on_the_grid(self.of_values(tables).round() / self._per_margin)
        # Rounding cannot break a monotonic constraint on one table, but it can on a sum of several.
        values = Steps.of(scheme, binner.shapes, signs).repair(values, scheme, binner.shapes, signs)
        # The base makes up for the mean error of the columns' own tables, which come first.
        shares = np.concatenate(predictor.background)
        unrounded = replace(
            tables, bias=tables.bias + float(shares @ (tables.values - values)[: len(shares)])
        )
        bias = on_the_grid(np.array((round(self.of_bias(unrounded)) - self._at_zero) / self._per_margin))
        return replace(predictor, tables=[Tables(scheme, values, bias.item())])


def points_under(policy: Policy, predictor: Predictor) -> tuple[Points, TablesPredictor]:
    """Give a scorecard's points and tables. Raises ValueError if the model can be no scorecard."""
    if not isinstance(predictor, TablesPredictor) or policy.calibration is None or policy.calibration.bends:
        raise ValueError("Only lookup tables with a straight calibration have whole points")
    return Points(policy.calibration, policy.points), predictor


def with_whole_base(policy: Policy, predictor: Predictor) -> Policy:
    """Shift a scorecard's calibration, by at most half a point, so that its base is a whole number again."""
    if not policy.whole_points or policy.calibration is None:
        return policy
    points, tables = points_under(policy, predictor)
    base = points.of_bias(tables.tables[0])
    if abs(excess := base - round(base)) < _TOLERANCE:
        return policy
    shifted = policy.calibration.shifted(excess * math.log(2) / policy.points.double)
    return policy.model_copy(update={"calibration": shifted})
