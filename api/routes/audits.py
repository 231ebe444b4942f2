"""The route that looks up past decisions about one id."""

from typing import Annotated

from fastapi import APIRouter
from pydantic import BaseModel, Field

from svmq.api.http.access import Scorer, StoreDep
from svmq.api.http.paging import Page
from svmq.api.http.paths import PathWord
from svmq.api.views.audit_answers import Decision
from svmq.api.views.audits import audit_page
from svmq.api.views.base import Sentence, Word

router = APIRouter(tags=["models"])


class AuditRequest(BaseModel, extra="forbid"):
    id: Annotated[Sentence, Field(min_length=1)]
    after: Word | None = Field(None, description="`next` of the page before.")


@router.post("/models/{name}/audit")
def audit(caller: Scorer, store: StoreDep, name: PathWord, body: AuditRequest) -> Page[Decision]:
    """List the decisions and trials about one id, each recomputed and compared with what was stored.

    The id is sent in the body, so that it stays out of URLs. A key with the score role searches only its own
    jobs.
    """
    return audit_page(store, caller, name, body.id, body.after)
