"""A *turn* is one scheduler's lease on one run. Ending it saves the run's state and next poll time."""

import time
from dataclasses import dataclass, field

import structlog

from svmq.core.specs.schedules import ScheduleSpec
from svmq.core.specs.states import RunState
from svmq.store.db import leases
from svmq.store.db.database import Session
from svmq.store.db.tables import Run
from svmq.store.schedules.alerts import raise_alert
from svmq.store.schedules.timetable import require_allowed
from svmq.store.store import Store

REST_SECONDS = 0.5
# Wait at least this long before retrying an input that failed or timed out, however short `settle_seconds`
# is.
REST_AFTER_OUTAGE_SECONDS = 5
REST_AFTER_BUG_SECONDS = 300

log = structlog.get_logger()


@dataclass(frozen=True)
class Turn:
    """A scheduler's claim on one run. `now` is the database's time when the turn began."""

    store: Store
    spec: ScheduleSpec
    confined: bool
    run: Run
    now: float
    _began: float = field(default_factory=time.monotonic)

    @property
    def seconds_taken(self) -> float:
        return time.monotonic() - self._began

    @property
    def retry_command(self) -> str:
        return self.run.again_command

    def require_allowed(self) -> None:
        if self.confined:
            require_allowed(self.store.settings, self.spec, self.run.slot)

    def end(self, rest_seconds: float = REST_SECONDS, **changes: object) -> None:
        with self.store.database.write() as session:
            self.end_in(session, rest_seconds, **changes)

    def end_with_alert(
        self, event: RunState, cause: str, command: str, rest_seconds: float = REST_SECONDS, **changes: object
    ) -> None:
        with self.store.database.write() as session:
            if self.end_in(session, rest_seconds, **{"state": event, "error": cause} | changes):
                raise_alert(session, self.spec, self.run, event, cause, command)

    def end_in(self, session: Session, rest_seconds: float = REST_SECONDS, **changes: object) -> bool:
        ours = leases.hand_back(session, self.run, rest_seconds, **changes)
        if ours:
            log_change(self.run, changes.get("state", self.run.state), changes.get("error"))
        return ours


def log_change(run: Run, state: object, error: object) -> None:
    if state != run.state:
        log.info("run_changed", schedule=run.schedule, run=run.id, state=state, error=error)


def describe_bug(error: Exception) -> str:
    """Word an unexpected error for an alert, leaving out its message, which may quote a customer's value."""
    return f"svmq has a bug ({type(error).__name__}): the scheduler's log says where."
