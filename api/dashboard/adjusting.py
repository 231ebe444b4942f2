"""The page for changing a version's policy, which shows the effect of each possible cut-off."""

import secrets
from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response

from svmq.api.actions import jobs
from svmq.api.dashboard.forms import Values, WholeForm, spec_in
from svmq.api.dashboard.pages import go_to, render
from svmq.api.http.access import StoreDep, Trainer
from svmq.api.http.paths import PathWord
from svmq.api.views.base import Word
from svmq.core.errors import BusyError, InputError, SvmqError, UsageError
from svmq.core.model.card import ModelCard
from svmq.core.specs.jobs import AdjustSpec
from svmq.core.specs.wording import describe_approvals
from svmq.store.registry import versions
from svmq.store.store import Store
from svmq.wire.problems import problem_of

router = APIRouter(prefix="/models")


@router.get("/{name}/adjust")
def show_policy(
    request: Request,
    _: Trainer,
    store: StoreDep,
    name: PathWord,
    version: Annotated[int, Query(ge=1, lt=10**9)],
) -> Response:
    return _page(request, store, name, version, request.query_params)


@router.post("/{name}/adjust")
def adjust(
    request: Request,
    caller: Trainer,
    store: StoreDep,
    name: PathWord,
    form: WholeForm,
    version: Annotated[int, Form(ge=1, lt=10**9)],
    once: Annotated[Word | None, Form()] = None,
) -> Response:
    try:
        return go_to(f"/jobs/{jobs.submit_job(store, caller, spec_in(form, AdjustSpec), None, once)}")
    except (UsageError, InputError, BusyError) as error:
        return _page(request, store, name, version, form, error)


def _page(
    request: Request,
    store: Store,
    name: str,
    version: int,
    values: Values,
    error: SvmqError | None = None,
) -> Response:
    with store.database.read() as session:
        card = ModelCard.model_validate(versions.resolve(session, f"{name}:{version}").card)
    return render(
        request,
        "adjust.html",
        problem_of(error).status if error else 200,
        model=card.assessment(name, version),
        values=values,
        error=str(error or ""),
        once=secrets.token_hex(16),
        describe_approvals=describe_approvals,
    )
