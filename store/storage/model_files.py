"""A model as stored files, and as the readable JSON document that users export and import.

A version's file holds its card and names the file of what was fitted, so its checksum covers both.
"""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from svmq.core.arrays import Array
from svmq.core.errors import InputError
from svmq.core.model.card import ModelCard
from svmq.core.model.fitted import Fitted, FittedRecord
from svmq.core.model.model import Model
from svmq.core.records import Json
from svmq.core.specs.option_types import Name
from svmq.store.storage import bundles
from svmq.store.storage.files import Files, StoredFile
from svmq.store.storage.older_formats import as_present_format

FORMAT = 3
FOLDER = "models"
EXPORT_KIND = "svmq model"


def save_model(files: Files, model: Model) -> StoredFile:
    fitted = files.put(FOLDER, bundles.pack(model.fitted.record.as_json(), model.predictor.arrays()))
    version = {"format": FORMAT, "card": model.card.as_json(), "fitted": fitted.as_json()}
    return files.put(FOLDER, bundles.pack(version, {}))


def read_model(files: Files, stored: StoredFile) -> Model:
    header, arrays = bundles.unpack(files.get(stored))
    if "fitted" in header:
        record, arrays = bundles.unpack(files.get(StoredFile(**header.pop("fitted"))))
        header |= record
    return _assemble(header, arrays)


def export_model(model: Model, name: str) -> bytes:
    arrays = {
        key: {"shape": each.shape, "values": each.tolist()} for key, each in model.predictor.arrays().items()
    }
    content = {"name": name, "format": FORMAT, "card": model.card.as_json(), **model.fitted.record.as_json()}
    content["arrays"] = arrays
    return f"{_readable({'kind': EXPORT_KIND, 'sha256': _checksum(content), **content})}\n".encode()


def import_model(data: bytes) -> tuple[Model, str]:
    """Parse an exported model into (model, name), running no code. Raises InputError if it is invalid."""
    try:
        content = json.loads(data)
        if not isinstance(content, dict) or content.pop("kind", None) != EXPORT_KIND:
            raise InputError("That is not a model file: `svmq models export` writes one.")
        if content["format"] > FORMAT:
            raise InputError("That model file is from a newer svmq: upgrade svmq to import it.")
        if content.pop("sha256", None) != _checksum(content):
            raise InputError("The model file is damaged: its content does not match its checksum.")
        arrays = {
            key: np.array(array["values"], np.float64).reshape(array["shape"])
            for key, array in content.pop("arrays").items()
        }
        name = TypeAdapter(Name).validate_python(content.pop("name"))
        model = _assemble(content, arrays)
        model.check()
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError) as error:
        raise InputError("The model file is damaged: it is cut short or malformed.") from error
    return model, name


def _assemble(header: Json, arrays: Mapping[str, Array]) -> Model:
    card, written_as = ModelCard.model_validate(header.pop("card")), header.pop("format")
    header, arrays = as_present_format(header, arrays, written_as)
    record = FittedRecord.model_validate(header)
    return Model(card, Fitted(record, record.predictor.with_arrays(arrays)))


def _checksum(content: Any) -> str:
    """Hash the values and not the text, so that an editor's indentation or line ends do no harm."""
    return hashlib.sha256(json.dumps(content, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def _readable(value: Any, indent: str = "") -> str:
    """Write indented JSON in which a list of plain values, such as one support vector, stays on one line."""
    inner = f"{indent} "
    if isinstance(value, dict) and value:
        entries = (f"{inner}{_readable(key)}: {_readable(entry, inner)}" for key, entry in value.items())
        return "{\n" + ",\n".join(entries) + f"\n{indent}}}"
    if isinstance(value, list) and value and isinstance(value[0], list | dict):
        return "[\n" + ",\n".join(inner + _readable(entry, inner) for entry in value) + f"\n{indent}]"
    return json.dumps(value, ensure_ascii=False)
