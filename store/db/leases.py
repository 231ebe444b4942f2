"""Leases on rows that are due for work, so that any number of schedulers can run side by side.

A claim increments the row's fencing token and starts a lease. Every later write must match that token, so a
scheduler whose row has been claimed by another can change nothing. Tasks are fenced likewise, but are claimed
by id when their message arrives, in `store/ledger/attempts.py`.
"""

from collections.abc import Collection, Sequence
from typing import Any, TypeVar

from sqlalchemy import Select, tuple_, update
from sqlalchemy.orm import InstrumentedAttribute, Session

from svmq.store.db.database import Now
from svmq.store.db.tables.base import Leased

Row = TypeVar("Row", bound=Leased)


def lock_due(session: Session, query: Any, due_at: InstrumentedAttribute[Any], most: int) -> Sequence[Any]:
    """Lock the longest overdue rows that nobody else is claiming. The caller must postpone `due_at`."""
    due = query.where(due_at <= Now()).order_by(due_at).limit(most)
    return session.execute(due.with_for_update(of=due_at.class_, key_share=True, skip_locked=True)).all()


def claim(session: Session, table: type[Row], query: Select[Row], most: int, seconds: float) -> list[Row]:
    rows: list[Row] = [row for (row,) in lock_due(session, query, table.not_before, most)]
    for row in rows:
        row.token, row.claimed = row.token + 1, True
    session.flush()
    renew(session, table, rows, seconds)
    return rows


def renew(session: Session, table: type[Row], rows: Collection[Row], seconds: float) -> None:
    if rows:
        ours = tuple_(table.id, table.token).in_([(row.id, row.token) for row in rows])
        session.connection().execute(update(table).where(ours).values(not_before=Now() + seconds))


def change(session: Session, row: Leased, **values: object) -> bool:
    """Update a claimed row. If the claim has been lost, change nothing and return False."""
    table = type(row)
    ours = update(table).where(table.id == row.id, table.token == row.token)
    return session.connection().scalar(ours.values(**values).returning(table.id)) is not None


def hand_back(session: Session, row: Leased, rest_seconds: float, **values: object) -> bool:
    """Release a claimed row with these changes, due again in `rest_seconds`. False means a lost claim."""
    return change(session, row, **ending_turn(type(row), rest_seconds), **values)


def ending_turn(table: type[Leased], rest_seconds: float = 0) -> dict[str, Any]:
    """Return the column values that release a row and invalidate any current claim on it."""
    return {"token": table.token + 1, "claimed": False, "not_before": Now() + rest_seconds}
