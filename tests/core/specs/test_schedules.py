from datetime import datetime
from itertools import islice
from zoneinfo import ZoneInfo

import pytest

from svmq.core.errors import UsageError
from svmq.core.specs.schedules import ScheduleSpec

BERLIN = ZoneInfo("Europe/Berlin")


def spec(**options):
    usual = {"cron": "30 2 * * *", "timezone": "Europe/Berlin", "input": "/in.csv", "output": "/out.csv"}
    return ScheduleSpec.from_options(name="nightly", model="credit", **usual | options)


def at(*parts):
    return datetime(*parts, tzinfo=BERLIN).timestamp()


@pytest.mark.parametrize(
    ("start", "expected"),
    [
        ((2026, 3, 28), ["28 02:30 +0100", "29 03:00 +0200", "30 02:30 +0200"]),
        ((2026, 10, 24), ["24 02:30 +0200", "25 02:30 +0200", "26 02:30 +0100"]),
    ],
    ids=["spring", "autumn"],
)
def test_a_nightly_slot_comes_once_through_a_clock_change_however_often_it_is_asked_for(start, expected):
    nightly = spec()

    asked_every_ten_minutes = {next(nightly.slots_after(at(*start) + 600 * step)) for step in range(6 * 49)}

    assert sorted(asked_every_ten_minutes) == list(islice(nightly.slots_after(at(*start)), 3))
    assert [f"{nightly.local(slot):%d %H:%M %z}" for slot in sorted(asked_every_ten_minutes)] == expected


def test_the_due_slots_end_with_the_latest_however_long_nothing_ran():
    assert spec().due_slots(at(2026, 5, 1, 2, 30), at(2026, 5, 3, 9)) == [
        at(2026, 5, day, 2, 30) for day in (1, 2, 3)
    ]
    assert spec().due_slots(at(2020, 5, 1, 2, 30), at(2026, 5, 3, 9))[-1] == at(2026, 5, 3, 2, 30)


def test_a_path_takes_the_slots_date_in_its_own_time_zone():
    path = spec().path("/in/{date:%Y/%m}/{date}_{date-1:%d}.csv", at(2026, 3, 1, 0, 30))

    assert path == "/in/2026/03/2026-03-01_28.csv"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cron": "nightly"}, "--cron takes five fields"),
        ({"cron": "0 0 31 2 *"}, "--cron takes five fields"),
        ({"cron": "* * * * * *"}, "--cron takes five fields"),
        ({"timezone": "Mars/Olympus"}, "not a time zone"),
        ({"timezone": "../../etc/passwd"}, "not a time zone"),
        ({"input": "/in/{day}.csv"}, "may hold only"),
        ({"output": "/in.csv"}, "would replace the input"),
        ({"webhook": "file:///etc/passwd"}, "must begin with http"),
    ],
)
def test_an_impossible_schedule_is_refused(options, message):
    with pytest.raises(UsageError, match=message):
        spec(**options)
