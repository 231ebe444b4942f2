"""A running task's share of its worker's cores."""

from types import SimpleNamespace

from svmq.store.ledger.outcomes import Done
from svmq.worker import runner
from tests.support.ledger import Ledger
from tests.support.waiting import wait_for


def test_a_running_task_gains_cores_when_its_neighbour_ends_and_yields_them_to_new_tasks(store, monkeypatch):
    ledger = Ledger(store)
    ledger.add_worker("wide", concurrency=4)
    ledger.add_job(tasks=2)
    first, second = ledger.feed("wide")
    neighbour, seen = ledger.claim(second.task_id, "wide"), []

    def work(context):
        seen.append(context.threads)
        ledger.conclude(neighbour, Done({}))
        wait_for(lambda: context.threads == 4, "the neighbour's cores")
        ledger.add_job(tasks=5)
        ledger.feed("wide")
        wait_for(lambda: context.threads == 1, "the cores to be given up")
        return Done({})

    monkeypatch.setattr(runner, "_attempt", work)
    broker = SimpleNamespace(publish=lambda messages: None)

    assert (
        runner.run_task(store, broker, first.task_id, runner.attempts.Runner("wide", 1, "m"), 4)
        == "succeeded"
    )
    assert seen == [2]
