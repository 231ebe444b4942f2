"""Promoting a version, through the gate if the caller asks for one."""

from svmq.api.actions.alias_moves import lock_and_find_canary, report_move
from svmq.api.views.promotions import AliasMoved, Promotion
from svmq.store.access.keys import Caller
from svmq.store.registry import gate, promotion
from svmq.store.store import Store


def promote(store: Store, caller: Caller, ref: str, asked: Promotion) -> AliasMoved:
    """Point an alias at a version. What the gate found is added to the reason in the history."""
    with store.database.write() as session:
        canary, reason = lock_and_find_canary(session, ref), asked.reason.strip()
        if asked.evaluation is not None:
            finding = gate.judge(session, ref, asked.evaluation, asked.min_gain, asked.max_shift)
            reason = f"{reason} (Gate: {finding}.)".strip()
        change = promotion.promote(session, ref, asked.alias, caller.name, reason, asked.force)
        return report_move(session, change, canary)
