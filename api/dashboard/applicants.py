"""Looking up the decisions about one applicant.

The results have a URL, so that Back and reloading work. The applicant's id is encrypted in that URL, so that
it reaches no log.
"""

import base64
import hashlib
from typing import Annotated
from urllib.parse import urlencode

from cryptography.fernet import Fernet, InvalidToken
from fastapi import APIRouter, Form, Request, Response

from svmq.api.dashboard.choices import model_names
from svmq.api.dashboard.pages import go_to, render
from svmq.api.http.access import Scorer, StoreDep
from svmq.api.http.handling import reaches_everyones_jobs
from svmq.api.views.audits import audit_page
from svmq.api.views.base import Sentence, Word
from svmq.core.errors import UsageError
from svmq.store.access.keys import shared_secret
from svmq.store.ledger.published import pruned_runs
from svmq.store.store import Store
from svmq.worker.kinds.backtest.runs import card_of

router = APIRouter(prefix="/applicants")


@router.post("")
def look_up(
    _: Scorer, store: StoreDep, model: Annotated[Word, Form()], id: Annotated[Sentence, Form()]
) -> Response:
    who = _cipher(store).encrypt(id.encode(errors="replace")).decode()
    return go_to(f"/applicants?{urlencode({'model': model, 'who': who})}")


@router.get("")
def show_decisions(
    request: Request,
    caller: Scorer,
    store: StoreDep,
    model: Word | None = None,
    who: str = "",
    after: Word | None = None,
) -> Response:
    values = {"model": model}
    shown = {"models": model_names(store), "values": values, "page": None, "error": ""}
    if not (model and who):
        return render(request, "applicant.html", 200, **shown)
    try:
        id_text = values["id"] = _opened(store, who)
        page = audit_page(store, caller, model, id_text, after)
    except UsageError as error:
        return render(request, "applicant.html", 400, **shown | {"error": str(error)})
    with store.database.read() as session:
        numbers = {decision.model_version for decision in page.items}
        cards = {number: card_of(session, model, number) for number in numbers}
        pruned = pruned_runs(session, model, None if reaches_everyones_jobs(caller) else caller.name)
    found = {"page": page, "cards": cards, "pruned": pruned}
    return render(request, "applicant.html", 200, **shown | found)


def _opened(store: Store, who: str) -> str:
    try:
        return _cipher(store).decrypt(who.encode(errors="replace")).decode()
    except InvalidToken:
        raise UsageError(
            "This link is cut short, or is another installation's: enter the id again."
        ) from None


def _cipher(store: Store) -> Fernet:
    with store.database.write() as session:
        secret = shared_secret(session, "look-ups")
    return Fernet(base64.urlsafe_b64encode(hashlib.sha256(secret.encode()).digest()))
