"""What needs a person."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from svmq.api.dashboard.drift import movements
from svmq.api.report.wording import counted
from svmq.api.views.schedules import ScheduleView
from svmq.core.specs.results import ScoringResult
from svmq.core.specs.states import JobState, RunState, TaskState
from svmq.store.db.database import Session
from svmq.store.ledger import dead_letters, deliveries, listings, published, statistics
from svmq.store.registry.catalogue import model_names
from svmq.store.schedules import inputs

SHOWN_HELD_RUNS = 5
NAMED = 3
UNPUBLISHED = (RunState.FAILED, RunState.MISSED, RunState.SUPERSEDED)


class Concern(NamedTuple):
    tone: Literal["doubt", "bad"]
    headline: str
    detail: str
    action: str
    path: str


def list_concerns(session: Session, schedules: Sequence[ScheduleView]) -> list[Concern]:
    return [
        *_of_schedules(schedules),
        *_unwritten_scores(session, schedules),
        *_changed_inputs(session),
        *_dead_letters(session),
        *_held_runs(session),
        *_drift(session),
    ]


def _of_schedules(schedules: Sequence[ScheduleView]) -> Iterator[Concern]:
    if any(not schedule.paused and not schedule.scheduler_running for schedule in schedules):
        detail = "No scheduled run will start. Start one with `svmq scheduler`, or everything with `svmq up`."
        yield Concern("bad", "No scheduler is running", detail, "See the schedules", "/schedules")
    for schedule in schedules:
        if (run := schedule.last_run) and run.state in UNPUBLISHED:
            headline = f"The last run of {schedule.name} did not publish"
            yield Concern("bad", headline, run.error or "", "See its runs", f"/schedules/{schedule.name}")


def _unwritten_scores(session: Session, schedules: Sequence[ScheduleView]) -> Iterator[Concern]:
    listed_already = {schedule.last_run.job_id for schedule in schedules if schedule.last_run}
    for delivery in deliveries.failing(session):
        if delivery.job_id not in listed_already:
            headline = f"A run of {delivery.schedule} has not reached its output"
            yield Concern("bad", headline, str(delivery.error), "See its job", f"/jobs/{delivery.job_id}")


def _changed_inputs(session: Session) -> Iterator[Concern]:
    for run in inputs.recently_changed(session):
        headline = f"An input of {run.schedule} changed after it was taken"
        detail = f"Run {run.id} may have scored only a part of {run.input}."
        yield Concern("bad", headline, detail, "Run it again", f"/schedules/{run.schedule}#run-{run.id}")


def _dead_letters(session: Session) -> Iterator[Concern]:
    if dead := statistics.count_tasks_in(session, TaskState.DEAD):
        jobs = dead_letters.count_jobs_waiting(session)
        detail = f"{counted(jobs, 'job')} cannot finish without a replay."
        yield Concern("bad", counted(dead, "dead letter"), detail, "See the errors", "/dead-letters")


def _held_runs(session: Session) -> Iterator[Concern]:
    for job in listings.list_jobs(session, SHOWN_HELD_RUNS, state=JobState.HELD).rows:
        holds = " ".join(ScoringResult.model_validate(job.result).holds) if job.result else ""
        yield Concern("doubt", f"A run of {job.model} is held", holds, "Review the run", f"/jobs/{job.id}")
    if (more := statistics.count_jobs_in(session, JobState.HELD) - SHOWN_HELD_RUNS) > 0:
        headline = counted(more, "older held run")
        yield Concern("doubt", headline, "They have published nothing.", "See them all", "/jobs?state=held")


def _drift(session: Session) -> Iterator[Concern]:
    for model in model_names(session):
        for job in published.watched_runs(session, model, 1):
            flagged = [f"{m.name} (PSI {m.drift.psi:.2f})" for m in movements(job) if m.drift.flagged]
            # A held run is listed already.
            if flagged and job.state == JobState.SUCCEEDED:
                more = f" and {len(flagged) - NAMED} more" if flagged[NAMED:] else ""
                detail = f"Its last run differs from the training data in {', '.join(flagged[:NAMED])}{more}."
                yield Concern("doubt", f"Drift in {model}", detail, "See the drift", f"/models/{model}#drift")
