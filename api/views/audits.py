"""Past decisions about one id, a page at a time."""

import time
from collections.abc import Container, Sequence
from contextlib import closing

from svmq.api.http.handling import reaches_everyones_jobs
from svmq.api.http.paging import Page
from svmq.api.views.audit_answers import Decision
from svmq.core.errors import UsageError
from svmq.core.model.sensitive import notice_cautions
from svmq.core.specs.receipts import Receipt
from svmq.core.specs.results import ScoringResult
from svmq.core.specs.states import DeliveryState
from svmq.store.access.keys import Caller
from svmq.store.db.tables import Delivery, Job
from svmq.store.formats.threads import in_threads
from svmq.store.ledger.deliveries import deliveries_of
from svmq.store.ledger.published import auditable_runs
from svmq.store.registry import versions
from svmq.store.registry.succession import withdrawals
from svmq.store.store import Store
from svmq.worker.kinds.scoring.audit import Finding, find_decisions, recompute

JOBS_PER_PAGE = 200
DECISIONS_PER_PAGE = 50
SECONDS_PER_PAGE = 5


def audit_page(store: Store, caller: Caller, name: str, id_text: str, after: str | None) -> Page[Decision]:
    """Return a page of decisions, newest first.

    Every run must be searched and each page has a time limit, so an empty page may still have a `next`.
    """
    if not id_text.strip():
        raise UsageError("The id is blank.")
    with store.database.read() as session:
        withdrawn = withdrawals(session, versions.get_model(session, name).name)
        submitted_by = None if reaches_everyones_jobs(caller) else caller.name
        part = auditable_runs(session, name, submitted_by, JOBS_PER_PAGE, after)
        deliveries = deliveries_of(session, [job.id for job in part.rows])
    findings, last_searched = _search(store, part.rows, id_text.strip())
    recompute(store, (found for _, found in findings))
    decisions = [_as_decision(job, found, deliveries.get(job.id), withdrawn) for job, found in findings]
    return Page(items=decisions, next=last_searched or part.next)


def _search(store: Store, jobs: Sequence[Job], id_text: str) -> tuple[list[tuple[Job, Finding]], str | None]:
    """Search the jobs until a page is full or its time is up. If any are left, say which was the last."""
    findings: list[tuple[Job, Finding]] = []
    deadline = time.monotonic() + SECONDS_PER_PAGE
    with closing(in_threads(lambda job: find_decisions(store, job, id_text), jobs)) as searches:
        for job, of_job in zip(jobs, searches, strict=True):
            findings += [(job, found) for found in of_job]
            enough = len(findings) >= DECISIONS_PER_PAGE or time.monotonic() > deadline
            if enough and job is not jobs[-1]:
                return findings, job.id
    return findings, None


def _as_decision(
    job: Job, found: Finding, delivery: Delivery | None, withdrawn: Container[int | None]
) -> Decision:
    release = ScoringResult.model_validate(job.result).released
    delivered, sentence = _describe_delivery(job, delivery)
    decision = Decision(
        job=job.id,
        decided_at=release.at if release else job.finished_at,
        delivered=delivered,
        delivery=sentence,
        trial=job.trial,
        replaced_by=delivery and delivery.replaced_by,
        model=found.plan.model.name,
        model_version=job.version,
        withdrawn=job.version in withdrawn,
        file=found.plan.input.name,
        **found.facts,
        matches=None if "damage" in found.facts else not found.facts["differences"],
        warnings=[],
    )
    decision.warnings = notice_cautions(reason.column for reason in decision.reasons)
    return decision


def _describe_delivery(job: Job, delivery: Delivery | None) -> tuple[bool | None, str | None]:
    """Say whether a run's scores reached their output, from its delivery record or the caller's receipt."""
    state, output, cause = "unknown", job.spec.get("output"), ""
    if delivery is not None:
        state, output = delivery.state, delivery.output
    elif job.receipt is not None:
        receipt = Receipt.model_validate(job.receipt)
        state, output, cause = receipt.state, receipt.output, receipt.cause
    if output is None:
        return True, None
    if state == DeliveryState.DELIVERED:
        return True, f"The scores were written to {output}."
    if state == "failed":
        return False, f"The scores were not written to {output}. {cause}".rstrip()
    return None, f"No record says whether the scores reached {output}. {cause}".rstrip()
