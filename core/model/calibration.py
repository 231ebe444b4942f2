"""From margins to probabilities.

    P(class k) = softmax_k(slope * margin_k + offset_k)

With two classes the first has margin 0, and this is Platt's sigmoid. The fit maximises the likelihood
of out-of-fold margins. Class weights stay out of it: they would distort the very rates it must recover.
"""

from typing import Self

import numpy as np

from svmq.core.arrays import Floats, Ints
from svmq.core.records import Finite, Record


class Calibration(Record):
    slope: Finite
    offsets: tuple[Finite, ...]

    @classmethod
    def fit(cls, margins: Floats, truth: Ints, weights: Floats, start: Self | None = None) -> Self:
        scores = class_scores(margins).T.copy()
        reach = float(np.abs(scores).max()) or 1.0
        scores /= reach
        weights = weights / weights.mean()
        targets = _smoothed_targets(truth, weights, len(scores))
        guess = np.r_[start.slope * reach, start.offsets] if start else np.zeros(len(scores) + 1)
        best = _maximise_likelihood(scores, targets, weights, guess)
        return cls(slope=best[0] / reach, offsets=tuple((best[1:] - best[1]).tolist()))

    def logits(self, margins: Floats) -> Floats:
        return np.asarray(self.slope * class_scores(margins) + self.offsets)

    def probabilities(self, margins: Floats) -> Floats:
        return softmax(self.logits(margins))


def class_scores(margins: Floats) -> Floats:
    """One column per class. Two classes share one machine, whose margin speaks for the second."""
    return np.hstack([np.zeros_like(margins), margins]) if margins.shape[1] == 1 else margins


def decide(margins: Floats, probabilities: Floats | None, cutoff: float) -> Ints:
    """The predicted class. Where there are probabilities, it follows from them alone."""
    if probabilities is None:
        return np.asarray(class_scores(margins).argmax(axis=1))
    if probabilities.shape[1] == 2:
        return (probabilities[:, 1] >= cutoff).astype(np.int64)
    return np.asarray(probabilities.argmax(axis=1))


def softmax(logits: Floats) -> Floats:
    # Summed class by class, so that a row's result never depends on its batch.
    columns = np.ascontiguousarray(logits.T)
    odds = np.exp(columns - columns.max(axis=0))
    probabilities: Floats = (odds / sum(odds)).T
    return probabilities


def cross_fitted_probabilities(margins: Floats, truth: Ints, weights: Floats, blocks: Ints) -> Floats:
    """Each block's probabilities from a calibration that saw only the other blocks."""
    probabilities = np.empty(class_scores(margins).shape)
    calibration = None
    for block in np.unique(blocks):
        held = blocks == block
        seen = ~held if not held.all() else held
        calibration = Calibration.fit(margins[seen], truth[seen], weights[seen], calibration)
        probabilities[held] = calibration.probabilities(margins[held])
    return probabilities


def _smoothed_targets(truth: Ints, weights: Floats, classes: int) -> Floats:
    """Platt's targets, just short of 0 and 1, which keep the slope finite on separable data."""
    doubt = 1 / (np.bincount(truth, weights, classes)[truth] + 2)
    targets = np.tile(doubt / (classes - 1), (classes, 1))
    targets[truth, np.arange(len(truth))] = 1 - doubt
    return targets


def _maximise_likelihood(scores: Floats, targets: Floats, weights: Floats, guess: Floats) -> Floats:
    """Newton's method with step halving over (slope, offsets). Arrays are (classes, rows)."""
    wanted = np.r_[(targets * scores).sum(axis=0) @ weights, targets @ weights]

    def evaluate(point: Floats) -> tuple[float, Floats]:
        logits = point[0] * scores + point[1:, None]
        top = logits.max(axis=0)
        odds = np.exp(logits - top)
        total = odds.sum(axis=0)
        return float((top + np.log(total)) @ weights - wanted @ point), odds / total

    loss, probabilities = evaluate(guess)
    for _ in range(100):
        weighted = probabilities * weights
        expected = (probabilities * scores).sum(axis=0)
        deviation = scores - expected
        mixed = (weighted * deviation).sum(axis=1)
        gradient = np.r_[expected @ weights, weighted.sum(axis=1)] - wanted
        hessian = np.empty((len(guess), len(guess)))
        hessian[0, 0] = (weighted * deviation**2).sum()
        hessian[0, 1:] = hessian[1:, 0] = mixed
        hessian[1:, 1:] = np.diag(weighted.sum(axis=1)) - weighted @ probabilities.T
        # The offsets are free up to a constant, so the Hessian is singular.
        step = np.linalg.lstsq(hessian, gradient, rcond=1e-12)[0]
        if gradient @ step < 1e-9:
            break
        for _ in range(40):
            trial_loss, trial = evaluate(guess - step)
            if trial_loss <= loss:
                break
            step /= 2
        else:
            break
        guess, loss, probabilities = guess - step, trial_loss, trial
    return guess
