"""Withdrawing a champion. Only `api.actions` calls this."""

from sqlalchemy.orm import Session

from svmq.core.errors import ConflictError
from svmq.store.db.tables import Alias, AliasChange
from svmq.store.registry import succession
from svmq.store.registry.aliases import move_alias, remove_alias
from svmq.store.registry.versions import CHAMPION, lock_model, model_name, other_aliases, resolve


def roll_back(session: Session, ref: str, actor: str, reason: str) -> AliasChange:
    """Withdraw the champion, and restore the one before it. Doing it again goes further back, never forward.

    A `ref` that names the version to withdraw is safe to repeat, as it fails once that is not the champion.
    """
    lock_model(session, name := model_name(ref))
    champion = session.get(Alias, (name, CHAMPION))
    if champion is not None and resolve(session, ref).version != champion.version:
        raise ConflictError(f"{ref} is no longer the champion, so nothing was rolled back.")
    if (target := succession.rollback_target(session, name)) is None:
        raise ConflictError(
            f'Model "{name}" has no earlier champion to go back to, other than any that were rolled back: '
            "choose a version with `svmq models promote`."
        )
    for alias in other_aliases(session, resolve(session, name)):
        remove_alias(session, alias, actor, "The version was rolled back.")
    restored = resolve(session, f"{name}:{target}")
    return move_alias(session, restored, CHAMPION, succession.ROLLBACK, actor, reason)
