import pytest

from tests.support.data import blobs, save


@pytest.fixture(scope="session")
def unruly_export(service, client, tmp_path_factory):
    """An exported model whose kernel misbehaves on order."""
    client.train(blobs(), "label", name="unruly", kernel="unruly", scale="none", cv=0).wait()
    path = tmp_path_factory.mktemp("export") / "unruly.json"
    client.models.export("unruly", path)
    return path


@pytest.fixture
def book(tmp_path):
    """Three shards of 100 rows. The second holds the value that the unruly kernel reacts to."""
    frame = blobs(300, seed=1)
    frame.loc[150, "x"] = 31337.5
    return save(frame, tmp_path / "book.csv")
