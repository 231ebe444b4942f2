"""Counting duplicate ids and duplicate rows in a scoring input, from the hashes of a sample."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from svmq.core.arrays import Array, Mask
from svmq.core.monitoring.repeats import Repeats, Repetition
from svmq.store.formats.buffers import from_numpy, offsets, single_array, to_numpy
from svmq.store.formats.cells.cells import Cells
from svmq.store.rows.ids import hash_ids

SAMPLED_ROWS = 50_000


def sample_hashes(cells: Cells, id_column: str, columns: Sequence[str], least_rows: int) -> pa.Table:
    """Hash the ids and rows that could be in the sample of a file that has at least `least_rows` rows."""
    ids = cells.text(id_column)
    of_ids = hash_ids(ids)
    picked = np.flatnonzero((np.diff(offsets(ids)) > 0) & _is_sampled(of_ids, least_rows))
    of_rows = of_ids[picked]
    for column in columns:
        of_rows = (of_rows * np.uint64(0x94D049BB133111EB)) ^ hash_ids(
            cells.text(column).take(from_numpy(picked))
        )
    hashes = [from_numpy(each.view(np.int64)) for each in (of_ids[picked], of_rows)]
    return pa.Table.from_arrays(hashes, names=["id", "row"])


def count_repeats(samples: Sequence[pa.Table], rows_in_file: int) -> Repeats | None:
    if not samples:
        return None
    ids, rows = (to_numpy(single_array(each), np.uint64) for each in pa.concat_tables(samples).columns)
    sampled = _is_sampled(ids, rows_in_file)
    return Repeats(Repetition.of(ids[sampled]), Repetition.of(rows[sampled])) if sampled.any() else None


def _is_sampled(id_hashes: Array, rows_in_file: int) -> Mask:
    """Sample by the id's hash, so that every shard picks the same ids, each with all of its rows.

    A longer file's ids are a subset of a shorter one's, so a shard need not know how long its file is.
    """
    return id_hashes <= np.iinfo(np.uint64).max // (rows_in_file // SAMPLED_ROWS + 1)
