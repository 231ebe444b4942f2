"""The base class of the API's response models, and the constrained types of request fields."""

from collections.abc import Iterable
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field

# These types keep NUL, which PostgreSQL refuses, and texts of unbounded length out of queries.
WORD_PATTERN = r"^[A-Za-z0-9._:@-]{1,140}$"
Word = Annotated[str, Field(pattern=WORD_PATTERN)]
VersionNumber = Annotated[int, Field(ge=1, lt=10**9)]
Sentence = Annotated[str, Field(max_length=2000, pattern=r"^[^\x00]*$")]


class View(BaseModel):
    model_config = ConfigDict(from_attributes=True, defer_build=True)

    @classmethod
    def of_all(cls, rows: Iterable[object]) -> list[Self]:
        return [cls.model_validate(row) for row in rows]
