"""Paged lists."""

from collections.abc import Callable, Sequence
from typing import Annotated, Generic, TypeVar

from fastapi import Query
from pydantic import BaseModel, Field

from svmq.store.db.paging import Part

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


def page_of(part: Part[Row], view: Callable[[Sequence[Row]], list[Item]]) -> Page[Item]:
    return Page(items=view(part.rows), next=part.next)
