"""Recording which problems on the dashboard someone has acknowledged."""

from collections.abc import Collection

from sqlalchemy import select
from sqlalchemy.orm import Session

from svmq.store.db.database import now, upsert
from svmq.store.db.tables import Acknowledgement


def acknowledge(session: Session, subjects: Collection[str], headline: str, actor: str) -> None:
    common = {"headline": headline, "actor": actor, "created_at": now(session)}
    rows = [{"subject": subject, **common} for subject in sorted(subjects)]
    session.connection().execute(upsert(session, Acknowledgement).on_conflict_do_nothing(), rows)


def acknowledged(session: Session) -> set[str]:
    return set(session.scalars(select(Acknowledgement.subject)))


def latest(session: Session, most: int) -> list[tuple[str, str, float]]:
    """Return the headline, the person and the time of the latest acknowledgements, newest first."""
    acts = select(Acknowledgement.headline, Acknowledgement.actor, Acknowledgement.created_at).distinct()
    newest = acts.order_by(Acknowledgement.created_at.desc()).limit(most)
    return [(headline, actor, at) for headline, actor, at in session.execute(newest)]
