"""How a user's file is to be read, and what reading the whole of it showed."""

import io
from pathlib import PurePath
from typing import Annotated, Literal, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, field_validator

from svmq.core.errors import UsageError
from svmq.core.records import OMITTED

InputFormat: TypeAlias = Literal["csv", "xlsx", "parquet", "jsonl", "libsvm"]
OutputFormat: TypeAlias = Literal["csv", "parquet", "jsonl"]
# These are the types of the columns in a scores file. `anything` is text, such as a column kept from the
# input, that may really hold numbers or other values.
ScoreColumnKind: TypeAlias = Literal["whole", "number", "text", "id", "anything"]
ScoreColumns: TypeAlias = dict[str, ScoreColumnKind]
DecimalMark: TypeAlias = Literal[".", ","]
DateOrder: TypeAlias = Literal["dmy", "mdy"]

# Every batch ends with this column, for a row's read error. Headers are trimmed, so the leading space keeps
# the name from clashing with a user's column.
FAULT = " fault"

MAX_COLUMNS = 2_000
MAX_CELL_BYTES = 65_536
MAX_LINE_CHARACTERS = 8_000_000
MAX_SPARSE_INDEX = 10_000_000
MAX_LINES_IN_A_ROW = 1_000
# This is more rows than a spreadsheet can hold. A file with more blank lines is refused if they far outnumber
# its data rows.
MAX_BLANK_LINES = 2_000_000
MAX_HEADER_ROW = 1_000
MAX_WORKBOOK_MB = 200

SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|", "space": " "}
_OUTPUT_ENDINGS: dict[str, OutputFormat] = {
    ".csv": "csv",
    ".parquet": "parquet",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
}


class ReadOptions(BaseModel):
    """What a user can say about a file. Whatever is left out is taken from the file itself."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    encoding: str = Field(default="utf-8", description="The text encoding, such as cp1252 or utf-16.")
    separator: str | None = Field(default=None, description="The character between cells, or 'tab'.")
    decimal: DecimalMark | None = Field(
        default=None, description="The decimal mark, which settles numbers such as 1,234."
    )
    header_row: Annotated[int, Field(ge=1, le=MAX_HEADER_ROW)] | None = Field(
        default=None, description="The line that holds the column names, counted from 1."
    )
    columns: Annotated[tuple[str, ...], Field(min_length=1)] | None = Field(
        default=None, description="The column names, for a file with no header."
    )
    sheet: str | None = Field(default=None, description="The name of the workbook's sheet to read.")
    format: InputFormat | None = Field(
        default=None, description="The file's format, if its content and ending mislead."
    )
    date_order: DateOrder | None = Field(
        default=None, description="Whether 01/02/2024 has the day first (dmy) or the month (mdy)."
    )

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str) -> str:
        try:
            io.TextIOWrapper(io.BytesIO(), encoding)
        except LookupError:
            raise ValueError(f'"{encoding}" is not a text encoding; try utf-8, cp1252 or utf-16') from None
        return encoding

    @field_validator("separator")
    @classmethod
    def _one_character(cls, separator: str | None) -> str | None:
        if separator is None:
            return None
        separator = SEPARATOR_NAMES.get(separator.lower(), separator)
        if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
            raise ValueError("the separator must be one ASCII character other than a quote, or 'tab'")
        return separator


class Example(BaseModel):
    """A cell to quote in a message, and the number of its data row."""

    model_config = ConfigDict(frozen=True)

    text: str
    row: int


class Notation(BaseModel):
    """How one column writes the cells that can be read in two ways.

    None means that the file does not settle it.
    """

    model_config = ConfigDict(frozen=True)

    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None
    doubtful_number: Example | None = None
    doubtful_date: Example | None = None
    bare_among_percentages: Annotated[Example | None, OMITTED] = None


class Layout(BaseModel):
    """What the whole file showed, so that a cell's value never depends on the shard it falls in."""

    model_config = ConfigDict(frozen=True)

    format: InputFormat
    columns: tuple[str, ...]
    notes: tuple[str, ...] = ()
    rows: int = 0
    # There is one notation for each column, or none if the rows did not come from a file.
    notations: tuple[Notation, ...] = ()
    sparse_width: int = 0
    # The file itself marks these columns as a data frame's index, or as categories.
    index_columns: tuple[str, ...] = ()
    category_columns: tuple[str, ...] = ()
    last_line_ended: bool = True


def output_format(filename: str) -> OutputFormat:
    """Give the format that a scores file's ending asks for."""
    ending = PurePath(filename).suffix.lower()
    if ending not in _OUTPUT_ENDINGS:
        raise UsageError(
            f"{filename}: the name of a scores file must end in .csv, .parquet or .jsonl, "
            "or in / for a folder of parts."
        )
    return _OUTPUT_ENDINGS[ending]
