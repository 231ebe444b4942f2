"""Taking turns with runs, so that any number of schedulers can advance them."""

from collections.abc import Collection

from sqlalchemy import select, tuple_, update
from sqlalchemy.orm import Session

from svmq.core.states import DELIVERED_RUN, JobState, RunState
from svmq.store.database import Now
from svmq.store.tables import Dataset, Job, Run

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
        run.token += 1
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
    changes = ours.values(token=Run.token + 1, not_before=Now() + rest_seconds, **values)
    return session.connection().scalar(changes.returning(Run.id)) is not None


def previous_input(session: Session, run: Run) -> Dataset | None:
    """The file of the last run before this one that was published."""
    earlier = (Run.schedule == run.schedule, Run.slot < run.slot, Run.state.in_(DELIVERED_RUN))
    query = select(Dataset).join(Job).join(Run, Run.job_id == Job.id).where(*earlier)
    return session.scalar(query.order_by(Run.slot.desc()).limit(1))
