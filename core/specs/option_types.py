"""The types of options, each of which takes a command line's text as well as a Python or JSON value."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import date, datetime
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from svmq.core.limits import MAX_SPECIAL_VALUES
from svmq.core.records import Finite


def _check_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}", name):
        raise ValueError(
            "A name has up to 64 letters, digits, dots, dashes or underscores, and begins with no symbol"
        )
    return name


def _split_numbers(value: Any) -> Any:
    if (
        isinstance(value, str)
        and "." not in value
        and re.search(r"\d,\d", value)
        and re.search(r",\s", value)
    ):
        raise ValueError(f'"{value}" can be read in two ways: write decimals with a point, as in 1.5, 2.5')
    return _split_commas(value)


def _split_commas(value: Any) -> Any:
    if isinstance(value, str):
        return [part.strip() for part in value.split(",")]
    return [value] if isinstance(value, int | float) else value


def as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _spell(value: Any) -> Any:
    return str(value) if isinstance(value, int | float | date) else value


def _split_labels(value: Any) -> Any:
    labels = _split_commas(value)
    return [str(label) for label in labels] if isinstance(labels, list | tuple) else labels


def _written_day(value: Any) -> Any:
    """Reduce a timestamp to the date as written, without converting its time zone."""
    if isinstance(value, str):
        with suppress(ValueError):
            value = datetime.fromisoformat(value.strip())
    return value.date() if isinstance(value, datetime) else value


def _split_references(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {column: _spell(group) for column, group in value.items()}
    pairs = [str(entry).partition("=") for entry in as_list(value)] if isinstance(value, Iterable) else None
    if pairs is None or not all(column.strip() and group.strip() for column, _, group in pairs):
        raise ValueError("--reference takes a column and one of its groups, such as sex=male")
    return {column.strip(): group.strip() for column, _, group in pairs}


Name = Annotated[str, AfterValidator(_check_name)]
Texts = Annotated[tuple[str, ...], BeforeValidator(as_list)]
Day = Annotated[date, BeforeValidator(_written_day)]
Axis = BeforeValidator(_split_commas)
NumberAxis = BeforeValidator(_split_numbers)
By = Annotated[str | None, Field(description="A column whose values are segments")]
Benchmark = Annotated[str | None, Field(description="A column with an existing score, to compare with")]
References = Annotated[
    dict[str, str],
    BeforeValidator(_split_references),
    Field(default_factory=dict, description="By column, the group that the others are compared with"),
]
Codes = Annotated[
    tuple[Finite, ...],
    Axis,
    Field(min_length=1, max_length=MAX_SPECIAL_VALUES),
    AfterValidator(lambda codes: tuple(sorted(set(codes)))),
]
Labels = Annotated[tuple[str, ...], BeforeValidator(_split_labels)]
Spelled = Annotated[str | None, BeforeValidator(_spell)]
