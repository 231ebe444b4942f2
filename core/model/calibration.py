"""Calibration turns margins into probabilities.

    P(class k) = softmax_k(slope * margin_k + offset_k)

With two classes the first has margin 0, and this is Platt's sigmoid. Where a sigmoid clearly does not fit,
the slope changes at a few margins. The fit maximises the likelihood of out-of-fold margins. Class weights
stay out of it: they would distort the very rates it must recover.
"""

from typing import Self

import numpy as np
from pydantic import model_validator

from svmq.core.arrays import Floats, Ints, Mask, distinct, sum_by
from svmq.core.compute.threads import map_on_threads
from svmq.core.data.distributions import Distribution
from svmq.core.data.sampling import sample_by_class
from svmq.core.model.likelihood import Likelihood, Optimum
from svmq.core.records import Finite, Record

BEND_QUANTILES = np.array([0.15, 0.5, 0.85, 0.97])
FEWEST_OF_A_CLASS_TO_BEND = 100
# Bends (changes of slope) must raise the log likelihood by this much, which happens by chance about once in
# 300 fits.
LEAST_GAIN_OF_BENDS = 8.0
# Bends must also move the log odds of at least MOVED_SHARE of the rows by more than LEAST_MOVE.
MOVED_SHARE, LEAST_MOVE = 0.02, 0.15
FLATTEST_SLOPE_SHARE = 0.05
# More rows than this are gathered into narrow bins of their margin or, with many classes, sampled.
ROWS_TAKEN_SINGLY = 10_000
MOST_SCORES = 2_000_000
_BINS_PER_UNIT = 200
_BISECTIONS = 60


class Bend(Record):
    """The calibration has this slope from this margin upward."""

    margin: Finite
    slope: Finite


class Calibration(Record):
    slope: Finite
    offsets: tuple[Finite, ...]
    bends: tuple[Bend, ...] = ()

    @model_validator(mode="after")
    def _check_bends(self) -> Self:
        margins = [bend.margin for bend in self.bends]
        if margins != sorted(margins) or (margins and not (self.rises and len(self.offsets) == 2)):
            raise ValueError("Only a rising calibration of two classes can bend, at rising margins")
        return self

    @classmethod
    def fit(cls, margins: Floats, truth: Ints, weights: Floats, may_bend: bool = True) -> Self:
        return cls.fit_condensed(*_condensed(margins, truth, weights), None, may_bend)

    @classmethod
    def fit_condensed(
        cls, margins: Floats, truth: Ints, weights: Floats, start: Self | None, may_bend: bool
    ) -> Self:
        """Fit rows that are few enough to be taken singly, and in which a weight of 1 counts as one row."""
        scores = class_scores(margins).T.copy()
        reach = float(np.abs(scores).max()) or 1.0
        likelihood = Likelihood(truth, weights, len(scores))
        guess = Optimum(np.array([start.slope * reach]), np.array(start.offsets), 0) if start else None
        best = likelihood.maximise(scores[None] / reach, start=guess)
        straight = cls(slope=best.slopes[0] / reach, offsets=best.offsets.tolist())
        enough = len(scores) == 2 and sum_by(truth, weights, 2).min() >= FEWEST_OF_A_CLASS_TO_BEND
        return (
            straight._bent(margins, likelihood, best) if may_bend and enough and straight.rises else straight
        )

    @property
    def rises(self) -> bool:
        """Say whether a higher margin always gives a higher probability."""
        return self.slope > 0 and all(bend.slope > 0 for bend in self.bends)

    def shifted(self, by: float) -> Self:
        """Raise the log odds of the second of two classes by this much."""
        return self.model_copy(update={"offsets": (self.offsets[0], self.offsets[1] + by)})

    def stating(self, rate: float, margins: Floats, weights: Floats) -> Self:
        """Shift the log odds until the mean probability of the second of two classes is this rate."""
        low, high = -50.0, 50.0
        for _ in range(_BISECTIONS):
            shifted = self.shifted(middle := (low + high) / 2)
            stated = np.average(shifted.probabilities(margins)[:, 1], weights=weights)
            low, high = (middle, high) if stated < rate else (low, middle)
        return shifted

    def logits(self, margins: Floats) -> Floats:
        logits, before = self.slope * class_scores(margins) + self.offsets, self.slope
        for bend in self.bends:
            logits[:, 1] += (bend.slope - before) * np.maximum(margins[:, 0] - bend.margin, 0)
            before = bend.slope
        return np.asarray(logits)

    def probabilities(self, margins: Floats) -> Floats:
        return softmax(self.logits(margins))

    def _bent(self, margins: Floats, likelihood: Likelihood, straight: Optimum) -> Self:
        """Add bends if they clearly fit better.

        They are shrunk toward a straight line, and any that flattens the curve is left out.
        """
        scaled, weights = self.slope * margins[:, 0], likelihood.weights
        knots = np.unique(Distribution.of(scaled, weights).quantiles(BEND_QUANTILES))
        while len(knots):
            scores = np.zeros((1 + len(knots), 2, len(scaled)))
            scores[0, 1], scores[1:, 1] = scaled, np.maximum(scaled - knots[:, None], 0)
            start = straight._replace(slopes=np.eye(len(scores))[0])
            best = likelihood.maximise(scores, np.diag(1 - start.slopes), start)
            slopes = np.cumsum(best.slopes)
            if slopes.min() >= FLATTEST_SLOPE_SHARE:
                moves = (best.slopes - start.slopes) @ scores[:, 1] + best.offsets[1] - self.offsets[1]
                moved = np.average(np.abs(moves) > LEAST_MOVE, weights=weights)
                if straight.loss - best.loss < LEAST_GAIN_OF_BENDS or moved < MOVED_SHARE:
                    break
                pairs = zip(knots / self.slope, slopes[1:] * self.slope, strict=True)
                bends = [Bend(margin=margin, slope=slope) for margin, slope in pairs]
                return type(self)(slope=slopes[0] * self.slope, offsets=best.offsets.tolist(), bends=bends)
            knots = np.delete(knots, min(int(slopes.argmin()), len(knots) - 1))
        return self


