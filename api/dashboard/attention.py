"""The problems listed on the home page. Each stays until it is fixed or, if it cannot be, acknowledged."""

import hashlib
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import PurePosixPath
from typing import Literal, NamedTuple

from svmq.api.dashboard.drift import movements
from svmq.api.online.breaker import LEAST_SUCCESS_RATE
from svmq.api.report.wording import counted
from svmq.core.specs.results import ScoringResult
from svmq.core.specs.segments import Watched
from svmq.core.specs.states import JobState, Lane, RunState, TaskState
from svmq.store.db.database import Session
from svmq.store.db.tables import Run
from svmq.store.ledger import dead_letters, deliveries, heartbeats, listings, published, statistics
from svmq.store.ledger.acknowledgements import acknowledged
from svmq.store.ledger.jobs import run_of
from svmq.store.ledger.workers import live_workers, unlike_workers
from svmq.store.registry.catalogue import aliases_of, model_names
from svmq.store.registry.succession import CHAMPION
from svmq.store.registry.traffic import failing_hours
from svmq.store.schedules import history, inputs, timetable
from svmq.store.store import Store
from svmq.wire.releases import RELEASE, UNNAMED_RELEASES

SHOWN_RUNS = 5
NAMED = 3
_OUTCOMES = {
    RunState.PUBLISHED: "could not be run again",
    RunState.CANCELLED: "was cancelled, and did not publish",
}


class Concern(NamedTuple):
    """Something that needs a person's attention, with a link (`action` and `path`) to where it is dealt with.

    A concern with `subjects` can be acknowledged. Each subject names one occurrence, so a problem that
    happens again is listed again.
    """

    tone: Literal["doubt", "bad"]
    headline: str
    detail: str
    action: str
    path: str
    subjects: Sequence[str] = ()

    @property
    def key(self) -> str:
        """Hash the subjects. The form sends this back, so a user acknowledges only what the page showed."""
        return hashlib.sha256("\n".join(self.subjects).encode()).hexdigest()


def list_concerns(store: Store) -> list[Concern]:
    outage = store.files.outage()
    with store.database.read() as session:
        seen = acknowledged(session)
        concerns = [
            *([Concern("bad", "The storage is away", outage, "See the jobs", "/jobs")] if outage else []),
            *_unlike_workers(session),
            *_absent_parts(session),
            *_doomed_schedules(session, store),
            *_failing_versions(session),
            *_unfulfilled_runs(session, seen),
            *_unwritten_scores(session),
            *_changed_inputs(session),
            *_dead_letters(session),
            *_held_runs(session),
            *_drift(session),
        ]
    return [concern for concern in concerns if not (concern.subjects and seen.issuperset(concern.subjects))]


def _unlike_workers(session: Session) -> Iterator[Concern]:
    if workers := unlike_workers(session):
        releases = " and ".join(sorted({worker.release or UNNAMED_RELEASES for worker in workers}))
        headline = f"{counted(len(workers), 'worker')} of another release can take no tasks"
        detail = (
            f"This service is svmq {RELEASE}, and svmq {releases} is still running. "
            "Install this release on every host, then restart its workers and schedulers."
        )
        yield Concern("bad", headline, detail, "See the workers", "/#workers")


def _absent_parts(session: Session) -> Iterator[Concern]:
    served = {worker.lane for worker in live_workers(session) if worker.accepting and not worker.private}
    if None not in served and (unserved := [lane for lane in Lane if lane not in served]):
        headline = f"No worker takes {unserved[0]} jobs" if served else "No worker is running"
        detail = "Jobs will wait. Start one with `svmq worker`."
        yield Concern("bad", headline, detail, "See the workers", "/#workers")
    if not heartbeats.is_beating(session, heartbeats.SCHEDULES):
        detail = "No job or scheduled run will start. Start one with `svmq scheduler`."
        yield Concern("bad", "No scheduler is running", detail, "See the schedules", "/schedules")


def _doomed_schedules(session: Session, store: Store) -> Iterator[Concern]:
    for name, cause in timetable.doomed_schedules(session, store.settings).items():
        yield Concern(
            "bad", f"The next run of {name} will fail", cause, "See the schedule", f"/schedules/{name}"
        )


def _failing_versions(session: Session) -> Iterator[Concern]:
    for model in model_names(session):
        for alias, held in aliases_of(session, model).items():
            answers = alias == CHAMPION or held.share
            if answers and (hours := failing_hours(session, model, held.version, 1 - LEAST_SUCCESS_RATE)):
                failures, requests = (sum(hour[part] for hour in hours) for part in (1, 2))
                yield Concern(
                    "bad",
                    f"The {alias} of {model} is failing online",
                    f"Version {held.version} failed {failures:,} of its last {counted(requests, 'request')}.",
                    "See the model",
                    f"/models/{model}",
                    [f"failing {model}:{held.version} {hours[0][0]}"],
                )


