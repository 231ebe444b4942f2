import pytest

from tests.store.formats.views import texts


def test_each_index_is_its_own_column_whichever_indices_occur(read):
    cells = read("# made by hand\n+1 2:0.5 4:-1e2 \r\n\n-1\n1\tqid:3 3:7  2:1 # late\n3:2\n", name="train")

    assert (texts(cells, "label"), cells.faults()) == (["+1", "-1", "1", ""], {})
    assert (cells.is_sparse("features"), cells.is_sparse("label")) == (True, False)
    assert cells.sparse("features").to_dense().tolist() == [
        [0, 0, 0.5, 0, -100],
        [0, 0, 0, 0, 0],
        [0, 0, 1, 7, 0],
        [0, 0, 0, 2, 0],
    ]


def test_a_shard_has_the_width_of_the_whole_file(read):
    cells = read("1 1:5\n1 2:6\n1 3:7\n", name="train", rows=slice(1, 2))

    assert cells.sparse("features").to_dense().tolist() == [[0, 0, 6, 0]]


@pytest.mark.parametrize(
    "pairs", ["1:x", "1:", "1:2 3", "1:nan", "1:1e999", "2:1 2:3", "99999999999:1", "-1:2"]
)
def test_a_bad_line_is_faulted_alone(read, pairs):
    cells = read(f"1 1:5\n0 {pairs}\n1 2:6\n", name="train")

    assert (list(cells.faults()), texts(cells, "label")) == ([1], ["1", "0", "1"])
    assert cells.sparse("features").to_dense().tolist() == [[0, 5, 0], [0, 0, 0], [0, 0, 6]]


def test_indices_may_count_from_0_as_scikit_learn_writes_them(read):
    assert read("1 1:5\n0 0:1\n", name="train").sparse("features").to_dense().tolist() == [[0, 5], [1, 0]]


def test_a_table_with_times_of_day_is_not_taken_for_libsvm_text(read):
    assert read("id\tat\tx\n1\t10:30\t5\n2\t11:45\t6\n", name="standard input").layout.format == "csv"
