"""API keys."""

from fastapi import APIRouter

from svmq.api.actions import keys
from svmq.api.http.access import Admin, StoreDep
from svmq.api.http.paging import AfterName, Limit, Page, page_of
from svmq.api.http.paths import PathWord
from svmq.api.views.key_answers import KeyView
from svmq.api.views.keys import KeyRequest, NewKey
from svmq.store.access.keys import fetch_keys

router = APIRouter(prefix="/keys", tags=["keys"])


@router.post("", status_code=201)
def create_key(caller: Admin, store: StoreDep, body: KeyRequest) -> NewKey:
    """Make a key. Each role includes those before it: read, predict, score, review, train, admin."""
    return keys.create_key(store, caller, body)


@router.get("")
def list_keys(_: Admin, store: StoreDep, limit: Limit = 100, after: AfterName = None) -> Page[KeyView]:
    """List the keys in order of name, including the revoked ones."""
    with store.database.read() as session:
        return page_of(fetch_keys(session, limit, after), KeyView.of_all)


@router.post("/{name}/revoke")
def revoke_key(_: Admin, store: StoreDep, name: PathWord) -> KeyView:
    """Revoke a key. It stops working within a second, and so does every browser that logged in with it."""
    return keys.revoke_key(store, name)
