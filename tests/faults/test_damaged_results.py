"""Damaged results in jobs of several stages, where any task may read what an earlier stage stored."""

from types import SimpleNamespace

from svmq.store.ledger.attempts import Runner
from svmq.store.ledger.outcomes import Done, Redo
from svmq.store.ledger.tasks import finished_tasks
from svmq.worker.runner import run_task
from tests.support.data import loans, spiral
from tests.support.ledger import Ledger


def run_by_hand(ledger, until_step=None):
    """One task after another, in this process. A task that fails raises."""
    broker = SimpleNamespace(publish=lambda messages: None)
    while not any(task.step == until_step for task in ledger.tasks()):
        ledger.feed()
        if not (sent := [task for task in ledger.tasks() if task.state == "sent"]):
            return
        run_task(ledger.store, broker, sent[0].id, Runner("w", 1, "message"), 1)


def ledger_of(site):
    ledger = Ledger(site.store())
    ledger.add_worker(lease_seconds=600)
    return ledger


def damage(site, stored):
    (site.folder / "home" / "files" / stored["key"]).write_bytes(b"damaged")


def test_a_blend_is_the_same_after_the_tables_that_its_fits_read_were_damaged(site):
    def train(name):
        return site.client().train(
            spiral(600, curl=8), "label", name=name, id="id", positive="1", cv=2, detach=True
        )

    job, ledger = train("harmed"), ledger_of(site)
    run_by_hand(ledger, until_step="mix")
    tables = next(task for task in ledger.tasks() if task.args.get("fold") == 0)
    damage(site, tables.result["file"])
    undisturbed = train("undisturbed")

    run_by_hand(ledger)

    assert job.refresh().result["params"]["kernel"] == "blend"
    assert job.result["metrics"] == undisturbed.refresh().result["metrics"]
    assert [len(task["attempts"]) for task in job.tasks() if task["id"] == tables.id] == [2]


def test_a_back_tests_damaged_index_is_made_again_and_its_search_is_not_doubled(site):
    client = site.client()
    client.train(loans(), "outcome", name="credit", id="id", kernel="linear", cv=2, detach=True)
    run_by_hand(ledger := ledger_of(site))
    client.score("credit", loans(200, seed=1), detach=True)
    run_by_hand(ledger)
    job = client.backtest("credit", loans(200, seed=1), detach=True)
    run_by_hand(ledger, until_step="judge")
    damage(site, next(task for task in ledger.tasks() if task.step == "index").result["index"])

    run_by_hand(ledger)

    assert job.refresh().result["matched"] == 200
    assert [task.step for task in ledger.tasks() if task.job_id == job.id] == [
        "outcomes",
        "index",
        "search",
        "judge",
    ]


def test_two_tasks_that_meet_one_damaged_result_have_it_made_again_once(store):
    ledger = Ledger(store)
    job = ledger.add_job(tasks=3)
    for name in "abc":
        ledger.add_worker(name)
    damaged, first, second = (ledger.take(name) for name in "abc")
    ledger.conclude(damaged, Done({"file": "old"}))

    ledger.conclude(first, Redo(damaged.id, "damaged"))
    again = ledger.take("a")
    seen_by_the_second = ledger.do(finished_tasks, job, "work")
    ledger.conclude(second, Redo(damaged.id, "damaged"))

    assert [each.id for each in seen_by_the_second] == [damaged.id]
    assert ledger.conclude(again, Done({"file": "new"}))
    assert [task.state for task in ledger.tasks()] == ["succeeded", "ready", "waiting", "waiting"]
