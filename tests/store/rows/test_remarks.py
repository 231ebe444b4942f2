import numpy as np
import pyarrow as pa

from svmq.core.specs.reading import Layout
from svmq.store.formats.cells.cells import Cells
from svmq.store.rows.remarks import Remarks
from svmq.store.rows.repeats import SAMPLED_ROWS, count_repeats, sample_hashes


def cells_of(texts):
    return Cells.of_texts(pa.table({"x": texts}), Layout(format="csv", columns=("x",)), "book.csv")


def test_a_note_has_its_rows_warnings_in_order_unless_the_row_is_rejected():
    remarks = Remarks(cells_of(["a", "b" * 50, "a", "c", "d"]))

    remarks.warn(np.array([0, 0, 1, 1, 0], bool), "first")
    remarks.warn_of_cells(np.array([1, 1, 1, 1, 0], bool), "x", "is new")
    remarks.reject_cells(np.array([0, 0, 0, 1, 0], bool), "x", "is bad")

    assert remarks.notes().to_pylist() == [
        'column "x": "a" is new',
        f'column "x": "{"b" * 40}..." is new',
        'first; column "x": "a" is new',
        'column "x": "c" is bad',
        None,
    ]


def test_shards_that_do_not_know_their_files_length_sample_the_ids_that_the_whole_file_would():
    rows, step = 4 * SAMPLED_ROWS, SAMPLED_ROWS // 2
    ids = pa.array(np.arange(rows) % (rows // 2)).cast(pa.string())
    shards = [sample_hashes(cells_of(ids[at : at + step]), "x", [], at + step) for at in range(0, rows, step)]

    found = count_repeats(shards, rows)

    assert found == count_repeats([sample_hashes(cells_of(ids), "x", [], rows)], rows)
    assert (found.ids.mean, found.ids.singles) == (2, 0)
    assert SAMPLED_ROWS / 2 < 2 * found.ids.distinct < SAMPLED_ROWS
