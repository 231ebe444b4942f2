"""Delivering bytes as if they were the parts of a job's scores."""

from functools import partial
from types import SimpleNamespace

from svmq.store.exchange.place import ScoresPart
from svmq.store.exchange.places import destination_at


def deliver_parts(address, contents, day, last_check=lambda: None):
    """Deliver the run of this day. Reading a part raises its content, unless that is bytes."""
    parts = [ScoresPart(row, 1, partial(_read, content)) for row, content in enumerate(contents, 1)]
    when = f"2026-03-0{day}T02:00:00+00:00"
    manifest = {"job": f"day{day}", "as_of": when, "submitted_at": when}
    destination_at(address).deliver(SimpleNamespace(parts=lambda: parts), manifest, last_check)


def part_names(count, day):
    return [f"part-{number:05}-svmq-day{day}.parquet" for number in range(count)]


def _read(content):
    if not isinstance(content, bytes):
        raise content
    return content
