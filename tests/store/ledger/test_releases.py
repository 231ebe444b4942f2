"""After an upgrade, the schema alone must keep old processes from working, since they run old code."""

import pytest
from sqlalchemy.exc import IntegrityError

from svmq.store.db.database import DatabaseOutageError
from svmq.store.ledger import dispatch, heartbeats, workers


@pytest.mark.parametrize("release", [None, "0.30.0"])
def test_a_worker_of_another_release_is_sent_no_task(ledger, release):
    ledger.add_job()

    for _heartbeat in ("first", "second"):
        ledger.add_unlike_worker("unlike", release)

        assert ledger.do(dispatch.workers_to_feed) == ["w"]
        assert ledger.feed("unlike") == []
    assert [worker.name for worker in ledger.do(workers.unlike_workers)] == ["unlike"]
    assert len(ledger.feed("w")) == 1


def test_only_a_scheduler_of_this_release_can_keep_the_schedules(ledger):
    with pytest.raises((IntegrityError, DatabaseOutageError), match="only a scheduler of that release"):
        ledger.do(heartbeats.beat, "schedules")

    ledger.do(heartbeats.beat, heartbeats.SCHEDULES)
    assert ledger.do(heartbeats.is_beating, heartbeats.SCHEDULES)