def _unfulfilled_runs(session: Session, seen: set[str]) -> Iterator[Concern]:
    still_tried = {delivery.job_id for delivery in deliveries.failing(session)}
    open_runs = [run for run in history.unfulfilled_runs(session) if _subject(run) not in seen]
    for name, theirs in groupby(sorted(open_runs, key=lambda run: run.schedule), lambda run: run.schedule):
        runs, path = list(theirs), f"/schedules/{name}"
        for run in runs[:SHOWN_RUNS]:
            outcome = _OUTCOMES.get(RunState(run.state), "did not publish")
            headline = f"{_title(session, run)} {outcome}"
            subjects = [] if run.job_id in still_tried else [_subject(run)]
            yield Concern("bad", headline, run.error or "", "See the run", _path(run), subjects)
        if older := runs[SHOWN_RUNS:]:
            headline = f"{counted(len(older), 'older run')} of {name} did not publish"
            detail = f"They go back to {_night(session, older[-1])}."
            yield Concern("bad", headline, detail, "See its runs", path, [*map(_subject, older)])


def _subject(run: Run) -> str:
    """Name a run's failure. The token changes at each rerun or replay, so a new failure is a new subject."""
    return f"run {run.id} {run.slot!r} {run.token}"


def _night(session: Session, run: Run) -> str:
    slot = timetable.spec_of(timetable.get_schedule(session, run.schedule), run).local(run.slot)
    return f"{slot:%a} {slot.day} {slot:%b %Y, %H:%M %Z}"


def _title(session: Session, run: Run) -> str:
    return f"The run of {run.schedule} for {_night(session, run)}"


def _path(run: Run) -> str:
    return f"/schedules/{run.schedule}?run={run.id}#run-{run.id}"


def _unwritten_scores(session: Session) -> Iterator[Concern]:
    """Yield the failing deliveries of removed schedules. Other failing deliveries appear with their runs."""
    for delivery in deliveries.failing(session):
        if run_of(session, delivery.job_id) is None:
            headline = f"A run of {delivery.schedule} has not reached its output"
            yield Concern("bad", headline, str(delivery.error), "See its job", f"/jobs/{delivery.job_id}")


def _changed_inputs(session: Session) -> Iterator[Concern]:
    for run in inputs.changed_runs(session):
        headline = f"An input of {run.schedule} changed after it was taken"
        detail = f"{_title(session, run)} may have scored only a part of {run.input}."
        subject = f"changed {run.id} {run.input_changed_at!r}"
        yield Concern("bad", headline, detail, "Run it again", _path(run), [subject])


def _dead_letters(session: Session) -> Iterator[Concern]:
    if dead := statistics.count_tasks_in(session, TaskState.DEAD):
        detail = "Their jobs can no longer finish, so they can only be discarded."
        if jobs := dead_letters.count_jobs_waiting(session):
            detail = f"{counted(jobs, 'job')} cannot finish without a replay."
        yield Concern("bad", counted(dead, "dead letter"), detail, "See the errors", "/dead-letters")


def _held_runs(session: Session) -> Iterator[Concern]:
    held = listings.list_jobs(session, SHOWN_RUNS, state=JobState.HELD).rows
    files = listings.file_names(session, [job.id for job in held])
    for job in held:
        run = run_of(session, job.id)
        headline = f"{_title(session, run) if run else f'A run of {job.model} by {job.submitted_by}'} is held"
        holds = " ".join(ScoringResult.model_validate(job.result).holds) if job.result else ""
        detail = f'"{PurePosixPath(files[job.id]).name}": {holds}'
        yield Concern("doubt", headline, detail, "Review the run", f"/jobs/{job.id}")
    if (more := statistics.count_jobs_in(session, JobState.HELD) - SHOWN_RUNS) > 0:
        headline = counted(more, "older held run")
        yield Concern("doubt", headline, "They have published nothing.", "See them all", "/jobs?state=held")


def _needs_a_look(movement: Watched) -> bool:
    """Return whether to list this: drift is flagged, or the score has a smaller but significant shift."""
    score_shifted = movement.column is None and movement.verdict == "shifting" and movement.drift.significant
    return movement.drift.flagged or score_shifted


def _drift(session: Session) -> Iterator[Concern]:
    for model in model_names(session):
        for job in published.watched_runs(session, model, 1):
            flagged = [f"{m.name} (PSI {m.drift.psi:.2f})" for m in movements(job) if _needs_a_look(m)]
            # A held run is listed already.
            if flagged and job.state == JobState.SUCCEEDED:
                more = f" and {len(flagged) - NAMED} more" if flagged[NAMED:] else ""
                detail = f"Its last run differs from the training data in {', '.join(flagged[:NAMED])}{more}."
                path = f"/models/{model}#drift"
                yield Concern(
                    "doubt", f"Drift in {model}", detail, "See the drift", path, [f"drift {job.id}"]
                )
