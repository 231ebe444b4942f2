"""Looking up the decisions about one applicant. The id travels in a form, so it reaches no URL or log."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from svmq.api.dashboard.choices import model_names
from svmq.api.dashboard.forms import WholeForm
from svmq.api.dashboard.pages import render
from svmq.api.http.access import Scorer, StoreDep
from svmq.api.views.audits import audit_page
from svmq.api.views.base import Sentence, Word
from svmq.api.views.models import view_model

router = APIRouter(prefix="/applicants")


@router.get("")
def ask(request: Request, _: Scorer, store: StoreDep) -> Response:
    return render(
        request, "applicant.html", models=model_names(store), values=request.query_params, page=None
    )


@router.post("")
def look_up(
    request: Request,
    caller: Scorer,
    store: StoreDep,
    form: WholeForm,
    model: Annotated[Word, Form()],
    id: Annotated[Sentence, Form()],
    after: Annotated[Word | None, Form()] = None,
) -> Response:
    page = audit_page(store, caller, model, id, after)
    with store.database.read() as session:
        versions = {decision.model_version for decision in page.items}
        positives = {version: view_model(session, f"{model}:{version}").positive for version in versions}
    return render(
        request, "applicant.html", models=model_names(store), values=form, page=page, positives=positives
    )
