"""Rechecking an input after a run has copied it, to detect later changes."""

import time

from svmq.core.errors import SvmqError
from svmq.store.access.allowed import require_allowed_place
from svmq.store.db.tables import Dataset, Run, Schedule
from svmq.store.schedules.inputs import put_off_look, record_look
from svmq.store.schedules.timetable import origin_of, spec_of
from svmq.store.store import Store
from svmq.worker.schedules.turn import REST_AFTER_OUTAGE_SECONDS


def look_again(store: Store, run: Run, schedule: Schedule, taken: Dataset) -> None:
    """Compare an input with the run's copy. Touching, moving or emptying it does not count as a change."""
    spec, began = spec_of(schedule, run), time.monotonic()
    try:
        if schedule.confined:
            require_allowed_place(store.settings, run.input)
        origin = origin_of(spec, run.input, run.slot)
        seen, least_pause = origin.fingerprint(), 0
        changed = seen not in (None, run.seen) and origin.sha256() != taken.sha256
    except SvmqError:  # The next look tries again.
        seen, least_pause, changed = None, REST_AFTER_OUTAGE_SECONDS, False
    with store.database.write() as session:
        put_off_look(session, run, max(spec.pause_after_look(time.monotonic() - began), least_pause))
        if seen is not None and seen != run.seen:
            record_look(session, spec, run, seen, changed)
