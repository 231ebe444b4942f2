"""Options that several commands share."""

import dataclasses
import functools
import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from typing import IO, Annotated, Any

import typer
from typer import Option

Json = Annotated[bool, Option("--json", help="Print one JSON value on standard output.")]
Detach = Annotated[bool, Option("--detach", help="Submit and return at once, without waiting.")]
DataFile = Annotated[
    str,
    typer.Argument(
        metavar="DATA",
        help="CSV, TSV, xlsx, Parquet, JSON Lines or LIBSVM text; "
        "a zip or folder of parts; an s3:// or sql:// URL; - for standard input.",
    ),
]
Ref = Annotated[
    str, typer.Argument(metavar="REF", help="credit (its champion), credit@challenger or credit:3.")
]
ModelName = Annotated[str, typer.Argument(metavar="MODEL")]
JobId = Annotated[str, typer.Argument(metavar="JOB")]
IdColumn = Annotated[str | None, Option("--id", metavar="COL", help="The column that identifies a row.")]
MaxRejects = Annotated[
    float | None, Option(metavar="SHARE", help="The share of rows that may be unusable.  [default: 0.01]")
]
Report = Annotated[Path | None, Option(metavar="FILE.html", help="Write the evidence as one HTML page.")]
Overwrite = Annotated[
    bool, Option("--overwrite", help="Replace a file that is not an earlier output of this kind.")
]
DecimalComma = Annotated[
    bool, Option("--decimal-comma", help="Write CSV with semicolons and decimal commas.")
]
Reason = Annotated[str, Option(metavar="TEXT", help="Why, for the record.")]


def text(metavar: str, help_text: str, *names: str) -> Any:
    """Declare an option whose default, if it has one, is written in its help text."""
    return Option(*names, metavar=metavar, help=help_text, show_default=False)


By = Annotated[str | None, text("COL", "Also give the figures for each value of this column.")]
Benchmark = Annotated[
    str | None, text("COL", "An existing score to compare with, in either direction. Never a feature.")
]
Reference = Annotated[
    list[str] | None,
    text("COL=VALUE", "The group that the others of a protected or --by column are compared with."),
]


class Group:
    """Base class for a dataclass of CLI options. `with_groups` adds each field to a command as an option."""

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value not in (None, [])}


@dataclasses.dataclass(kw_only=True)
class Deciding(Group):
    cutoff: Annotated[float | None, text("P", "Predict the risky label from this probability up.")] = None
    approve: Annotated[float | None, text("SHARE", "Set the cut-off so that this share is approved.")] = None
    base_rate: Annotated[
        float | None, text("P", "The risky label's true share, if the file was sampled by label.")
    ] = None
    grades: Annotated[str | None, text("FILE", "Rating grades, in the columns grade,max_probability.")] = None
    reason_codes: Annotated[
        str | None, text("FILE", "Each column's reason, in the columns column,code,text.")
    ] = None
    points: Annotated[float | None, text("N", "The points given at --points-odds.  [default: 600]")] = None
    points_odds: Annotated[float | None, text("N", "Good-to-bad odds.  [default: 50]")] = None
    points_double: Annotated[float | None, text("N", "The points that double the odds.  [default: 20]")] = (
        None
    )


@dataclasses.dataclass
class Reading(Group):
    query: Annotated[
        str | None, text("SQL|@FILE", "With sql://NAME as the input, the query that gives its rows.")
    ] = None
    missing: Annotated[
        list[str] | None, text("TOKEN", "Another spelling of a missing value. Repeatable.")
    ] = None
    encoding: Annotated[str | None, text("NAME", "The text encoding, such as cp1252.  [default: utf-8]")] = (
        None
    )
    separator: Annotated[str | None, text("CHAR", "The character between cells, or tab.")] = None
    decimal: Annotated[str | None, text(".|,", "The decimal mark, which settles numbers such as 1,234.")] = (
        None
    )
    date_order: Annotated[str | None, text("dmy|mdy", "Settles dates such as 01/02/2024.")] = None
    header_row: Annotated[int | None, text("LINE", "The line that holds the column names.")] = None
    columns: Annotated[str | None, text("A,B,...", "The column names of a file that has no header.")] = None
    sheet: Annotated[str | None, text("NAME", "The workbook's sheet to read.")] = None
    format: Annotated[
        str | None, text("NAME", "csv, xlsx, parquet, jsonl or libsvm, if the content misleads.")
    ] = None

    def given(self) -> dict[str, Any]:
        return super().given() | ({"columns": self.columns.split(",")} if self.columns else {})


@dataclasses.dataclass
class Submitting(Group):
    detach: Detach = False
    idempotency_key: Annotated[
        str | None, text("KEY", "Repeating the command with this key gives the same job.")
    ] = None


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the fields of each `Group` parameter as options, and pass them back as that group."""
    parameters = inspect.signature(command).parameters.values()
    groups = {
        p.name: p.annotation
        for p in parameters
        if inspect.isclass(p.annotation) and Group in p.annotation.__mro__
    }

    @functools.wraps(command)
    def gathered(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(
                **{option: values.pop(option) for option in inspect.signature(group).parameters}
            )
        command(**values)

    spread = [
        inner.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for outer in parameters
        for inner in (
            inspect.signature(groups[outer.name]).parameters.values() if outer.name in groups else [outer]
        )
    ]
    vars(gathered)["__signature__"] = inspect.Signature(spread)
    gathered.__annotations__ = {parameter.name: parameter.annotation for parameter in spread}
    return gathered


def source(data: str) -> str | IO[bytes]:
    return sys.stdin.buffer if data == "-" else data
