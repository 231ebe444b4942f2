"""Past decisions about one id, a page at a time."""

import time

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
from svmq.store.ledger.deliveries import deliveries_of
from svmq.store.ledger.published import auditable_runs
from svmq.store.registry import versions
from svmq.store.registry.succession import withdrawals
from svmq.store.store import Store
from svmq.worker.kinds.scoring.audit import find_decisions

JOBS_PER_PAGE = 200
DECISIONS_PER_PAGE = 20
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
    decisions: list[Decision] = []
    deadline = time.monotonic() + SECONDS_PER_PAGE
    for job in part.rows:
        release = ScoringResult.model_validate(job.result).released
        delivered, sentence = _describe_delivery(job, delivery := deliveries.get(job.id))
        about = {
            "job": job.id,
            "decided_at": release.at if release else job.finished_at,
            "delivered": delivered,
            "delivery": sentence,
            "trial": job.trial,
            "replaced_by": delivery and delivery.replaced_by,
            "model": name,
            "model_version": job.version,
            "withdrawn": job.version in withdrawn,
        }
        for found in find_decisions(store, job, id_text.strip()):
            matches = None if "damage" in found else not found["differences"]
            decision = Decision(**about, **found, matches=matches, warnings=[])
            decision.warnings = notice_cautions(reason.column for reason in decision.reasons)
            decisions.append(decision)
        enough = len(decisions) >= DECISIONS_PER_PAGE or time.monotonic() > deadline
        if enough and job is not part.rows[-1]:
            return Page(items=decisions, next=job.id)
    return Page(items=decisions, next=part.next)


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
