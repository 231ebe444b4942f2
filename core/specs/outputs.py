"""The forms in which a job's scores are written."""

from contextlib import suppress
from typing import Literal, Self, TypeAlias

from svmq.core.errors import UsageError
from svmq.core.records import Record
from svmq.core.specs.reading import OutputFormat, output_format

# `copy` is the text format of PostgreSQL's COPY, and `parts` is a Parquet file for each shard.
StreamFormat: TypeAlias = Literal[OutputFormat, "copy"]
ScoresFormat: TypeAlias = Literal[StreamFormat, "parts"]
DownloadFormat: TypeAlias = Literal[StreamFormat, "arrow"]


class Encoding(Record):
    format: ScoresFormat
    decimal_comma: bool = False

    @classmethod
    def of(cls, format: ScoresFormat, decimal_comma: bool) -> Self:
        """Drop an option that the format ignores, so that two encodings are equal if their bytes are."""
        return cls(format=format, decimal_comma=decimal_comma and format == "csv")


def format_named_by(output: str) -> ScoresFormat | None:
    """Give the format that an output's name asks for, or None if it names no place for scores."""
    if output.startswith("sql://"):
        return "copy"
    if output.endswith("/"):
        return "parts"
    with suppress(UsageError):
        return output_format(output)
    return None
