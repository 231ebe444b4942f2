"""The softmax regression behind calibration and mixing: a few scores for each class, and a slope for each.

P(class k) = softmax_k(sum_t slope_t * score_tk + offset_k)
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from svmq.core.arrays import Floats, Ints


class Optimum(NamedTuple):
    """`loss` is minus the log likelihood, with the penalty."""

    slopes: Floats
    offsets: Floats
    loss: float


@dataclass(frozen=True)
class Likelihood:
    """The likelihood of some labelled rows, in which a weight of 1 counts as one row."""

    truth: Ints
    weights: Floats
    classes: int

    def maximise(
        self, scores: Floats, penalty: Floats | None = None, start: Optimum | None = None
    ) -> Optimum:
        """Maximise the likelihood by damped Newton steps. `scores` has the shape (terms, classes, rows).

        The penalty term is `slopes @ penalty @ slopes / 2`.
        """
        terms, weights, targets = len(scores), self.weights, self._smoothed_targets()
        guess = np.r_[start.slopes, start.offsets] if start else np.zeros(terms + self.classes)
        prior = np.zeros((len(guess), len(guess)))
        prior[:terms, :terms] = 0 if penalty is None else penalty
        wanted = np.r_[(targets * scores).sum(axis=1) @ weights, targets @ weights]

        def evaluate(point: Floats) -> tuple[float, Floats]:
            logits = np.tensordot(point[:terms], scores, 1) + point[terms:, None]
            top = logits.max(axis=0)
            odds = np.exp(logits - top)
            total = odds.sum(axis=0)
            return float((top + np.log(total)) @ weights + (prior @ point / 2 - wanted) @ point), odds / total

        loss, probabilities = evaluate(guess)
        for _ in range(100):
            weighted, expected = probabilities * weights, (probabilities * scores).sum(axis=1)
            deviations = scores - expected[:, None]
            pulls = weighted * deviations
            gradient = np.r_[expected @ weights, weighted.sum(axis=1)] - wanted + prior @ guess
            slopes, mixed = pulls.reshape(terms, -1) @ deviations.reshape(terms, -1).T, pulls.sum(axis=2)
            offsets = np.diag(weighted.sum(axis=1)) - weighted @ probabilities.T
            hessian = np.vstack([np.hstack([slopes, mixed]), np.hstack([mixed.T, offsets])]) + prior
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
        return Optimum(guess[:terms], guess[terms:] - guess[terms], loss)

    def _smoothed_targets(self) -> Floats:
        """Give Platt's targets, just short of 0 and 1, which keep the slopes finite on separable data."""
        doubt = 1 / (np.bincount(self.truth, self.weights, self.classes)[self.truth] + 2)
        targets = np.tile(doubt / (self.classes - 1), (self.classes, 1))
        targets[self.truth, np.arange(len(self.truth))] = 1 - doubt
        return targets
