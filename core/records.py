"""The base of every value that is stored or sent as JSON."""

import math
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, PlainSerializer, ValidationError

from svmq.core.errors import UsageError

Finite = Annotated[float, Field(allow_inf_nan=False)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Share = Annotated[float, Field(ge=0, le=1)]
# JSON has no infinity, and the hard margin needs one.
Penalty = Annotated[
    float,
    Field(gt=0),
    PlainSerializer(lambda c: "inf" if math.isinf(c) else c, return_type=float | str, when_used="json"),
]
# This marks an optional field that the JSON leaves out, rather than giving it as null.
OMITTED = Field(exclude_if=lambda value: value is None)

Json = dict[str, Any]


class Record(BaseModel):
    # Validators are built on first use, because most commands touch few records and start-up time counts.
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, serialize_by_alias=True)

    @classmethod
    def from_options(cls, /, **options: Any) -> Self:
        """Validate what a user asked for, where None means the default."""
        try:
            return cls(**{name: value for name, value in options.items() if value is not None})
        except ValidationError as error:
            raise UsageError(describe_invalid(error.errors()[0])) from error

    def as_json(self) -> Json:
        return self.model_dump(mode="json")


def describe_invalid(error: Any) -> str:
    """Word one of Pydantic's errors as a sentence for the user."""
    message = str(error["msg"]).removeprefix("Value error, ").rstrip(".")
    names = [part for part in error["loc"] if isinstance(part, str)]
    if not names or error["type"] == "value_error":
        return f"{message}."
    if error["type"] == "extra_forbidden":
        return f'There is no option "{names[-1]}".'
    return f"Invalid {names[-1].replace('_', '-')}: {message[0].lower()}{message[1:]}."
