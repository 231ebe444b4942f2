"""Turning a Python caller's keyword arguments into a job's spec."""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import ValidationError

from svmq.core.errors import UsageError
from svmq.core.records import Json, Record, describe_invalid
from svmq.core.specs.reading import ReadOptions
from svmq.core.specs.wording import POINTS_OPTIONS
from svmq.interop.sources import open_source

Spec = TypeVar("Spec", bound=Record)


def read_options(kind: type[Spec], options: Mapping[str, Any]) -> tuple[Spec, Json]:
    """Split keyword arguments into a job spec and the file-reading options. None means the default."""
    rest = dict(options)
    reading = pop_read_options(rest)
    _gather_points(rest)
    return kind.from_options(**rest | _read_policy_files(rest, reading)), reading


def pop_read_options(options: dict[str, Any]) -> dict[str, Any]:
    """Take out the options that say how a file is read."""
    given = {
        name: value for name in ReadOptions.model_fields if (value := options.pop(name, None)) is not None
    }
    try:
        return ReadOptions(**given).model_dump(mode="json", exclude_defaults=True)
    except ValidationError as error:
        raise UsageError(describe_invalid(error.errors()[0])) from error


def _gather_points(options: dict[str, Any]) -> None:
    """Combine the three points-scale options into one `points` mapping, unless it already is one."""
    if not isinstance(options.get("points"), Mapping | Record):
        said = {part: options.pop(option.replace("-", "_"), None) for part, option in POINTS_OPTIONS.items()}
        options["points"] = {part: value for part, value in said.items() if value is not None} or None


def _read_policy_files(options: dict[str, Any], reading: Json) -> dict[str, Any]:
    """Load the options that were given as a file or a frame. Lists of mappings need no loading."""
    found = {}
    for option in ("grades", "reason_codes", "bins"):
        if (value := options.get(option)) is not None and not isinstance(value, list | tuple):
            from svmq.store.rows.policy_files import read_policy_file  # Only now is Arrow needed.

            with open_source(value) as source:
                found[option] = read_policy_file(option, source.name, source.blocks, reading)
    return found
