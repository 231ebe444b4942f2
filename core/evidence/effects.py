"""Partial dependence: how any predictor's mean margin moves with each column, and with pairs of columns.

A column is set to each of a few values, its *ticks*, in a sample of training rows, and the margins are
averaged.
"""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from svmq.core.arrays import Array, Floats, Ints, sum_by
from svmq.core.data.distributions import Distribution, positions_of
from svmq.core.data.examples import Examples, output_classes
from svmq.core.data.names import MISSING
from svmq.core.data.sampling import draw_by_weight
from svmq.core.data.table import POOLED, Categories, Column, Numbers, take_rows, word_positions, word_values
from svmq.core.model.calibration import Calibration
from svmq.core.model.predictor import Predictor
from svmq.core.specs.effects import Curve, Effects, Pair, Ticks
from svmq.core.targets.link import Link

MOST_CURVES, TICKS_OF_A_CURVE = 60, 20
PAIRED_COLUMNS, TICKS_OF_A_PAIR, MOST_PAIRS = 7, 6, 6
MOST_LINES = 3
MOST_TRIED_LEVELS = 1000
PREDICTION = "prediction"  # A regression has one line, under this name.
RARE_OR_NEW = "(rare or new)"
LEAST_STRENGTH = 0.01
# Any API key can read the ticks, so each must cover enough rows not to identify a customer.
FEWEST_ROWS_FOR_A_NAME = 10
# These limits apply once to the curves, and again to the pairs.
WORK, MOST_CELLS, MOST_ROWS = 4_000_000_000, 1_000_000, 100
_DRAWN_ROWS = 20_000


class _Tried(NamedTuple):
    """The grid of values to try in one column.

    `column` has one row for each tick, and `untried` counts the levels that got no tick.
    """

    ticks: Ticks
    column: Numbers | Categories
    untried: int = 0

    @property
    def shares(self) -> Floats:
        return np.asarray(np.divide(self.ticks.shares, sum(self.ticks.shares)))


def measure_effects(
    predictor: Predictor,
    examples: Examples,
    ranked: Sequence[str],
    calibration: Calibration | None,
    special: Mapping[str, Sequence[float]],
    threads: int = 1,
) -> Effects:
    """Measure the curves and the strongest interactions. `ranked` lists the columns by falling importance."""
    drawn = examples.take(draw_by_weight(examples.weights, _DRAWN_ROWS))
    labels = [
        examples.labels[at] if examples.labels else PREDICTION for at in output_classes(examples.labels)
    ]
    probe = _Probe(predictor, drawn, calibration, threads)

    def tried(names: Sequence[str], amounts: int, levels: int) -> list[_Tried]:
        found = []
        for name in names:
            if isinstance(column := drawn.table.get(name), Numbers):
                found.append(_numbers(name, column, special.get(name, ()), amounts))
            elif isinstance(column := examples.table.get(name), Categories):
                found.append(_categories(name, column, examples.weights, levels))
        return [each for each in found if len(each.ticks.shares) > 1]

    singles, curves = tried(ranked[:MOST_CURVES], TICKS_OF_A_CURVE, MOST_TRIED_LEVELS), {}
    # High-cardinality columns get a separate work budget, so that they do not use up that of the other
    # columns.
    for wide in (False, True):
        alike = [each for each in singles if (len(each.ticks.names) > TICKS_OF_A_CURVE) == wide]
        for each, means in zip(alike, probe.means([(each,) for each in alike]), strict=True):
            curves[each.ticks.column] = _curve(each, means, labels)
    paired = (
        [] if predictor.runs_a_plugin else tried(ranked[:PAIRED_COLUMNS], TICKS_OF_A_PAIR, TICKS_OF_A_PAIR)
    )
    twos = list(itertools.combinations(paired, 2))
    pairs = [_pair(*two, means, labels) for two, means in zip(twos, probe.means(twos), strict=True)]
    pairs = sorted(
        (pair for pair in pairs if pair.strength >= LEAST_STRENGTH), key=lambda pair: -pair.strength
    )
    return Effects(curves=[curves[each.ticks.column] for each in singles], pairs=pairs[:MOST_PAIRS])


