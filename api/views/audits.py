"""Past decisions about one id, a page at a time."""

import time
from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import select

from svmq.api.http.handling import jobs_within_reach
from svmq.api.http.paging import Page, newest_first
from svmq.api.views.predictions import Reason
from svmq.core.specs.states import JobState, RunState
from svmq.store.access.keys import Caller
from svmq.store.db.tables import Job, Run
from svmq.store.registry import versions
from svmq.store.registry.succession import withdrawals
from svmq.store.store import Store
from svmq.worker.kinds.scoring.audit import find_decisions

JOBS_PER_PAGE = 200
DECISIONS_PER_PAGE = 20
SECONDS_PER_PAGE = 5


class Decision(BaseModel):
    job: str
    decided_at: datetime = Field(description="When the run ended or, if it was held, was released.")
    delivered: bool = Field(description="False for a scheduled run whose scores never reached its output.")
    model: str
    model_version: int
    withdrawn: bool = Field(description="Whether a rollback has withdrawn that version.")
    file: str
    row: int
    inputs: dict[str, str]
    stored: dict[str, Any] = Field(description="The row of the scores file.")
    recomputed: dict[str, Any]
    reasons: list[Reason]
    exact_reasons: bool | None
    differences: list[str] = Field(description="The columns in which the two disagree. It should be empty.")
    matches: bool


def audit_page(store: Store, caller: Caller, name: str, id_text: str, after: str | None) -> Page[Decision]:
    """Newest first. Every run must be read, so a page may be empty and still have a next."""
    published = (
        select(Job)
        .filter_by(kind="score", model=name, state=JobState.SUCCEEDED, shadow=False, pruned_at=None)
        .where(jobs_within_reach(caller))
    )
    with store.database.read() as session:
        withdrawn = withdrawals(session, versions.get_model(session, name).name)
        jobs = session.scalars(newest_first(published, Job, after).limit(JOBS_PER_PAGE + 1)).all()
        stranded = select(Run.job_id).where(
            Run.job_id.in_([job.id for job in jobs]), Run.state != RunState.PUBLISHED
        )
        undelivered = set(session.scalars(stranded))
    decisions: list[Decision] = []
    deadline = time.monotonic() + SECONDS_PER_PAGE
    for count, job in enumerate(jobs, 1):
        about = {
            "job": job.id,
            "decided_at": (job.result or {}).get("released", {}).get("at", job.finished_at),
            "delivered": job.id not in undelivered,
            "model": name,
            "model_version": job.version,
            "withdrawn": job.version in withdrawn,
        }
        decisions += (
            Decision(**about, **found, matches=not found["differences"])
            for found in find_decisions(store, job, id_text.strip())
        )
        enough = count == JOBS_PER_PAGE or len(decisions) >= DECISIONS_PER_PAGE or time.monotonic() > deadline
        if enough and count < len(jobs):
            return Page(items=decisions, next=job.id)
    return Page(items=decisions, next=None)
