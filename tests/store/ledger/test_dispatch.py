from svmq.store.ledger import dispatch, workers
from svmq.store.ledger.outcomes import Done, Failed, Paused
from svmq.store.storage.files import StoredFile


def titles(messages):
    return [message.title for message in messages]


def test_only_as_many_tasks_are_sent_as_there_are_free_slots(ledger):
    ledger.add_worker("wide", concurrency=3)
    ledger.add_job(tasks=10)

    assert ledger.do(dispatch.workers_to_feed) == ["wide", "w"]
    assert (len(ledger.feed("wide")), len(ledger.feed("wide"))) == (3, 0)


def test_scoring_takes_the_next_free_slot_ahead_of_an_earlier_search(ledger):
    ledger.add_job(tasks=50, kind="search")
    running = ledger.take()
    ledger.add_job(kind="score")

    ledger.conclude(running, Done({}))

    assert titles(ledger.feed()) == ["score 0"]


def test_a_long_fit_continues_behind_the_fresh_tasks(ledger):
    ledger.add_job(tasks=2, kind="search")

    ledger.conclude(ledger.take(), Paused(StoredFile(key="k", sha256="s")))

    assert titles(ledger.feed()) == ["search 1"]


def test_a_task_in_back_off_is_not_sent(ledger):
    ledger.store = type(ledger.store).open(ledger.store.settings.model_copy(update={"retry_seconds": 600}))
    ledger.add_job()

    ledger.conclude(ledger.take(), Failed("boom"))

    assert ledger.feed() == []
    ledger.store.close()


def test_a_worker_takes_only_its_own_lane_and_a_private_one_only_its_own_jobs(ledger):
    ledger.add_worker("trainer", concurrency=5, lane="training")
    ledger.add_worker("private", concurrency=5, private=True)
    ledger.add_job(kind="score")
    ledger.add_job(kind="evaluate", served_by="private")
    ledger.add_job(kind="train")

    assert (titles(ledger.feed("private")), titles(ledger.feed("trainer"))) == (["evaluate 0"], ["train 0"])


def test_a_lost_message_is_sent_again_at_no_cost(ledger):
    ledger.add_job()
    sent = ledger.feed()
    assert ledger.do(dispatch.resend_unclaimed) == []

    ledger.skip_waiting()

    assert (ledger.do(dispatch.resend_unclaimed), ledger.attempts()) == (sent, [])


def test_a_silent_workers_unclaimed_tasks_go_to_another(ledger):
    ledger.add_job()
    (message,) = ledger.feed()
    ledger.add_worker("w", lease_seconds=-1)
    ledger.add_worker("other")

    assert ledger.do(workers.forget_silent) == ["w"]

    assert titles(ledger.feed("other")) == ["score 0"]
    assert ledger.claim(message.task_id, "w") is None


def test_a_few_tasks_are_dealt_evenly_to_the_workers(ledger):
    for name in "ab":
        ledger.add_worker(name, concurrency=8)
    ledger.add_job(tasks=7)

    dealt = dispatch.feed_workers(ledger.store.database)

    assert sorted(message.worker for message in dealt) == [*"aaabbbw"]


def test_a_workers_cores_are_divided_among_its_tasks_and_pass_to_those_that_remain(ledger):
    ledger.add_worker("wide", concurrency=16)
    ledger.add_job(tasks=7)
    tasks, shares = [ledger.claim(message.task_id, "wide") for message in ledger.feed("wide")], []

    while tasks:
        shares.append([ledger.do(dispatch.share_of_cores, task, 16) for task in tasks])
        ledger.conclude(tasks.pop(), Done({}))

    assert shares[0] == [3, 3, 2, 2, 2, 2, 2]
    assert [sum(each) for each in shares] == [16] * 7
