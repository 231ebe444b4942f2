"""Feature importance: each column's share of the mean absolute Shapley value."""

from contextlib import suppress

import numpy as np

from svmq.core.arrays import Floats, Ints
from svmq.core.data.examples import Examples
from svmq.core.data.sampling import draw_by_weight
from svmq.core.data.table import take_rows
from svmq.core.errors import TooLargeError
from svmq.core.model.predictor import Predictor

WORK = 10_000_000_000
FEWEST_ROWS, MOST_ROWS = 16, 5_000
ROWS_OF_A_PLUGIN = 100
MOST_CELLS = 2_000_000
MOST_NAMES = 2_000
# Estimated Shapley values are used too, if they cost at most this many times as much as a margin.
QUICK_ESTIMATE = 8


def measure_importance(predictor: Predictor, examples: Examples, threads: int = 1) -> dict[str, float]:
    """Return each column's share, largest first. A row's contributions are to its own class's margin."""
    with np.errstate(invalid="ignore"):
        names, sizes = _sizes(predictor, examples, threads)
    shares = sizes / sizes.sum() if sizes.any() else np.full(len(names), 1 / len(names))
    return {names[at]: float(shares[at]) for at in np.argsort(-shares, kind="stable")}


def _sizes(predictor: Predictor, examples: Examples, threads: int) -> tuple[tuple[str, ...], Floats]:
    with suppress(TooLargeError):
        is_quick = predictor.work_per_explained_row <= QUICK_ESTIMATE * predictor.work_per_row
        if (predictor.reasons_are_exact or is_quick) and len(names := predictor.reason_names) <= MOST_NAMES:
            count = _affordable_rows(predictor, predictor.work_per_explained_row, len(names), MOST_ROWS)
            rows = draw_by_weight(examples.weights, count)
            found = predictor.contributions(
                take_rows(examples.table, rows), _outputs(predictor, examples, rows), threads
            )
            return names, _finite_sizes(found).mean(axis=0)
    return tuple(examples.table), _swaps(predictor, examples, threads)


def _swaps(predictor: Predictor, examples: Examples, threads: int) -> Floats:
    """Measure permutation importance, for a predictor that has no exact or quick Shapley values.

    If trying each column alone would take too long, a row has several swapped at once.
    """
    columns, rng = len(examples.table), np.random.default_rng(0)
    count = _affordable_rows(predictor, 2 * predictor.work_per_row, columns, MOST_ROWS * columns)
    rows, others = rng.choice(len(examples), (2, count), p=examples.weights / examples.weights.sum())
    at_once = min(-(-FEWEST_ROWS * columns // count), max(1, columns // 4))
    swapped = rng.permuted(np.tile(np.arange(columns) < at_once, (count, 1)), axis=1).T
    mixed = {
        name: column.take(np.where(its, others, rows))
        for (name, column), its in zip(examples.table.items(), swapped, strict=True)
    }
    moves = predictor.margins(mixed, threads) - predictor.margins(take_rows(examples.table, rows), threads)
    sizes = _finite_sizes(moves[np.arange(count), _outputs(predictor, examples, rows)])
    return np.asarray(swapped @ sizes / np.maximum(1, swapped.sum(axis=1)))


def _affordable_rows(predictor: Predictor, work: int, cells: int, most: int) -> int:
    affordable = ROWS_OF_A_PLUGIN if predictor.runs_a_plugin else MOST_CELLS // cells
    return max(FEWEST_ROWS, min(affordable, WORK // work, most))


def _outputs(predictor: Predictor, examples: Examples, rows: Ints) -> Ints:
    return examples.truth[rows] * (predictor.outputs > 1)


def _finite_sizes(values: Floats) -> Floats:
    return np.nan_to_num(np.abs(values), posinf=0)
