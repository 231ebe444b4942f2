"""Moving a model's aliases."""

from fastapi import APIRouter

from svmq.api.actions import canary, promotion, rollback
from svmq.api.http.access import TRAFFIC_SAVED, Admin, StoreDep
from svmq.api.http.paths import PathWord
from svmq.api.views.promotions import AliasMoved, Canary, Promotion, Rollback, RolledBack

router = APIRouter(prefix="/models", tags=["models"])


@router.post("/{ref}/promote", dependencies=TRAFFIC_SAVED)
def promote(caller: Admin, store: StoreDep, ref: PathWord, body: Promotion) -> AliasMoved:
    """Point an alias at a version."""
    return promotion.promote(store, caller, ref, body)


@router.post("/{ref}/rollback", dependencies=TRAFFIC_SAVED)
def roll_back(caller: Admin, store: StoreDep, ref: PathWord, body: Rollback) -> RolledBack:
    """Withdraw the champion, which loses every alias, and restore the one before it.

    A `ref` such as `credit:3` is rolled back only if that version is still the champion.
    """
    return rollback.roll_back(store, caller, ref, body)


@router.post("/{ref}/canary", dependencies=TRAFFIC_SAVED)
def set_canary(caller: Admin, store: StoreDep, ref: PathWord, body: Canary) -> AliasMoved:
    """Make a version the challenger, and send it a share of online requests.

    A share of 0 only ends the running trial, whichever version is on it.
    """
    return canary.set_canary(store, caller, ref, body)
