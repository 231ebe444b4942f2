from concurrent.futures import ThreadPoolExecutor

import pytest

from svmq.core.errors import ConflictError
from svmq.core.specs.results import JobResult
from svmq.store.ledger import attempts, dead_letters, jobs, workers
from svmq.store.ledger.outcomes import Done, Failed, HandedBack, JobDone, Paused
from svmq.store.storage.files import StoredFile


def fail_until_dead(ledger):
    while ledger.tasks()[0].state != "dead":
        ledger.skip_waiting()
        ledger.conclude(ledger.take(), Failed("boom"))


def test_the_closing_task_runs_after_all_the_others_and_ends_the_job(ledger):
    job, data = ledger.add_job(tasks=2), {"name": "d", "sha256": "0", "rows": 2}
    result = JobResult(model="m", version=1, positive=None, data=data, rows=2, rejected=0, notes=[])

    for expected in ("work", "work", "close"):
        task = ledger.take()
        assert task.step == expected
        ledger.conclude(task, Done({}) if expected == "work" else JobDone(result))

    assert (ledger.job(job).state, ledger.job(job).result) == ("succeeded", result.as_json())


def test_of_many_claims_on_one_task_one_wins(ledger):
    ledger.add_job()
    (message,) = ledger.feed()

    with ThreadPoolExecutor(4) as pool:
        claims = list(pool.map(lambda pid: ledger.claim(message.task_id, pid=pid), range(8)))

    assert (sum(claim is not None for claim in claims), len(ledger.attempts())) == (1, 1)


def test_a_claim_whose_answer_was_lost_can_be_repeated(ledger):
    ledger.add_job()
    task = ledger.take()

    assert (ledger.claim(task.id).token, len(ledger.attempts())) == (task.token, 1)


def test_tasks_that_finish_at_once_wake_the_closing_task_exactly_once(ledger):
    ledger.add_worker("wide", concurrency=8)
    ledger.add_job(tasks=8)
    running = [ledger.claim(message.task_id, "wide") for message in ledger.feed("wide")]

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(lambda task: ledger.conclude(task, Done({})), running))

    assert [task.state for task in ledger.tasks()] == ["succeeded"] * 8 + ["ready"]


def test_a_rescued_attempt_can_neither_renew_nor_write(ledger):
    ledger.add_job()
    frozen = ledger.take(lease_seconds=-1)
    assert len(workers.rescue_expired(ledger.store.database, ledger.store.settings)) == 1
    ledger.skip_waiting()
    second = ledger.take(pid=2)

    assert not ledger.do(attempts.renew, frozen, 60, None)
    assert not ledger.conclude(frozen, Done({"by": "frozen"}))
    assert not ledger.conclude(frozen, Failed("late"))
    assert ledger.conclude(second, Done({"by": "second"}))
    assert ledger.tasks()[0].result == {"by": "second"}


def test_a_failure_waits_longer_each_time_and_the_fourth_is_a_dead_letter(ledger):
    job = ledger.add_job()
    waits = []
    for _ in range(4):
        ledger.skip_waiting()
        ledger.conclude(ledger.take(), Failed("boom"))
        waits.append(ledger.tasks()[0].not_before - ledger.attempts()[-1].ended_at)

    assert waits[:3] == pytest.approx([0.05, 0.15, 0.45], abs=1e-3)
    assert (ledger.tasks()[0].state, ledger.job(job).state) == ("dead", "failed")


def test_an_incurable_failure_is_a_dead_letter_at_once_while_other_tasks_go_on(ledger):
    job = ledger.add_job(tasks=2)

    ledger.conclude(ledger.take(), Failed("no cure", permanent=True))
    assert ledger.job(job).finished_at is None
    ledger.conclude(ledger.take(), Done({}))

    assert [task.state for task in ledger.tasks()] == ["dead", "succeeded", "waiting"]
    assert ledger.job(job).state == "failed"


@pytest.mark.parametrize("outcome", [Paused(StoredFile(key="k", sha256="s")), HandedBack("stopped")])
def test_continuing_and_handing_back_use_no_retries(ledger, outcome):
    ledger.add_job()

    for _ in range(6):
        ledger.conclude(ledger.take(), outcome)

    assert (ledger.tasks()[0].state, ledger.tasks()[0].failures) == ("ready", 0)


def test_a_replay_has_a_new_budget_and_never_reuses_a_token(ledger):
    job = ledger.add_job()
    fail_until_dead(ledger)

    ledger.do(dead_letters.replay, job)
    assert ledger.job(job).state == "queued"
    fail_until_dead(ledger)

    assert [attempt.token for attempt in ledger.attempts()] == [1, 2, 3, 4, 5, 6, 7, 8]


def test_a_job_with_a_discarded_task_cannot_be_replayed(ledger):
    job = ledger.add_job()
    fail_until_dead(ledger)

    ledger.do(dead_letters.discard, job)

    with pytest.raises(ConflictError, match="submit it again"):
        ledger.do(dead_letters.replay, job)


def test_cancelling_takes_the_lease_from_a_running_task(ledger):
    job = ledger.add_job(tasks=2)
    task = ledger.take()

    ledger.do(jobs.cancel_job, job, "me")

    assert not ledger.do(attempts.renew, task, 60, None)
    assert not ledger.conclude(task, Done({}))
    assert ({task.state for task in ledger.tasks()}, ledger.feed()) == ({"cancelled"}, [])
