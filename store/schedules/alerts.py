"""The transactional outbox of alerts: each is saved with the event that caused it, then sent with retries."""

from collections.abc import Collection

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from svmq.core.specs.schedules import ScheduleSpec
from svmq.core.specs.states import RunState
from svmq.store.db import leases
from svmq.store.db.database import Now, now, upsert
from svmq.store.db.tables import Alert, Run, Schedule
from svmq.store.ledger.attempts import backoff_seconds

GIVE_UP_SECONDS = 86_400
INPUT_CHANGED = "changed"

_HEADLINES: dict[str, str] = {
    RunState.FAILED: "failed",
    RunState.HELD: "is held",
    RunState.MISSED: "never started",
    INPUT_CHANGED: "took an input that has since changed",
}


def raise_alert(session: Session, spec: ScheduleSpec, run: Run, event: str, cause: str, command: str) -> None:
    """Queue an alert, once for each run, event and command. No argument may hold a customer's value."""
    slot = spec.local(run.slot)
    body = {
        "event": event,
        "schedule": spec.name,
        "run": run.id,
        "slot": slot.isoformat(),
        "job": run.job_id,
        "cause": cause,
        "command": command,
        "text": f"svmq: {spec.name} of {slot:%Y-%m-%d %H:%M} {_HEADLINES[event]}. {cause} Next: {command}",
    }
    alert = {
        "run_id": run.id,
        "event": event,
        "command": command,
        "body": body,
        "send_at": Now() if spec.webhook else None,
    }
    session.execute(upsert(session, Alert).values(alert).on_conflict_do_nothing())


def alerts_of(session: Session, run_ids: Collection[int]) -> list[Alert]:
    return list(session.scalars(select(Alert).where(Alert.run_id.in_(run_ids)).order_by(Alert.created_at)))


def claim_due(session: Session, most: int, lease_seconds: float) -> list[tuple[Alert, Schedule]]:
    with_schedule = select(Alert, Schedule).select_from(Alert).join(Run).join(Schedule)
    rows = leases.lock_due(session, with_schedule, Alert.send_at, most)
    for alert, _ in rows:
        alert.tries, alert.send_at = alert.tries + 1, now(session) + lease_seconds
    return [(alert, schedule) for alert, schedule in rows]


def record_sending(session: Session, alert: Alert, delivered: bool, retry_seconds: float) -> None:
    moment = now(session)
    again = moment + backoff_seconds(retry_seconds, alert.tries - 1)
    settled = delivered or moment > alert.created_at + GIVE_UP_SECONDS
    pending = update(Alert).where(Alert.id == alert.id, Alert.delivered_at.is_(None))
    session.execute(
        pending.values(send_at=None if settled else again, delivered_at=moment if delivered else None)
    )


def give_up_sending(session: Session, alert: Alert) -> None:
    session.execute(update(Alert).filter_by(id=alert.id).values(send_at=None))
