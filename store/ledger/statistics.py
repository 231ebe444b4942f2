"""The ledger's counts and durations, for the Prometheus metrics."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Self

from sqlalchemy import and_, case, exists, func, literal_column, select
from sqlalchemy.orm import Session, aliased

from svmq.core.specs.results import ScoringResult
from svmq.core.specs.states import AttemptOutcome, JobState, Lane, TaskState
from svmq.store.db.database import Now
from svmq.store.db.tables import Attempt, Job, Task
from svmq.store.ledger.published import DECIDING

DURATION_BOUNDS = (0.1, 0.3, 1, 3, 10, 30, 60, 120)
LAST_SCORING_STEP = "total"


@dataclass
class Tallies:
    """Totals for the attempts that ended in one time interval. Add two tallies to combine their intervals."""

    # The key is the step, and the number of DURATION_BOUNDS that the attempt's duration exceeds.
    attempts: Counter[tuple[str, int]] = field(default_factory=Counter)
    milliseconds: Counter[str] = field(default_factory=Counter)
    failures: Counter[str] = field(default_factory=Counter)
    retries: Counter[str] = field(default_factory=Counter)
    # The key is the model, and "scored" or "rejected".
    rows: Counter[tuple[str, str]] = field(default_factory=Counter)

    def __add__(self, other: Self) -> Self:
        return type(self)(
            *(ours + theirs for ours, theirs in zip(vars(self).values(), vars(other).values(), strict=True))
        )


def tally(session: Session, start: float, stop: float) -> Tallies:
    """Sum up the attempts that ended between `start` and `stop`.

    An attempt never changes once it has ended, so no total can fall, which Prometheus would take for a reset.
    """
    tallies, seconds, before = Tallies(), Attempt.ended_at - Attempt.started_at, aliased(Attempt)
    in_span = (Attempt.ended_at >= start, Attempt.ended_at < stop)
    bucket = case(
        *((seconds <= bound, place) for place, bound in enumerate(DURATION_BOUNDS)),
        else_=len(DURATION_BOUNDS),
    )
    # Each duration is rounded first, so that the sum does not depend on where spans are cut.
    milliseconds = func.sum(func.round(1000 * seconds))
    follows_failure = and_(
        Attempt.token > 1,
        exists().where(
            before.task_id == Attempt.task_id,
            before.token == Attempt.token - 1,
            before.outcome == AttemptOutcome.FAILED,
        ),
    )
    retries = func.count().filter(follows_failure)
    attempts = (
        select(Task.step, Attempt.outcome, bucket.label("bucket"), func.count(), milliseconds, retries)
        .join_from(Attempt, Task)
        .where(*in_span)
        .group_by(Task.step, Attempt.outcome, literal_column("bucket"))
    )
    for step, outcome, place, count, total, retried in session.execute(attempts):
        tallies.attempts[step, place] += count
        tallies.milliseconds[step] += int(total)
        tallies.failures[step] += count if outcome == AttemptOutcome.FAILED else 0
        tallies.retries[step] += retried
    runs = (
        select(Job.model, Job.result)
        .join_from(Attempt, Task)
        .join(Job)
        .where(*in_span, Attempt.outcome == AttemptOutcome.SUCCEEDED, Task.step == LAST_SCORING_STEP)
        .where(DECIDING)
    )
    for model, result in session.execute(runs):
        if result is not None:
            counted = ScoringResult.model_validate(result)
            tallies.rows.update({(model, "scored"): counted.scored, (model, "rejected"): counted.rejected})
    return tallies


def queues(session: Session) -> dict[str, tuple[int, float]]:
    """Count each lane's tasks that wait for a free process, and the seconds that the oldest has waited."""
    waiting = (Task.state.in_((TaskState.READY, TaskState.SENT)), Task.not_before <= Now())
    rows = session.execute(
        select(Task.lane, func.count(), Now() - func.min(Task.not_before)).where(*waiting).group_by(Task.lane)
    )
    return {lane.value: (0, 0.0) for lane in Lane} | {lane: (count, age) for lane, count, age in rows}


def count_tasks_in(session: Session, state: TaskState) -> int:
    return session.scalars(select(func.count()).where(Task.state == state)).one()


def count_jobs_in(session: Session, *states: JobState) -> int:
    return session.scalars(select(func.count()).where(Job.state.in_(states))).one()
