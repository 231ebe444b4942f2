"""Scorecard points."""

import math

from svmq.core.arrays import Floats
from svmq.core.specs.jobs import PointsScale


def to_points(log_odds_of_bad: Floats, scale: PointsScale) -> Floats:
    """Convert log odds to scorecard points, of which more mean less risk."""
    return scale.score - scale.double * (log_odds_of_bad + math.log(scale.odds)) / math.log(2)


def to_log_odds(points: Floats, scale: PointsScale) -> Floats:
    return (scale.score - points) * math.log(2) / scale.double - math.log(scale.odds)
