"""Past decisions about one id, a page at a time."""

import time
from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field, computed_field

from svmq.api.http.handling import reaches_everyones_jobs
from svmq.api.http.paging import Page
from svmq.api.views.predictions import Reason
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


class Decision(BaseModel):
    job: str
    decided_at: datetime = Field(description="When the run ended or, if it was held, was released.")
    delivered: bool | None = Field(
        description="Whether the scores reached their output, or null if no record says either way."
    )
    delivery: str | None = Field(description="The same in a sentence. Null if they had no output.")
    trial: bool = Field(description="Whether it was a what-if run, and so no decision.")
    replaced_by: str | None = Field(
        description="The job whose scores replaced these, by a rerun of the slot."
    )
    model: str
    model_version: int
    withdrawn: bool = Field(description="Whether a rollback has withdrawn that version.")
    file: str
    row: int | None = Field(None, description="Null where damaged scores could not be searched.")
    inputs: dict[str, str] = Field(default_factory=dict)
    stored: dict[str, Any] = Field(default_factory=dict, description="The row of the scores file.")
    recomputed: dict[str, Any] = Field(default_factory=dict)
    reasons: list[Reason] = Field(default_factory=list)
    exact_reasons: bool | None = None
    differences: list[str] = Field(
        default_factory=list, description="The columns in which the two disagree. It should be empty."
    )
    matches: bool | None = Field(description="Null if it could not be made again.")
    damage: str | None = Field(None, description="Why not, such as a stored file that is damaged.")

    @computed_field  # type: ignore[prop-decorator]
    @property
    def warnings(self) -> list[str]:
        """A caution for each reason whose column is named for sex, race or the like."""
        return notice_cautions(reason.column for reason in self.reasons)


def audit_page(store: Store, caller: Caller, name: str, id_text: str, after: str | None) -> Page[Decision]:
    """Newest first. Every run must be read, so a page may be empty and still have a next."""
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
        decisions += (
            Decision(**about, **found, matches=None if "damage" in found else not found["differences"])
            for found in find_decisions(store, job, id_text.strip())
        )
        enough = len(decisions) >= DECISIONS_PER_PAGE or time.monotonic() > deadline
        if enough and job is not part.rows[-1]:
            return Page(items=decisions, next=job.id)
    return Page(items=decisions, next=part.next)


def _describe_delivery(job: Job, delivery: Delivery | None) -> tuple[bool | None, str | None]:
    """Say whether a published run's scores reached their output, by its schedule's record or its caller's."""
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
