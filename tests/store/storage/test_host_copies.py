from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from svmq.store.storage.files import DamagedFileError, name_file
from svmq.store.storage.host_copies import mapped

PIECES = [b"first", b"", b"third piece"]
PARTS = [(name_file("jobs/a", piece), len(piece)) for piece in PIECES]


class Storage:
    def __init__(self):
        self.reads = []

    def get(self, stored):
        self.reads.append(stored)
        return PIECES[[file for file, _ in PARTS].index(stored)]


def test_tasks_that_overlap_share_one_read_only_copy_which_the_last_deletes(tmp_path):
    storage, together = Storage(), Barrier(6, timeout=30)

    def task(_):
        with mapped(tmp_path, storage.get, PARTS) as views:
            together.wait()
            copies = len(list(tmp_path.iterdir()))
            together.wait()
            return [bytes(view) for view in views], views[0].readonly, copies

    with mapped(tmp_path, storage.get, PARTS), ThreadPoolExecutor(6) as pool:
        seen = list(pool.map(task, range(6)))

    assert seen == [(PIECES, True, 1)] * 6
    assert len(storage.reads) == len(PIECES)
    assert list(tmp_path.iterdir()) == []


def test_what_a_killed_task_left_is_deleted_and_never_trusted(tmp_path):
    with mapped(tmp_path, Storage().get, PARTS):
        (copy,) = tmp_path.iterdir()
    copy.write_bytes(bytes(100))
    (tmp_path / "another job's").write_bytes(b"rows")

    with mapped(tmp_path, Storage().get, PARTS) as views:
        assert [bytes(view) for view in views] == PIECES
        assert list(tmp_path.iterdir()) == [copy]


def test_a_damaged_file_leaves_no_copy(tmp_path):
    def get(stored):
        raise DamagedFileError(stored.key)

    with pytest.raises(DamagedFileError), mapped(tmp_path, get, PARTS):
        pass

    assert list(tmp_path.iterdir()) == []
