"""Starting, resizing and ending a canary."""

from svmq.api.actions.alias_moves import alias_moved, lock_and_find_canary, report_move
from svmq.api.views.promotions import AliasMoved, Canary
from svmq.store.access.keys import Caller
from svmq.store.registry import promotion, versions
from svmq.store.store import Store


def set_canary(store: Store, caller: Caller, ref: str, asked: Canary) -> AliasMoved:
    """Give a version a share of online requests. A share of 0 ends the canary, whichever version it has."""
    with store.database.write() as session:
        canary = lock_and_find_canary(session, ref)
        change = promotion.set_canary(session, ref, asked.share, caller.name, asked.force)
        if asked.share > 0:
            return report_move(session, change, canary)
        # Warn only if the canary that ended was on a different version from the one that the caller named.
        named = change.version if ref == change.model else versions.resolve(session, ref).version
        return alias_moved(change, canary if canary and canary.version != named else None, [])
