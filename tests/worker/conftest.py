from contextlib import suppress

import pytest

from svmq import NotFoundError
from tests.support.data import blobs, save
from tests.support.nights import Night
from tests.support.webhook import webhook_receiver


@pytest.fixture
def book(tmp_path):
    """Three shards of 100 rows. The second holds the value that the unruly kernel reacts to."""
    frame = blobs(300, seed=1)
    frame.loc[150, "x"] = 31337.5
    return save(frame, tmp_path / "book.csv")


@pytest.fixture
def night(client, credit, scheduler, name, tmp_path):
    with webhook_receiver() as receiver:
        yield Night(client, name, tmp_path, receiver)
        with suppress(NotFoundError):
            client.schedules.remove(name)
