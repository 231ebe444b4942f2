import pytest

from tests.support.data import blobs, save


@pytest.fixture
def book(tmp_path):
    """Three shards of 100 rows. The second holds the value that the unruly kernel reacts to."""
    frame = blobs(300, seed=1)
    frame.loc[150, "x"] = 31337.5
    return save(frame, tmp_path / "book.csv")
