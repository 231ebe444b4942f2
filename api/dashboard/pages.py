"""Rendering a page from its template, and redirecting after a form."""

import base64
import hashlib
from functools import cache
from typing import Any, Literal, get_args

from fastapi import Request
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, PackageLoader
from markupsafe import Markup

from svmq.api.dashboard import drawings, phrases
from svmq.api.dashboard.assets import asset_text, asset_url
from svmq.api.dashboard.kinds import DISPLAYS, display_of
from svmq.api.dashboard.labels import LABELS
from svmq.api.http.gate import csrf_token
from svmq.api.report.page import new_environment
from svmq.core.monitoring.drift import PSI_LIMIT
from svmq.core.specs.evidence import Standing
from svmq.core.specs.reading import InputFormat
from svmq.core.specs.roles import Role
from svmq.core.specs.wording import provisional_metric
from svmq.worker.kinds.table import kind_named

ROWS_PER_PAGE = 50

# A redirect names its message by key, so a crafted link cannot put words on a page.
Done = Literal[
    "released",
    "replayed",
    "discarded",
    "promoted",
    "rolled-back",
    "promoted-over-canary",
    "canary",
    "canary-replaced",
    "canary-ended",
    "run-added",
    "removed",
    "edited",
    "acknowledged",
    "revoked",
]
MESSAGES: dict[Done, str] = {
    "released": "The run is released. Your reason is in its manifest.",
    "replayed": "Replayed, with a new budget of retries.",
    "discarded": "Discarded. The job stays failed.",
    "promoted": "Promoted. Jobs that have already begun keep their version.",
    "rolled-back": "The champion is rolled back.",
    "canary": "The challenger's share of online requests is set.",
    "promoted-over-canary": "Promoted. That ended the canary of another version.",
    "canary-replaced": "The share is set. That ended the canary of the version that was challenger before.",
    "canary-ended": "The canary is ended, and the champion answers every online request.",
    "run-added": "The run is added. It starts once its input is there.",
    "removed": "The schedule is removed. Its jobs and their decisions stay.",
    "edited": "The schedule is changed. Runs that already have a job go on as they began.",
    "acknowledged": "Acknowledged. It will be listed again if it happens again.",
    "revoked": "The key is revoked, and so is every login made with it.",
}


def render(request: Request, template: str, status: int = 200, **values: Any) -> HTMLResponse:
    caller, login = request.state.caller, getattr(request.state, "login", None)
    page = _environment().get_template(template)
    html = page.render(
        request=request,
        viewer=caller,  # In Jinja, `caller` is taken.
        may={role.value: caller is not None and caller.role.includes(role) for role in Role},
        csrf=csrf_token(login) if login else "",
        message=next(
            (text for done, text in MESSAGES.items() if done == request.query_params.get("done")), ""
        ),
        **values,
    )
    return HTMLResponse(html.encode(errors="replace"), status, {"Content-Security-Policy": _policy()})


def go_to(path: str, done: Done | None = None) -> RedirectResponse:
    """Redirect after a form, so that reloading the next page repeats nothing."""
    return RedirectResponse(f"{path}?done={done}" if done else path, 303)


@cache
def _policy() -> str:
    """Return the content security policy.

    Static files need a login, so the login page embeds the stylesheet, and the policy allows it by its hash.
    """
    digest = base64.b64encode(hashlib.sha256(asset_text("dashboard.css").encode()).digest()).decode()
    return (
        f"default-src 'none'; style-src 'self' 'sha256-{digest}'; script-src 'self'; connect-src 'self'; "
        "img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    )


@cache
def _environment() -> Environment:
    environment = new_environment(PackageLoader("svmq.api.dashboard"))
    environment.filters.update(phrases.FILTERS, as_label=LABELS.get, as_standing=Standing.model_validate)
    environment.globals.update(
        asset_url=asset_url,
        stylesheet=Markup(asset_text("dashboard.css")),
        drawings=drawings,
        displays=DISPLAYS,
        labels=LABELS,
        formats=get_args(InputFormat),
        display_of=display_of,
        role_for_job=lambda kind: kind_named(kind).role,
        provisional_metric=provisional_metric,
        psi_limit=PSI_LIMIT,
    )
    return environment
