from svmq.api.online.breaker import Breaker


def run(breaker, seconds, fails):
    """One request a second, of those that the breaker allows. Gives the seconds at which it did."""
    allowed = []
    for now in seconds:
        if breaker.allows(now):
            allowed.append(now)
            breaker.record(not fails(now), now)
    return allowed


def test_it_opens_only_after_five_minutes_under_95_percent():
    breaker = Breaker(300)

    run(breaker, range(300), lambda now: now % 10 == 0)
    assert not breaker.is_open
    run(breaker, range(300, 301), lambda now: now % 10 == 0)
    assert breaker.is_open


def test_rare_failures_a_short_burst_and_two_far_apart_never_open_it():
    for seconds, fails in (
        (range(3000), lambda now: now % 25 == 24),
        (range(3000), lambda now: 100 < now < 200 or 1000 < now < 1100),
        ((0, 4000), lambda _: True),
    ):
        assert run(Breaker(300), seconds, fails) == list(seconds)


def test_an_open_breaker_probes_now_and_then_and_closes_when_the_version_is_well():
    breaker = Breaker(300)

    allowed = run(breaker, range(430), lambda now: now < 400)

    assert allowed[300:] == [300, 330, 360, 390, *range(420, 430)]
    assert not breaker.is_open
