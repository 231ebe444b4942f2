"""API keys."""

from fastapi import APIRouter, Request, Response

from svmq.api.actions import keys
from svmq.api.dashboard.forms import WholeForm, options_in
from svmq.api.dashboard.pages import ROWS_PER_PAGE, go_to, render
from svmq.api.http.access import Admin, StoreDep
from svmq.api.http.paging import AfterName, page_of
from svmq.api.http.paths import PathWord
from svmq.api.views.key_answers import KeyView
from svmq.api.views.keys import KeyRequest
from svmq.core.errors import UsageError
from svmq.store.access.keys import fetch_keys
from svmq.store.store import Store
from svmq.wire.problems import problem_of

router = APIRouter(prefix="/keys")


@router.get("")
def list_keys(request: Request, _: Admin, store: StoreDep, after: AfterName = None) -> Response:
    return _page(request, store, after)


@router.post("")
def create_key(request: Request, caller: Admin, store: StoreDep, form: WholeForm) -> Response:
    try:
        asked = KeyRequest.from_options(**options_in(form, KeyRequest.model_fields))
        made = keys.create_key(store, caller, asked)
    except UsageError as error:
        return _page(request, store, status=problem_of(error).status, values=form, error=str(error))
    return _page(request, store, made=(made.name, made.key))


@router.post("/{name}/revoke")
def revoke_key(_: Admin, store: StoreDep, name: PathWord) -> Response:
    keys.revoke_key(store, name)
    return go_to("/keys", "revoked")


def _page(
    request: Request, store: Store, after: str | None = None, status: int = 200, **shown: object
) -> Response:
    with store.database.read() as session:
        page = page_of(fetch_keys(session, ROWS_PER_PAGE, after), KeyView.of_all)
    return render(
        request, "keys.html", status, page=page, **{"values": {}, "error": "", "made": None} | shown
    )
