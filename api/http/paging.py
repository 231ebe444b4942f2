"""Paged lists. A page starts after the last item of the one before, so new items shift nothing."""

from collections.abc import Callable, Sequence
from typing import Annotated, Generic, TypeVar

from fastapi import Query
from pydantic import BaseModel, Field
from sqlalchemy import Select
from sqlalchemy.orm import Session

Item = TypeVar("Item")
Row = TypeVar("Row")

Limit = Annotated[int, Query(ge=1, le=1000, description="The most items to return.")]
AfterName = Annotated[
    str | None, Query(pattern=r"^[A-Za-z0-9._-]{1,64}$", description="`next` of the page before.")
]
AfterNumber = Annotated[int, Query(ge=0, lt=2**53, description="`next` of the page before.")]


class Page(BaseModel, Generic[Item]):
    items: list[Item]
    next: str | int | None = Field(description="Pass it as `after` for the next page. Null on the last.")


def fetch_page(
    session: Session,
    query: Select[Row],
    limit: int,
    view: Callable[[Sequence[Row]], list[Item]],
    key: str = "id",
) -> Page[Item]:
    rows = session.scalars(query.limit(limit + 1)).all()
    return Page(items=view(rows[:limit]), next=getattr(rows[limit - 1], key) if len(rows) > limit else None)
