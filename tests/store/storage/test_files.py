import pytest

from svmq.core.errors import UnreachableError
from svmq.host.settings import Settings
from svmq.store.storage.files import Files


def test_a_write_behind_that_fails_is_raised_when_its_block_ends(tmp_path):
    files = Files(Settings.load(home=tmp_path))
    blocking = files.put("jobs", b"a file where a folder is needed")

    with pytest.raises(UnreachableError), files.writing_behind():
        sound, _ = files.put("jobs", b"sound"), files.put(blocking.key, b"lost")

    assert files.get(sound) == b"sound"
