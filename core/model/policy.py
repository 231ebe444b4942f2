"""A model's decision policy: the calibration, cut-off, points and grades that turn margins into scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from svmq.core.arrays import Floats, Ints, Mask
from svmq.core.data.labels import quote_some
from svmq.core.errors import InputError
from svmq.core.model.calibration import Calibration, class_scores, decide, softmax
from svmq.core.model.points_scale import to_log_odds, to_points
from svmq.core.records import OMITTED, Record
from svmq.core.specs.jobs import FitSpec, PointsScale
from svmq.core.specs.policy import Grade, Grades, Probability, ReasonCodes, codes_of
from svmq.core.targets.link import Link

MARGIN_DECIMALS = 6
PROBABILITY_DECIMALS = 8
POINTS_DECIMALS = 2
FIGURES = ("margin", "points")
# A reason must add this much to the log odds, which is about half a point on the usual scale.
LEAST_REASON = 0.02


@dataclass(frozen=True)
class Scores:
    """The published values. A row's values never depend on the rows beside it.

    A regression has its predictions in `numbers`, and `predicted` is 1 where that is above the training mean.
    Its `margins` have no unit until the `link` publishes them.
    """

    margins: Floats
    probabilities: Floats | None
    predicted: Ints
    points: Floats | None
    overflowed: Mask
    grades: Ints | None = None
    numbers: Floats | None = None
    link: Link | None = None

    def figures(self) -> dict[str, Floats]:
        """Return each row's margin and points, where the model has them, for file and online scoring."""
        margin = self.margins[:, 0] if self.margins.shape[1] == 1 else None
        if self.link and margin is not None:
            margin = self.link.published(margin, self.link.margin_offset)
        return {
            name: values
            for name, values in zip(FIGURES, (margin, self.points), strict=True)
            if values is not None
        }


class Policy(Record):
    """How margins become scores and decisions.

    With no calibration there are no probabilities, and the margins alone decide. A regression has a `link`
    instead, and makes no use of the cut-off or the points.

    `calibrated_rate` is the bad rate that the calibration assumes, if that differs from the training rows'
    own. `base_rate` is the population's bad rate, if the user declared one.

    With `least_reason`, no adverse-action reason adds less than this to the log odds, or cites a value that
    is better than the median. Versions from releases 0.1.0 and 0.2.0 lack it, and keep the reasons they gave.

    A scorecard has `whole_points`. Each value in its tables is worth a whole number of points under this
    policy, so rounding a score removes only the error of the arithmetic.
    """

    calibration: Calibration | None
    cutoff: float
    points: PointsScale
    grades: Grades = ()
    reason_codes: ReasonCodes = ()
    base_rate: Probability | None = None
    calibrated_rate: Probability | None = None
    least_reason: Annotated[float | None, Field(ge=0, allow_inf_nan=False), OMITTED] = None
    link: Annotated[Link | None, OMITTED] = None
    whole_points: Annotated[bool, Field(exclude_if=lambda whole: not whole)] = False

    @classmethod
    def of(cls, spec: FitSpec, calibration: Calibration | None = None) -> Self:
        said = {
            name: getattr(spec, name) for name in ("cutoff", "points", "grades", "reason_codes", "base_rate")
        }
        return cls(
            calibration=calibration, least_reason=LEAST_REASON, whole_points=bool(spec.scorecard), **said
        )

    def decision_terms(self) -> dict[str, object]:
        """Give the cut-off and the points as users see them. A regression has neither."""
        return {name: None if self.link else getattr(self, name) for name in ("cutoff", "points")}

    def require_fits(self, columns: Mapping[str, str], classes: int) -> None:
        """Raise InputError unless the policy suits a model with these kinds of column."""
        if (self.grades and classes != 2) or (self.reason_codes and classes > 2):
            raise InputError(f"Grades and reason codes need two classes, and the model has {classes}.")
        if self.reason_codes and "sparse" in columns.values():
            raise InputError("Reason codes need named columns, and the model's input is sparse.")
        coded = codes_of(columns, self.reason_codes)
        if self.reason_codes and (lacking := [name for name in columns if name not in coded]):
            raise InputError(f"There is no reason code for {quote_some(lacking, 20)}, which the model uses.")

    def apply(self, raw_margins: Floats) -> Scores:
        with np.errstate(over="ignore", invalid="ignore"):
            margins = raw_margins.round(MARGIN_DECIMALS) + 0.0  # Adding zero turns -0.0 into 0.0.
        overflowed = np.asarray(~np.isfinite(margins).all(axis=1))
        margins[overflowed] = 0
        if link := self.link:
            with np.errstate(over="ignore", invalid="ignore"):
                numbers = link.predictions(margins[:, 0])
            above = (numbers > link.mean).astype(np.int64)
            return Scores(margins, None, above, None, overflowed | ~np.isfinite(numbers), None, numbers, link)
        probabilities = points = grades = None
        if self.calibration is not None:
            logits = self.calibration.logits(margins)
            if margins.shape[1] == 1:
                points = to_points(logits[:, 1] - logits[:, 0], self.points)
                points = points.round(0 if self.whole_points else POINTS_DECIMALS) + 0.0
                if self.whole_points:  # Equal scores must get one decision, even exactly on a cut-off.
                    logits = class_scores(to_log_odds(points, self.points)[:, None])
            probabilities = _round_to_sum_one(softmax(logits))
            if self.grades:
                grades = grade_places(probabilities[:, 1], self.grades)
        predicted = decide(margins, probabilities, self.cutoff)
        return Scores(margins, probabilities, predicted, points, overflowed, grades)


def grade_places(risks: Floats, grades: Sequence[Grade]) -> Ints:
    return np.searchsorted([grade.max_probability for grade in grades[:-1]], risks)


def _round_to_sum_one(probabilities: Floats) -> Floats:
    """Round, and let each row's largest probability absorb the remainder."""
    whole = 10**PROBABILITY_DECIMALS
    parts = np.rint(probabilities * whole).astype(np.int64)
    parts[np.arange(len(parts)), parts.argmax(axis=1)] += whole - parts.sum(axis=1)
    return np.asarray(parts / whole)
