import pytest

from svmq.store.ledger import dispatch


@pytest.mark.parametrize(
    ("worker", "job", "is_fed"),
    [
        ({}, {}, True),
        ({"concurrency": 0}, {}, False),
        ({"lease_seconds": -1}, {}, False),
        ({"lane": "training"}, {}, False),
        ({"lane": "scoring"}, {}, True),
        ({"private": True}, {"served_by": "another"}, False),
        ({"private": True}, {"served_by": "w"}, True),
    ],
)
def test_the_schedulers_quick_question_agrees_with_feeding(ledger, worker, job, is_fed):
    ledger.add_worker(**worker)
    ledger.add_job(tasks=2, **job)
    holds = ledger.store.database.holds

    before, sent, after = holds(dispatch.CAN_FEED), ledger.feed(), holds(dispatch.CAN_FEED)

    assert (before, len(sent), after) == (is_fed, is_fed, False)
