"""Jobs, tasks and attempts as callers see them. Only those who may handle a job see customers' values."""

from collections.abc import Collection, Sequence
from functools import partial

from svmq.api.http.handling import may_handle
from svmq.api.http.paging import Page, page_of
from svmq.api.views.deliveries import view_delivery
from svmq.api.views.job_answers import (
    AttemptView,
    JobProgress,
    JobSummary,
    JobView,
    TaskCounts,
    TaskView,
)
from svmq.api.views.privacy import result_shown_to
from svmq.core.specs.states import UNFINISHED_JOB, AttemptOutcome, JobState, TaskState
from svmq.store.access.keys import Caller
from svmq.store.db.database import Session
from svmq.store.db.tables import Job, Task
from svmq.store.ledger import deliveries, heartbeats, listings, tasks, workers
from svmq.store.ledger.dead_letters import list_dead_letters
from svmq.store.ledger.jobs import get_job
from svmq.store.registry.succession import withdrawals
from svmq.worker.kinds.table import kind_named

SHOWN_RUNNING_TASKS = 16


def page_of_jobs(
    session: Session, limit: int, after: str | None = None, **wanted: str | int | None
) -> Page[JobSummary]:
    return page_of(listings.list_jobs(session, limit, after, **wanted), partial(summarise_jobs, session))


def page_of_tasks(session: Session, job_id: str, caller: Caller, limit: int, after: int) -> Page[TaskView]:
    part = tasks.list_tasks(session, get_job(session, job_id).id, limit, after)
    return page_of(part, partial(view_tasks, session, caller=caller))


def page_of_dead_letters(
    session: Session, job_id: str | None, caller: Caller, limit: int, after: int
) -> Page[TaskView]:
    return page_of(
        list_dead_letters(session, job_id, limit, after), partial(view_tasks, session, caller=caller)
    )


def summarise_jobs(session: Session, jobs: Sequence[Job]) -> list[JobSummary]:
    counts = _count_tasks(session, [job.id for job in jobs])
    withdrawn = {model: withdrawals(session, model) for model in {job.model for job in jobs}}
    summaries = JobSummary.of_all(jobs)
    for summary in summaries:
        summary.tasks, summary.withdrawn = counts[summary.id], summary.version in withdrawn[summary.model]
    return summaries


def _count_tasks(session: Session, job_ids: Sequence[str]) -> dict[str, TaskCounts]:
    counts = tasks.count_by_state(session, job_ids)
    return {job_id: TaskCounts(total=counts[job_id].total(), **counts[job_id]) for job_id in job_ids}


def view_job(session: Session, job_id: str, caller: Caller) -> JobView:
    job = get_job(session, job_id)
    view = JobView.model_validate(job)
    view.tasks = _count_tasks(session, [job.id])[job.id]
    view.withdrawn = job.version in withdrawals(session, job.model)
    if delivery := deliveries.delivery_of(session, job.id):
        view.delivery = view_delivery(session, delivery)
    if job.state in UNFINISHED_JOB:
        view.progress = _progress(session, job)
    if not may_handle(caller, job.kind, job.submitted_by):
        if job.result:
            view.result, view.withheld = result_shown_to(caller, job, job.result)
    elif job.state == JobState.FAILED:
        view.error_detail = tasks.refusal_detail(session, job)
    return view


def _progress(session: Session, job: Job) -> JobProgress:
    waiting_for, leaderboard = None, kind_named(job.kind).work().leaderboard
    if not workers.is_served(session, job):
        waiting_for = "worker"
    elif not heartbeats.is_beating(session, heartbeats.DISPATCH):
        waiting_for = "scheduler"
    return JobProgress(
        running=tasks.running_tasks(session, job.id, SHOWN_RUNNING_TASKS),
        waiting_for=waiting_for,
        leaderboard=[entry.as_json() for entry in leaderboard(session, job)] if leaderboard else None,
    )


def jobs_handled_by(session: Session, caller: Caller, job_ids: Collection[str]) -> set[str]:
    found = listings.jobs_with_ids(session, job_ids)
    return {job.id for job in found if may_handle(caller, job.kind, job.submitted_by)}


def view_tasks(session: Session, listed: Sequence[Task], caller: Caller) -> list[TaskView]:
    views = {task.id: TaskView.model_validate(task) for task in listed}
    handled = jobs_handled_by(session, caller, {task.job_id for task in listed})
    counts = _count_tasks(session, list({task.job_id for task in listed if task.state == TaskState.DEAD}))
    for view in views.values():
        view.replayable = view.state == TaskState.DEAD and not counts[view.job].discarded
    for attempt in tasks.attempts_of(session, views):
        view, shown = views[attempt.task_id], AttemptView.model_validate(attempt)
        if view.job not in handled:
            shown.detail = None
        view.attempts.append(shown)
        view.error = shown.summary if shown.outcome == AttemptOutcome.FAILED else None
    return list(views.values())
