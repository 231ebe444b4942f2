"""The forms in which a job's scores are written."""

from contextlib import suppress
from typing import Literal, Self, TypeAlias

from svmq.core.errors import UsageError
from svmq.core.records import Record
from svmq.core.specs.reading import output_format

# `parts` is a folder of Parquet files, one for each shard. The others are single files.
ScoresFormat: TypeAlias = Literal["csv", "parquet", "jsonl", "parts"]


class Encoding(Record):
    format: ScoresFormat
    decimal_comma: bool = False

    @classmethod
    def of(cls, format: ScoresFormat, decimal_comma: bool) -> Self:
        """Drop an option that the format ignores, so that two encodings are equal if their bytes are."""
        return cls(format=format, decimal_comma=decimal_comma and format == "csv")


def format_named_by(output: str) -> ScoresFormat | None:
    """Give the format that an output's name asks for, or None if it names no file or folder of scores."""
    if output.endswith("/"):
        return "parts"
    with suppress(UsageError):
        return output_format(output)
    return None
