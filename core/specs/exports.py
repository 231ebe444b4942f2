"""The forms in which a version can be handed over."""

from pathlib import PurePath
from typing import Literal, TypeAlias, get_args

from svmq.core.errors import UsageError

ExportFormat: TypeAlias = Literal["json", "sql", "csv", "onnx"]
Dialect: TypeAlias = Literal["postgresql", "sqlite", "duckdb"]
# These rows of an exported scorecard belong to no table.
BASE, ADJUSTMENT, PREDICTION = "base", "adjustment", "prediction"


def export_format(filename: str) -> ExportFormat:
    formats: tuple[ExportFormat, ...] = get_args(ExportFormat)
    for each in formats:
        if PurePath(filename).suffix.lower() == f".{each}":
            return each
    raise UsageError(f"{filename}: the name of an exported model must end in .json, .sql, .csv or .onnx.")
