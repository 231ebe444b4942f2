"""One look at an input that a run has taken."""

from contextlib import suppress

from svmq.core.errors import SvmqError
from svmq.core.specs.schedules import ScheduleSpec
from svmq.store.access.allowed import require_allowed_place
from svmq.store.db.tables import Dataset, Run, Schedule
from svmq.store.exchange.places import origin_at
from svmq.store.schedules.inputs import record_look
from svmq.store.store import Store


def look_again(store: Store, run: Run, schedule: Schedule, taken: Dataset) -> None:
    """A file that was only touched, or was moved away, has not changed."""
    with suppress(SvmqError):  # The next look tries again.
        if schedule.confined:
            require_allowed_place(store.settings, run.input)
        origin = origin_at(run.input)
        if origin.is_known_whole() or (seen := origin.fingerprint()) is None or seen == run.seen:
            return
        changed = origin.sha256() != taken.sha256
        with store.database.write() as session:
            record_look(session, ScheduleSpec.model_validate(schedule.spec), run, seen, changed)
