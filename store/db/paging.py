"""Keyset pagination. Each page starts after the last row of the one before, so new rows shift nothing."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from sqlalchemy import Select, select, tuple_
from sqlalchemy.orm import Session, aliased

Row = TypeVar("Row")


@dataclass(frozen=True)
class Part(Generic[Row]):
    """One page of a list. `next` is the key that the next page starts after, or None on the last."""

    rows: list[Row]
    next: str | int | None


def newest_first(query: Select[Row], table: Any, after: str | None) -> Select[Row]:
    if after is not None:
        last = aliased(table)
        created = select(last.created_at).where(last.id == after).scalar_subquery()
        query = query.where(tuple_(table.created_at, table.id) < tuple_(created, after))
    return query.order_by(table.created_at.desc(), table.id.desc())


def fetch_part(session: Session, query: Select[Row], limit: int, key: str = "id") -> Part[Row]:
    rows = list(session.scalars(query.limit(limit + 1)))
    return Part(rows[:limit], getattr(rows[limit - 1], key) if len(rows) > limit else None)


def fetch_by_name(session: Session, table: type[Row], limit: int, after: str | None) -> Part[Row]:
    name = vars(table)["name"]
    return fetch_part(session, select(table).where(name > (after or "")).order_by(name), limit, "name")
