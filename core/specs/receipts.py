"""What a caller reports after writing a job's scores to an output, which the service never sees itself."""

from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field

from svmq.core.records import Record

MOST_CHARACTERS = 2_000

_Text = Annotated[str, Field(max_length=MOST_CHARACTERS, pattern=r"^[^\x00]*$")]


class Receipt(Record):
    """A write is `unknown` if it broke off so late that the scores may be in place."""

    # FastAPI warns about a request body whose model is built late.
    model_config = ConfigDict(defer_build=False)

    output: _Text
    state: Literal["delivered", "failed", "unknown"]
    cause: _Text = ""

    def overrules(self, earlier: Self, asked_output: str | None) -> bool:
        """Return whether this receipt replaces the earlier one.

        A delivered receipt is replaced only by a delivery to the output that was asked for, and an unknown
        one is never replaced by a failure.
        """
        if earlier.state == "delivered":
            return self.state == "delivered" and self.output == asked_output
        return self.state != "failed" or earlier.state == "failed"
