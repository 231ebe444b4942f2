"""Taking turns with runs, so that any number of schedulers can advance them."""

from collections.abc import Collection

from sqlalchemy import select, tuple_, update
from sqlalchemy.orm import Session

from svmq.core.specs.schedules import REMEMBERED_SLOTS
from svmq.core.specs.states import JobState, RunState
from svmq.store.db.database import Now
from svmq.store.db.tables import Dataset, Job, Run

# A run that is held or has failed is still watched, because its job can be released or replayed.
_HAS_NEWS = (
    Run.state.in_((RunState.WAITING, RunState.RUNNING))
    | ((Run.state == RunState.HELD) & (Job.state != JobState.HELD))
    | ((Run.state == RunState.FAILED) & (Job.state != JobState.FAILED))
)


def claim_due(session: Session, most: int, lease_seconds: float) -> list[Run]:
    due = select(Run).outerjoin(Job, Job.id == Run.job_id).where(_HAS_NEWS, Run.not_before <= Now())
    runs = session.scalars(
        due.order_by(Run.not_before).limit(most).with_for_update(of=Run, key_share=True, skip_locked=True)
    ).all()
    for run in runs:
        run.token, run.claimed = run.token + 1, True
    session.flush()
    renew(session, runs, lease_seconds)
    return list(runs)


def renew(session: Session, runs: Collection[Run], lease_seconds: float) -> None:
    if runs:
        ours = tuple_(Run.id, Run.token).in_([(run.id, run.token) for run in runs])
        session.connection().execute(update(Run).where(ours).values(not_before=Now() + lease_seconds))


def hand_back(session: Session, run: Run, rest_seconds: float, **values: object) -> bool:
    """End a turn with these changes. False, and nothing changes, if the run is no longer this turn's."""
    ours = update(Run).where(Run.id == run.id, Run.token == run.token)
    changes = ours.values(token=Run.token + 1, claimed=False, not_before=Now() + rest_seconds, **values)
    return session.connection().scalar(changes.returning(Run.id)) is not None


def rival_slots(session: Session, run: Run) -> list[float]:
    """Of the other runs that may be writing this run's output just now. Of two such, one sees the other."""
    busy = (Run.claimed, Run.not_before > Now(), Run.output == run.output, Run.id != run.id)
    delivering = (
        select(Run.slot).join(Job, Job.id == Run.job_id).where(*busy, Job.state == JobState.SUCCEEDED)
    )
    return list(session.scalars(delivering))


def submitter(schedule: str) -> str:
    """No key's name can hold a colon."""
    return f"schedule:{schedule}"


def previous_input(session: Session, run: Run) -> Dataset | None:
    """The file of the last slot before this one that passed. Jobs outlive a schedule that is set up anew."""
    passed = select(Job).filter_by(
        submitted_by=submitter(run.schedule), state=JobState.SUCCEEDED, shadow=False
    )
    recent = session.scalars(passed.order_by(Job.created_at.desc()).limit(REMEMBERED_SLOTS))
    earlier = [job for job in recent if job.plan["as_of"] < run.slot]
    last = max(earlier, key=lambda job: job.plan["as_of"], default=None)
    return session.get_one(Dataset, last.dataset_id) if last else None
