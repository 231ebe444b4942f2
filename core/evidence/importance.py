"""Each column's share of the mean absolute contribution."""

from contextlib import suppress

import numpy as np

from svmq.core.arrays import Floats, Ints
from svmq.core.data.examples import Examples
from svmq.core.data.sampling import draw_by_weight
from svmq.core.data.table import take_rows
from svmq.core.errors import TooLargeError
from svmq.core.model.machine import Machine

WORK = 10_000_000_000
FEWEST_ROWS, MOST_ROWS = 16, 5_000
MOST_CELLS = 2_000_000
MOST_NAMES = 2_000


def measure_importance(machine: Machine, examples: Examples, threads: int = 1) -> dict[str, float]:
    """The most important first. Each row's contributions are to its own class."""
    names, sizes = _sizes(machine, examples, threads)
    sizes = np.nan_to_num(np.abs(sizes), posinf=0).mean(axis=0)
    shares = sizes / sizes.sum() if sizes.any() else np.full(len(names), 1 / len(names))
    return {names[at]: float(shares[at]) for at in np.argsort(-shares, kind="stable")}


def _sizes(machine: Machine, examples: Examples, threads: int) -> tuple[tuple[str, ...], Floats]:
    with suppress(TooLargeError):
        if machine.reasons_are_exact and len(names := machine.reason_names) <= MOST_NAMES:
            rows, outputs = _draw(machine, examples, machine.work_per_explained_row, len(names))
            return names, machine.contributions(take_rows(examples.table, rows), outputs, threads)
    return tuple(examples.table), _swaps(machine, examples, threads)


def _swaps(machine: Machine, examples: Examples, threads: int) -> Floats:
    """Where exact contributions cannot be had: how far a margin moves when a cell is another row's."""
    columns = len(examples.table)
    rows, outputs = _draw(machine, examples, machine.work_per_row * columns, columns**2 // 10)
    table, each = take_rows(examples.table, rows), np.arange(len(rows))
    others = np.random.default_rng(0).permutation(len(rows))
    own = machine.margins(table, threads)[each, outputs]
    swapped = [
        machine.margins(table | {name: column.take(others)}, threads)[each, outputs]
        for name, column in table.items()
    ]
    with np.errstate(invalid="ignore"):
        return np.asarray(np.column_stack(swapped) - own[:, None])


def _draw(machine: Machine, examples: Examples, work: int, cells: int) -> tuple[Ints, Ints]:
    affordable = 0 if machine.runs_a_plugin else min(WORK // work, MOST_CELLS // max(1, cells))
    rows = draw_by_weight(examples.weights, int(np.clip(affordable, FEWEST_ROWS, MOST_ROWS)))
    return rows, examples.truth[rows] * (machine.outputs > 1)
