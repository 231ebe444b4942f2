"""Checking a marker: a file or table that signals a complete input, but may be left from an earlier load."""

from enum import Enum, auto
from zoneinfo import ZoneInfo

from svmq.store.exchange.place import Mark, Origin
from svmq.store.exchange.places import origin_at
from svmq.store.ledger import deliveries
from svmq.store.schedules.history import marker_seen_before
from svmq.worker.schedules.turn import Turn

_DAY_SECONDS = 86_400


class MarkerState(Enum):
    ABSENT = auto()
    STALE = auto()  # Left over from an earlier load, so the run waits for a new marker.
    UNPROVEN = auto()  # Possibly older than the input, so the input must first stop changing.
    FRESH = auto()


def look_at_marker(turn: Turn, address: str, origin: Origin) -> tuple[MarkerState, str]:
    """Return a marker's state and its content, which the run stores to compare at the next poll."""
    mark = origin_at(address).as_marker(ZoneInfo(turn.spec.timezone))
    if mark is None:
        return MarkerState.ABSENT, ""
    if mark.changed_at is not None and (input_changed_at := origin.changed_at()) is not None:
        fresh = mark.changed_at >= input_changed_at
    else:
        fresh = _is_new(turn, mark)
    if fresh:
        return MarkerState.FRESH, mark.content
    return (MarkerState.STALE if _is_stale(turn, mark) else MarkerState.UNPROVEN), mark.content


def _is_new(turn: Turn, mark: Mark) -> bool:
    """Say whether a marker has changed since the last poll. Used when modification times are unavailable."""
    run = turn.run
    if run.marker_seen is not None:
        return mark.content != run.marker_seen
    with turn.store.database.read() as session:
        before = marker_seen_before(session, run.schedule, run.slot)
    return mark.content != before and (mark.dated or mark.changed_at or 0) >= turn.spec.day_of(run.slot)[0]


def _is_stale(turn: Turn, mark: Mark) -> bool:
    """Say whether a marker is left over from an earlier load.

    An old date alone proves little, as a load is often dated by the business day before.
    """
    run, midnight = turn.run, turn.spec.day_of(turn.run.slot)[0]
    if mark.dated is None or mark.dated >= midnight:
        return False
    with turn.store.database.read() as session:
        if deliveries.of_slots(session, [run]):  # This is a rerun, and the marker was accepted before.
            return False
        before = marker_seen_before(session, run.schedule, midnight)
    if before is not None:
        return mark.content == before
    # With no earlier look to compare with, a marker from the evening before may be this slot's, but an older
    # one is not. Where slots are days apart, the marker belongs to whichever of them it is nearer.
    between_slots = run.slot - (turn.spec.slot_before(run.slot) or run.slot)
    return mark.dated <= run.slot - max(_DAY_SECONDS, between_slots) / 2
