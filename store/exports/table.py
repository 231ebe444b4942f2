"""Exporting a version in the format that was asked for."""

from importlib.util import find_spec

from svmq.core.errors import UsageError
from svmq.core.model.model import Model
from svmq.core.specs.exports import Dialect, ExportFormat
from svmq.store.exports.formula import Formula
from svmq.store.exports.scorecard import as_scorecard
from svmq.store.exports.sql import as_sql
from svmq.store.registry.pinned import PinnedModel
from svmq.store.storage.model_files import export_model

MEDIA_TYPES: dict[ExportFormat, str] = {
    "json": "application/json",
    "sql": "application/sql",
    "csv": "text/csv",
    "onnx": "application/octet-stream",
}


def export(
    model: Model, pinned: PinnedModel, format: ExportFormat, source: str | None, dialect: Dialect | None
) -> bytes:
    name = pinned.name
    if format == "sql":
        origin = f"{pinned.ref}, SHA-256 {pinned.file.sha256}"
        return as_sql(Formula.of(model, "SQL"), source or name, dialect or "postgresql", origin)
    if source or dialect:
        raise UsageError("--from and --dialect are only for a .sql file.")
    if format == "json":
        return export_model(model, name)
    if format == "csv":
        return as_scorecard(Formula.of(model, "a scorecard", linear_too=False))
    formula = Formula.of(model, "ONNX")
    if find_spec("onnx") is None:
        raise UsageError('Writing ONNX needs an extra where the API runs: pip install ".[onnx]".')
    from svmq.store.exports.onnx_graph import as_onnx

    return as_onnx(formula, name)