def _condensed(margins: Floats, truth: Ints, weights: Floats) -> tuple[Floats, Ints, Floats]:
    """Reduce many rows to fewer that have nearly the same likelihood."""
    weights = weights / weights.mean()
    if len(truth) <= ROWS_TAKEN_SINGLY:
        return margins, truth, weights
    if margins.shape[1] > 1:
        rows, factors = sample_by_class(truth, MOST_SCORES // margins.shape[1])
        return margins[rows], truth[rows], weights[rows] * factors
    values = margins[:, 0]
    low, middle, high = np.quantile(values[:: len(values) // ROWS_TAKEN_SINGLY], [0.05, 0.5, 0.95])
    unit = high - low or float(np.abs(values - middle).max()) or 1.0
    bins = np.rint(np.arcsinh((values - middle) / unit * 4) * _BINS_PER_UNIT).astype(np.int64)
    bins = 2 * (bins - bins.min()) + truth
    totals = sum_by(bins, weights)
    filled = np.flatnonzero(totals)
    return (sum_by(bins, weights * values)[filled] / totals[filled])[:, None], filled % 2, totals[filled]


def class_scores(margins: Floats) -> Floats:
    """Return one score column per class. A binary model's margin scores class 1, and class 0 scores 0."""
    return np.hstack([np.zeros_like(margins), margins]) if margins.shape[1] == 1 else margins


def decide(margins: Floats, probabilities: Floats | None, cutoff: float) -> Ints:
    """Give the predicted class. Where there are probabilities, it follows from them alone."""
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


def cross_fitted_probabilities(
    margins: Floats, truth: Ints, weights: Floats, blocks: Ints, may_bend: bool = True, threads: int = 1
) -> Floats:
    """Give each block's probabilities from a calibration that saw only the other blocks."""
    held_out = [blocks == block for block in distinct(blocks)]
    probabilities, calibrations = np.empty(class_scores(margins).shape), list[Calibration]()

    def condense_the_rest(held: Mask) -> tuple[Floats, Ints, Floats]:
        seen = np.flatnonzero(held if held.all() else ~held)
        return _condensed(margins.take(seen, axis=0), truth.take(seen), weights.take(seen))

    def fill_in(at: int) -> None:
        rows = np.flatnonzero(held_out[at])
        probabilities[rows] = calibrations[at].probabilities(margins.take(rows, axis=0))

    for rest in map_on_threads(condense_the_rest, held_out, threads):
        calibrations.append(
            Calibration.fit_condensed(*rest, calibrations[-1] if calibrations else None, may_bend)
        )
    map_on_threads(fill_in, range(len(held_out)), threads)
    return probabilities
