"""The tables in a result or a version, as data frames."""

from typing import TYPE_CHECKING, Any

from svmq.core.errors import UsageError
from svmq.core.records import Json

if TYPE_CHECKING:
    from pandas import DataFrame

_MAIN_TABLES = ("periods", "candidates", "characteristics", "cutoffs", "importance")


def table_of(result: Json, table: str | None, owner: str) -> "DataFrame":
    """Give the named table, or else the main one. Nested figures become columns such as `metrics.auc`."""
    import pandas as pd

    evidence, tables = result.get("evidence") or {}, {}
    shares = [{"column": name, "importance": share} for name, share in result.get("importance", {}).items()]
    # A later entry replaces an earlier one of the same name. The evidence's grades come after the policy's
    # because they also show the observed outcomes.
    for name, rows in (
        *result.items(),
        *evidence.items(),
        ("importance", shares),
        ("roc", _rows(evidence.get("roc"))),
    ):
        if isinstance(rows, list) and rows and isinstance(rows[0], dict):
            tables[name] = rows
    name = table or next((each for each in _MAIN_TABLES if each in tables), "")
    if name not in tables:
        raise UsageError(f'{owner} has no table "{name}". It has: {", ".join(sorted(tables)) or "none"}.')
    return pd.json_normalize(tables[name])


def _rows(columns: dict[str, list[Any]] | None) -> list[Json]:
    return (
        [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        if columns
        else []
    )