def in_published_terms(effects: Effects, link: Link) -> Effects:
    """Give a regression's effects the unit of its published margins."""

    def scaled(values: Sequence[float]) -> list[float]:
        return list(link.published(np.array(values)).tolist())

    curves = [
        each.model_copy(update={"effects": {PREDICTION: scaled(each.effects[PREDICTION])}})
        for each in effects.curves
    ]
    pairs = [
        each.model_copy(
            update={"effects": list(map(scaled, each.effects)), "strength": scaled([each.strength])[0]}
        )
        for each in effects.pairs
    ]
    return Effects(curves=curves, pairs=pairs)


class _Probe:
    """Scores sampled rows with some of their columns set to ticks."""

    def __init__(
        self, predictor: Predictor, drawn: Examples, calibration: Calibration | None, threads: int
    ) -> None:
        self._predictor, self._table, self._threads = predictor, drawn.table, threads
        self._order = np.random.default_rng(0).permutation(len(drawn))
        # Margins become log odds by a single slope, so that a bend in the calibration does not pass for an
        # interaction.
        slopes = [calibration.slope, *(bend.slope for bend in calibration.bends)] if calibration else [1.0]
        self._slope = float(np.median(slopes))

    def means(self, trials: Sequence[tuple[_Tried, ...]]) -> list[Floats]:
        """Return each trial's mean effect at every combination of its ticks, shaped (*ticks, outputs)."""
        predictor, shapes = self._predictor, [[len(each.ticks.shares) for each in trial] for trial in trials]
        points = sum(map(math.prod, shapes))
        affordable = (
            0
            if predictor.runs_a_plugin
            else min(WORK // predictor.work_per_row, MOST_CELLS // len(self._table))
        )
        rows = self._order[: int(np.clip(affordable // max(1, points), 2, MOST_ROWS))]
        # Trials are scored together, up to about MOST_CELLS at a time, as each call has a fixed cost.
        batches = (
            np.cumsum([math.prod(shape) * len(rows) * len(self._table) for shape in shapes]) // MOST_CELLS
        )
        return [
            means
            for _, batch in itertools.groupby(zip(batches, trials, strict=True), lambda pair: pair[0])
            for means in self._score([trial for _, trial in batch], rows)
        ]

    def _score(self, trials: Sequence[tuple[_Tried, ...]], rows: Ints) -> list[Floats]:
        shapes = [[*(len(each.ticks.shares) for each in trial), len(rows)] for trial in trials]
        starts = np.cumsum([0, *map(math.prod, shapes)])
        table = take_rows(self._table, np.tile(rows, starts[-1] // len(rows)))
        for trial, shape, start in zip(trials, shapes, starts, strict=False):
            for each, ticks in zip(trial, np.indices(shape).reshape(len(shape), -1), strict=False):
                _cells(table[each.ticks.column])[start : start + len(ticks)] = _cells(each.column)[ticks]
        margins = np.nan_to_num(self._predictor.margins(table, self._threads)).clip(-1e9, 1e9)
        return [
            self._slope * its.reshape(*shape, -1).mean(axis=-2)
            for its, shape in zip(np.split(margins, starts[1:-1]), shapes, strict=True)
        ]


def _cells(column: Column) -> Array:
    return column.codes if isinstance(column, Categories) else column.values


def _curve(tried: _Tried, means: Floats, labels: Sequence[str]) -> Curve:
    """Build a column's centred curve. Of many categories, the strongest are kept and the rest are counted."""
    ticks, means = tried.ticks, means - tried.shares @ means
    moved = np.argsort(-(tried.shares @ means**2), kind="stable")[:MOST_LINES]
    kept = np.arange(ticks.count)
    if isinstance(tried.column, Categories):
        strongest = np.argsort(-np.abs(means[:, moved]).max(axis=1), kind="stable")
        kept = np.sort(strongest[:TICKS_OF_A_CURVE])
        ticks = ticks.model_copy(
            update={"names": [ticks.names[at] for at in kept], "shares": [ticks.shares[at] for at in kept]}
        )
    return Curve(
        **dict(ticks),
        effects={labels[at]: _tidy(means[kept, at]) for at in moved},
        weaker=tried.ticks.count - len(kept),
        too_rare=tried.untried,
    )


def _pair(down: _Tried, across: _Tried, means: Floats, labels: Sequence[str]) -> Pair:
    """Remove both main effects from a pair's means, and keep the output with the strongest interaction."""
    joint = np.moveaxis(means, -1, 0)
    joint = joint - (joint @ across.shares)[:, :, None]
    joint = joint - (down.shares @ joint)[:, None, :]
    strengths = np.sqrt(joint**2 @ across.shares @ down.shares)
    at = int(strengths.argmax())
    effects = [_tidy(line) for line in joint[at]]
    return Pair(
        down=down.ticks, across=across.ticks, label=labels[at], effects=effects, strength=_tidy(strengths)[at]
    )


def _numbers(name: str, column: Numbers, special: Sequence[float], most: int) -> _Tried:
    values = column.values
    apart = {f"{code:.15g}": (code, values == code) for code in special}
    words = zip(column.words, word_values(np.arange(len(column.words))), strict=True)
    apart |= {word: (code, word_positions(values) == at) for at, (word, code) in enumerate(words)}
    apart[MISSING] = (np.nan, column.gaps())
    names = {text: (code, rows.mean()) for text, (code, rows) in apart.items() if rows.any()}
    ordinary = values[~np.isnan(values) & ~np.isin(values, special)]
    amounts = _amounts(ordinary, most) if len(ordinary) else ordinary
    nearest = np.searchsorted(amounts[:-1] / 2 + amounts[1:] / 2, ordinary)
    shares = np.r_[np.bincount(nearest, minlength=len(amounts)) / len(values), [s for _, s in names.values()]]
    ticks = Ticks(column=name, amounts=amounts.tolist(), names=list(names), shares=_tidy(shares, 6))
    return _Tried(ticks, replace(column, values=np.r_[amounts, [code for code, _ in names.values()]]))


def _amounts(values: Floats, most: int) -> Floats:
    """Choose round tick values, evenly spaced in the column's mixed ranks and excluding its extremes."""
    spread = Distribution.of(values, np.ones(len(values)))
    tail = min(0.2, FEWEST_ROWS_FOR_A_NAME / len(values))
    first, last = np.searchsorted(spread.values, spread.quantiles(np.array([tail, 1 - tail])))
    chosen = spread.values[first : last + 1]
    if len(chosen) > most:
        ranks = spread.mixed_ranks()
        even = positions_of(np.linspace(ranks[first], ranks[last], 2 * most + 1)[1::2], ranks)
        chosen = np.unique(np.r_[spread.values[even], spread.values[spread.shares > 2 / most]])
    # Each tick is rounded by at most about a third of the way to the nearest other.
    gaps = np.diff(chosen / 2, prepend=-np.inf, append=np.inf)
    room = np.minimum(gaps[:-1], gaps[1:]).clip(1e-300, np.abs(chosen).max() + 1e-300)
    digits = -np.floor(np.log10(room)).astype(int)
    return np.unique(
        [round(value, at) + 0.0 for value, at in zip(chosen.tolist(), digits.tolist(), strict=True)]
    )


def _categories(name: str, column: Categories, weights: Floats, most: int) -> _Tried:
    """Take as ticks the commonest levels, among those with enough rows to be named."""
    rows, totals = np.bincount(column.codes + 1), sum_by(column.codes + 1, weights)
    common: Ints = np.argsort(-totals, kind="stable")
    common = common[rows[common] >= FEWEST_ROWS_FOR_A_NAME][:most]
    shown = (MISSING, *(RARE_OR_NEW if level == POOLED else level for level in column.names))
    shares = _tidy(totals[common] / totals.sum(), 6)
    ticks = Ticks(column=name, amounts=[], names=[shown[at] for at in common], shares=shares)
    return _Tried(ticks, replace(column, codes=common - 1), int(np.count_nonzero(rows)) - len(common))


def _tidy(values: Floats, decimals: int = 4) -> list[float]:
    return list((values.round(decimals) + 0.0).tolist())
