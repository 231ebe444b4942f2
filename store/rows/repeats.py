"""Counting duplicate ids and duplicate rows in a scoring input, from the hashes of a sample."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from svmq.core.monitoring.repeats import Repeats, Repetition
from svmq.store.formats.buffers import from_numpy, offsets, single_array, to_numpy
from svmq.store.formats.cells.cells import Cells
from svmq.store.rows.ids import hash_ids

SAMPLED_ROWS = 50_000


def sample_hashes(cells: Cells, id_column: str, columns: Sequence[str]) -> pa.Table:
    """Sample by the hash of the id, so that every shard picks the same ids, each with all of its rows."""
    ids = cells.text(id_column)
    of_ids, one_in = hash_ids(ids), np.uint64(cells.layout.rows // SAMPLED_ROWS + 1)
    picked = np.flatnonzero((np.diff(offsets(ids)) > 0) & (of_ids % one_in == 0))
    of_rows = of_ids[picked]
    for column in columns:
        of_rows = (of_rows * np.uint64(0x94D049BB133111EB)) ^ hash_ids(
            cells.text(column).take(from_numpy(picked))
        )
    hashes = [from_numpy(each.view(np.int64)) for each in (of_ids[picked], of_rows)]
    return pa.Table.from_arrays(hashes, names=["id", "row"])


def count_repeats(samples: Sequence[pa.Table]) -> Repeats | None:
    if not sum(map(len, samples)):
        return None
    ids, rows = (to_numpy(single_array(each), np.int64) for each in pa.concat_tables(samples).columns)
    return Repeats(Repetition.of(ids), Repetition.of(rows))
