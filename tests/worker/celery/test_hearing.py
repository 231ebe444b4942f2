from svmq.worker.celery.hearing import Hearing


def deaf_worker():
    hearing = Hearing(lease_seconds=15, task_timeout=120)
    for now in (0, 16):
        hearing.observe(0, task_waiting=True, now=now)
    return hearing


def test_a_worker_that_is_idle_or_keeps_taking_messages_is_not_deaf():
    idle, busy = Hearing(15, 120), Hearing(15, 120)

    for now in range(0, 100, 10):
        idle.observe(0, task_waiting=False, now=now)
        busy.observe(now, task_waiting=True, now=now)

    assert (idle.deaf, busy.deaf) == (False, False)


def test_a_worker_stays_deaf_until_it_takes_a_message():
    hearing = deaf_worker()

    hearing.observe(0, task_waiting=False, now=17)
    assert hearing.deaf
    hearing.observe(1, task_waiting=False, now=18)
    assert not hearing.deaf


def test_a_deaf_worker_gives_up_only_when_the_broker_has_long_been_working():
    hearing = deaf_worker()
    tests = [(True, 20), (False, 100), (False, 900), (True, 901), (True, 1030), (True, 1040)]

    assert [hearing.should_give_up(sent, now) for sent, now in tests] == [False] * 5 + [True]
