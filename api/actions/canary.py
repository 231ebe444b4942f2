"""Starting, resizing and ending a canary."""

from svmq.api.actions.alias_moves import alias_moved, lock_and_find_trial, report_move
from svmq.api.views.promotions import AliasMoved, Canary
from svmq.store.access.keys import Caller
from svmq.store.registry import promotion, versions
from svmq.store.store import Store


def set_canary(store: Store, caller: Caller, ref: str, asked: Canary) -> AliasMoved:
    """Give a version a share of online requests. A share of 0 ends the trial, whichever version is on it."""
    with store.database.write() as session:
        trial = lock_and_find_trial(session, ref)
        change = promotion.set_canary(session, ref, asked.share, caller.name, asked.force)
        if asked.share > 0:
            return report_move(session, change, trial)
        # The caller is warned only if the trial that ended was of another version than the one named.
        named = change.version if ref == change.model else versions.resolve(session, ref).version
        return alias_moved(change, trial if trial and trial.version != named else None, [])
