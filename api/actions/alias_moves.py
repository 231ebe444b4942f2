"""Building the response to a promotion or a canary: the alias change, and any canary that it ended."""

from svmq.api.views.models import AliasChangeView
from svmq.api.views.promotions import AliasMoved
from svmq.store.db.database import Session
from svmq.store.db.tables import AliasChange
from svmq.store.registry import versions


def lock_and_find_canary(session: Session, ref: str) -> versions.Canary | None:
    """Lock the model, so that its canary and champion cannot change, and return the running canary."""
    versions.lock_model(session, name := versions.model_name(ref))
    return versions.running_canary(session, name)


def report_move(session: Session, change: AliasChange, before: versions.Canary | None) -> AliasMoved:
    """Report a move with its version's cautions. `before` is the canary that was running until then."""
    after = versions.running_canary(session, change.model)
    ended = before and before.version not in (change.version, after and after.version)
    cautions = versions.cautions(versions.resolve(session, f"{change.model}:{change.version}"))
    return alias_moved(change, before if ended else None, cautions)


def alias_moved(change: AliasChange, ended: versions.Canary | None, warnings: list[str]) -> AliasMoved:
    if ended:
        was = f"{change.model}:{ended.version}, which answered {ended.share * 100:g}% of online requests"
        warnings = [f"This ended the canary of {was}.", *warnings]
    view = AliasChangeView.model_validate(change)
    return AliasMoved(**dict(view), ended_canary=ended and ended.version, warnings=warnings)
