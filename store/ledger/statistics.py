"""What the ledger can tell a monitor."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Self

from sqlalchemy import case, func, literal_column, select
from sqlalchemy.orm import Session

from svmq.core.states import AttemptOutcome, JobState, Lane, TaskState
from svmq.store.database import Now
from svmq.store.tables import Attempt, Job, Task

DURATION_BOUNDS = (0.1, 0.3, 1, 3, 10, 30, 60, 120)


@dataclass
class Tallies:
    """Sums over what ended in some span of time. Two spans' tallies add up."""

    # By step, and by how many of the bounds the duration exceeds.
    attempts: Counter[tuple[str, int]] = field(default_factory=Counter)
    milliseconds: Counter[str] = field(default_factory=Counter)
    failures: Counter[str] = field(default_factory=Counter)
    # By model, and "scored" or "rejected".
    rows: Counter[tuple[str, str]] = field(default_factory=Counter)

    def __add__(self, other: Self) -> Self:
        return type(self)(
            *(ours + theirs for ours, theirs in zip(vars(self).values(), vars(other).values(), strict=True))
        )


def tally(session: Session, start: float, stop: float) -> Tallies:
    tallies, seconds = Tallies(), Attempt.ended_at - Attempt.started_at
    bucket = case(
        *((seconds <= bound, place) for place, bound in enumerate(DURATION_BOUNDS)),
        else_=len(DURATION_BOUNDS),
    )
    attempts = (
        select(Task.step, Attempt.outcome, bucket.label("bucket"), func.count(), func.sum(seconds))
        .join_from(Attempt, Task)
        .where(Attempt.ended_at >= start, Attempt.ended_at < stop)
        .group_by(Task.step, Attempt.outcome, literal_column("bucket"))
    )
    for step, outcome, place, count, total in session.execute(attempts):
        tallies.attempts[step, place] += count
        tallies.milliseconds[step] += round(1000 * (total or 0))
        tallies.failures[step] += count if outcome == AttemptOutcome.FAILED else 0
    runs = select(Job.model, Job.result["scored"].as_integer(), Job.result["rejected"].as_integer()).where(
        Job.kind == "score",
        Job.state.in_((JobState.SUCCEEDED, JobState.HELD)),
        Job.finished_at >= start,
        Job.finished_at < stop,
    )
    for model, scored, rejected in session.execute(runs):
        tallies.rows.update({(model, "scored"): scored, (model, "rejected"): rejected})
    return tallies


def queues(session: Session) -> dict[str, tuple[int, float]]:
    """For each lane, the tasks that wait for a slot, and how long the oldest has."""
    waiting = (Task.state.in_((TaskState.READY, TaskState.SENT)), Task.not_before <= Now())
    rows = session.execute(
        select(Task.lane, func.count(), Now() - func.min(Task.not_before)).where(*waiting).group_by(Task.lane)
    )
    return {lane.value: (0, 0.0) for lane in Lane} | {lane: (count, age) for lane, count, age in rows}


def count_tasks_in(session: Session, state: TaskState) -> int:
    return session.scalars(select(func.count()).where(Task.state == state)).one()


def count_jobs_in(session: Session, state: JobState) -> int:
    return session.scalars(select(func.count()).where(Job.state == state)).one()


def scored_runs(session: Session, model: str, most: int) -> list[Job]:
    """A model's last few scoring jobs that have a result, newest first."""
    ended = (
        select(Job)
        .filter_by(model=model, kind="score", shadow=False)
        .where(Job.state.in_((JobState.SUCCEEDED, JobState.HELD)))
    )
    return list(session.scalars(ended.order_by(Job.created_at.desc()).limit(most)))
