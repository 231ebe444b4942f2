"""Picking each row's reasons: the columns whose contributions push hardest toward its prediction."""

from collections.abc import Callable, Iterator

import numpy as np

from svmq.core.arrays import Array, Floats, Ints
from svmq.core.data.table import Table, take_rows
from svmq.core.model.predictor import Predictor

_LEAST_PUSH = 5e-7  # Anything smaller would be published as zero.
_CELLS_AT_ONCE = 250_000
_LEAST_BATCH_ROWS = 16


def batches(rows: int, columns: int) -> Iterator[Ints]:
    """Split the row numbers into batches whose contributions fit in a few megabytes."""
    size = max(_LEAST_BATCH_ROWS, _CELLS_AT_ONCE // max(1, columns))
    return (np.arange(first, min(first + size, rows)) for first in range(0, rows, size))


def strongest(
    contenders: Callable[[Ints], tuple[Ints, Floats]], columns: int, signs: Array, count: int
) -> tuple[Ints, Floats]:
    """Return the positions and contributions of the `count` columns that push each row hardest.

    Both arrays are (rows, count), and `signs` says which way is wanted for each row. `contenders` maps some
    rows to the columns that may be among their strongest, with those columns' contributions. The strongest
    comes first, and a tie goes to the earlier column. Unused places hold -1 and NaN.
    """
    positions, values = np.full((len(signs), count), -1), np.full((len(signs), count), np.nan)
    with np.errstate(over="ignore", invalid="ignore"):
        for rows in batches(len(signs), columns):
            chosen, found = contenders(rows)
            pushes = np.where(np.isfinite(found), found * signs[rows, None], 0)
            each = np.arange(len(rows))
            for rank in range(min(count, len(chosen))):
                best = pushes.argmax(axis=1)
                real = pushes[each, best] > _LEAST_PUSH
                positions[rows[real], rank] = chosen[best[real]]
                values[rows[real], rank] = found[each, best][real]
                pushes[each, best] = 0
    return positions, values


def strongest_of_all(
    predictor: Predictor, table: Table, outputs: Ints, signs: Array, count: int, threads: int
) -> tuple[Ints, Floats]:
    """Apply `strongest` to all of a predictor's columns."""
    columns = np.arange(len(predictor.reason_names))

    def contenders(rows: Ints) -> tuple[Ints, Floats]:
        return columns, predictor.contributions(take_rows(table, rows), outputs[rows], threads)

    return strongest(contenders, len(columns), signs, count)
