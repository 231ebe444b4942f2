"""Parsing submitted forms into options, and turning stored options back into form values."""

import csv
import io
import re
from collections.abc import Collection, Iterator, Mapping
from decimal import Decimal
from typing import Annotated, Any

from fastapi import Depends, Form, Request
from pydantic import BeforeValidator
from starlette.datastructures import FormData, ImmutableMultiDict

from svmq.api.views.base import Sentence
from svmq.core.errors import UsageError
from svmq.core.records import Json, Record
from svmq.core.specs.bin_rules import BinRule
from svmq.core.specs.policy import Grade, ReasonCode
from svmq.core.specs.reading import MAX_COLUMNS, SEPARATOR_NAMES
from svmq.store.rows.policy_files import read_policy_file

# Browsers send an empty field as "", which must count as not given.
BlankIsNone = BeforeValidator(lambda text: text or None)
Reason = Annotated[Sentence, Form()]
Ticked = Annotated[bool, Form()]
Values = ImmutableMultiDict[str, Any]

_TICKED = ("only", "ignore", "categorical", "numeric", "increasing", "decreasing", "protected", "keep")
_SEPARATORS = {"missing": ",", "special": ";", "columns": ",", "reference": ";", "unset": ","}
_PASTED: dict[str, type[Record]] = {"grades": Grade, "reason_codes": ReasonCode, "bins": BinRule}
_SHARES = ("cutoff", "approve", "base_rate", "max_rejects", "max_unfamiliar", "max_fall", "max_shift")
_POINTS = {"points_score": "score", "points_odds": "odds", "points_double": "double"}
_AXES = ("C", "gamma", "epsilon")
_NUMBERS = (
    *_SHARES,
    *_POINTS,
    *_AXES,
    "max_psi",
    "min_gain",
    "settle_seconds",
    "deadline_minutes",
    "tol",
    "coef0",
    "time_budget",
)
# In a list, 999,99 may be one number with a decimal comma, or two numbers.
_NUMBER_OR_PAIR = re.compile(r"(?:^|[=;]|,\s)\s*(-?\d+),(\d+)\s*(?:$|;|,\s)")
# This allows seven tick boxes for each column of a file, and the other fields.
_MOST_FIELDS = 7 * MAX_COLUMNS + 100


async def _read_form(request: Request) -> FormData:
    return await request.form(max_files=0, max_fields=_MOST_FIELDS)


WholeForm = Annotated[FormData, Depends(_read_form)]


def options_in(form: FormData, names: Collection[str]) -> dict[str, Any]:
    """Return the fields among `names` that were filled in, each read as its option needs."""
    options: dict[str, Any] = {}
    for name in names:
        if values := [text for value in form.getlist(name) if (text := str(value).strip())]:
            if any("\0" in value for value in values):
                raise UsageError(f"Invalid {name}: it holds a NUL character.")
            options[name] = (
                values if name in _TICKED else _read(name, values[0], form.get("kind") == "search")
            )
    return options


def spec_in(form: FormData, spec: type[Record]) -> Record:
    """Read a job's spec. A field that is left empty counts as not given, so it may be inherited."""
    options = options_in(form, spec.model_fields)
    if "points" in spec.model_fields and (points := options_in(form, _POINTS)):
        options["points"] = {_POINTS[name]: value for name, value in points.items()}
    return spec.from_options(**options)


def _read(name: str, text: str, searching: bool) -> Any:
    if name in ("special", "missing") and (two := _NUMBER_OR_PAIR.search(text)):
        raise UsageError(f"--{name} can be read in two ways: write {two[1]}.{two[2]} or {two[1]}, {two[2]}.")
    if name in _SEPARATORS:
        parts = next(csv.reader(text.splitlines(), delimiter=_SEPARATORS[name], skipinitialspace=True))
        return [part.strip() for part in parts if part.strip()]
    if name in _PASTED:
        return read_policy_file(name, f"The {name.replace('_', ' ')}", [f"{text}\n".encode()])
    if name in _AXES and searching:
        return _read_axis(name, text)
    return _read_number(name, text) if name in _NUMBERS else text


def _read_axis(name: str, text: str) -> str | list[str]:
    if ";" in text:
        return [_read_number(name, part.strip()) for part in text.split(";") if part.strip()]
    if re.fullmatch(r"[1-9]\d*,\d+", text):
        raise UsageError(
            f"--{name} can be read in two ways: write {text.replace(',', '.')} or {text.replace(',', ', ')}."
        )
    return _read_number(name, text)


def _read_number(name: str, text: str) -> str:
    """Parse a decimal comma and, for a share, a % sign. Other text is left for the spec to validate."""
    if not (found := re.fullmatch(r"(-?\d+)(?:([.,])(\d+))?\s*(%?)", text, re.ASCII)):
        return text
    (whole, mark, fraction, per_cent), option = found.groups(), name.replace("_", "-")
    if mark == "," and len(fraction) == 3 and int(whole) and not per_cent:
        raise UsageError(
            f"--{option} can be read in two ways: write {whole}{fraction} or {whole}.{fraction}."
        )
    number = Decimal(f"{whole}.{fraction or 0}")
    if name in _SHARES and number > (100 if per_cent else 1):
        raise UsageError(f"--{option} is a share, such as 75% or 0.75.")
    return str(number / 100 if per_cent else number) if name in _SHARES or not per_cent else text


def values_of(spec: Record) -> Values:
    """Return what a form would have sent for these options, leaving out those at their defaults."""
    return ImmutableMultiDict(list(_as_fields(spec.model_dump(mode="json", exclude_defaults=True))))


def _as_fields(options: Json) -> Iterator[tuple[str, str]]:
    for name, value in options.items():
        if name in _TICKED:
            yield from ((name, column) for column in value)
        elif name == "reading":
            yield from _as_fields(value)
        elif name == "points":
            yield from ((field, _written(value[part])) for field, part in _POINTS.items() if part in value)
        elif name in _PASTED:
            yield name, as_pasted(name, value)
        elif name == "separator":
            yield name, next((word for word, mark in SEPARATOR_NAMES.items() if mark == value), value)
        elif isinstance(value, Mapping):
            entries = (f"{key}={_written(its)}" for key, its in value.items())
            yield name, f"{_SEPARATORS.get(name, ',')} ".join(entries)
        else:
            yield name, _written(value)


def _written(value: object) -> str:
    if isinstance(value, list):
        texts = (_written(each) for each in value)
        return ", ".join(
            '"{}"'.format(text.replace('"', '""')) if re.search('[,"]', text) else text for text in texts
        )
    if isinstance(value, bool):
        return str(value).lower()
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def as_pasted(option: str, rows: list[Json]) -> str:
    """Write an option's rows as the text of its field."""
    text = io.StringIO()
    headers = [name for name in _PASTED[option].model_fields if any(name in row for row in rows)]
    writer = csv.DictWriter(text, headers, lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().lstrip()
