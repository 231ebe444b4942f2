"""The forms that move an alias: a promotion with its gate, a canary and a rollback."""

from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import APIRouter, Form, Request, Response
from pydantic import BeforeValidator
from starlette.datastructures import FormData

from svmq.api.actions import canary, jobs, promotion, rollback
from svmq.api.dashboard.comparison import compare
from svmq.api.dashboard.forms import BlankIsNone, Reason, Ticked, WholeForm, options_in
from svmq.api.dashboard.pages import go_to, render
from svmq.api.http.access import TRAFFIC_SAVED, Admin, StoreDep
from svmq.api.http.paths import PathWord
from svmq.api.views.base import Word
from svmq.api.views.jobs import view_job
from svmq.api.views.models import view_model, view_traffic
from svmq.api.views.promotions import Canary, Promotion, Rollback
from svmq.core.errors import ConflictError, HeldError
from svmq.core.specs.jobs import EvaluateSpec
from svmq.core.specs.states import JobState
from svmq.store.registry import gate, versions
from svmq.store.registry.objections import objections

router = APIRouter(prefix="/models")


def _with_decimal_point(text: str) -> str:
    """Normalise a percentage. It is at most 100, so a comma can only be a decimal mark."""
    return text.strip().removesuffix("%").replace(",", ".")


Version = Annotated[int, Form(ge=1, lt=10**9)]
PerCent = Annotated[float, Form(ge=0, le=100), BeforeValidator(_with_decimal_point)]


@router.post("/{name}/promote", dependencies=TRAFFIC_SAVED)
def promote(
    caller: Admin,
    store: StoreDep,
    name: PathWord,
    version: Version,
    form: WholeForm,
    gate_file: Annotated[Word | None, Form(), BlankIsNone] = None,
) -> Response:
    """Promote a version. With a `gate_file`, only start the gate, whose page then offers the promotion."""
    ref, options = f"{name}:{version}", _options_in(form)
    if gate_file is None:
        moved = promotion.promote(store, caller, ref, Promotion.from_options(**options))
        return go_to(f"/models/{name}", "promoted-over-canary" if moved.ended_canary else "promoted")
    Promotion.from_options(**options | {"evaluation": "pending"})  # A bad limit is refused before the work.
    job_id = jobs.submit_job(store, caller, EvaluateSpec.from_options(model=ref, against=name), gate_file)
    return go_to(f"/models/{name}/gate?{urlencode(options | {'evaluation': job_id})}")


@router.get("/{name}/gate")
def show_gate(request: Request, caller: Admin, store: StoreDep, name: PathWord, evaluation: Word) -> Response:
    asked = Promotion.from_options(**_options_in(FormData(dict(request.query_params))))
    finding = refusal = None
    with store.database.read() as session:
        job = view_job(session, evaluation, caller)
        version = versions.resolve(session, f"{name}:{job.version or 0}")
        try:
            if job.state == JobState.SUCCEEDED:
                finding = gate.judge(session, version.ref, job.id, asked.min_gain, asked.max_shift)
        except (HeldError, ConflictError) as error:
            refusal = str(error)
        return render(
            request,
            "model_gate.html",
            job=job,
            asked=asked,
            finding=finding,
            refusal=refusal,
            model=view_model(session, version.ref, caller),
            comparison=compare(versions.resolve(session, name), version, caller),
            cautions=versions.cautions(version),
            objections={asked.alias: objections(session, version, asked.alias)},
            traffic=view_traffic(session, name),
        )


@router.post("/{name}/canary", dependencies=TRAFFIC_SAVED)
def set_canary(
    caller: Admin, store: StoreDep, name: PathWord, version: Version, percent: PerCent, force: Ticked = False
) -> Response:
    moved = canary.set_canary(store, caller, f"{name}:{version}", Canary(share=percent / 100, force=force))
    if percent == 0:
        return go_to(f"/models/{name}", "canary-ended")
    return go_to(f"/models/{name}", "canary-replaced" if moved.ended_canary else "canary")


@router.post("/{name}/rollback", dependencies=TRAFFIC_SAVED)
def roll_back(
    caller: Admin, store: StoreDep, name: PathWord, version: Version, reason: Reason = ""
) -> Response:
    """Roll back the champion that the page showed, so two people clicking cannot go back two versions."""
    rollback.roll_back(store, caller, f"{name}:{version}", Rollback(reason=reason))
    return go_to(f"/models/{name}", "rolled-back")


def _options_in(form: FormData) -> dict[str, Any]:
    return options_in(form, Promotion.model_fields)
