"""Calibration checks: whether a model's stated probabilities match the observed outcomes."""

import numpy as np

from svmq.core.evidence.metrics import Judged
from svmq.core.model.calibration import Calibration
from svmq.core.specs.evidence import StatedRate

# A difference is reported only if it exceeds this many standard errors and is large enough to matter.
STANDARD_ERRORS = 3.3
MATERIAL_RATE_SHARE = 0.1
MATERIAL_LOSS_SHARE = 0.02


def stated_rate(judged: Judged) -> StatedRate | None:
    """Compare the mean stated probability with the observed rate, or return None if there are none."""
    if judged.probabilities is None:
        return None
    stated, happened = judged.stated_and_happened(judged.probabilities)
    shares = judged.weights / judged.weights.sum()
    mean, rate = float(shares @ stated), float(shares @ happened)
    of_one_row = shares if judged.counts is None else shares / np.maximum(judged.counts, 1)
    error = float(np.sqrt((shares * of_one_row) @ (stated * (1 - stated)))) + float(of_one_row.max())
    noticeable = max(MATERIAL_RATE_SHARE * min(rate, 1 - rate), STANDARD_ERRORS * error)
    return StatedRate(stated=mean, observed=rate, differs=abs(mean - rate) > noticeable)


def has_clearly_worse_probabilities(ours: Judged, theirs: Judged) -> bool:
    """Return whether our log loss is higher than theirs because our calibration is worse.

    A model's miscalibration is the log loss that recalibrating it would remove, which leaves ranking out of
    the question. Ours must exceed theirs by more than chance, and by more than 2% of their log loss: by 0.01
    if that is 0.5.
    """
    if ours.probabilities is None or theirs.probabilities is None:
        return theirs.probabilities is not None
    our_loss, their_loss = ours.log_loss(ours.probabilities), theirs.log_loss(theirs.probabilities)
    excess = (our_loss - _recalibrated_loss(ours)) - (their_loss - _recalibrated_loss(theirs))
    # Refitting a slope and the offsets lowers the total log loss by chance alone, by half a chi-squared
    # variable.
    rows = ours.weights.sum() ** 2 / (ours.weights @ ours.weights)
    by_chance = (ours.classes + STANDARD_ERRORS * np.sqrt(2 * ours.classes)) / (2 * rows)
    return bool(our_loss > their_loss and excess > max(by_chance, MATERIAL_LOSS_SHARE * their_loss))


def _recalibrated_loss(judged: Judged) -> float:
    calibration = Calibration.fit(judged.margins, judged.truth, judged.weights)
    return judged.log_loss(calibration.probabilities(judged.margins))
