"""A model as a stored file, and as the readable JSON document that users export and import."""

import hashlib
import json
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from svmq.core.arrays import Array
from svmq.core.data.features import Encoder
from svmq.core.errors import InputError
from svmq.core.model.model import Model, ModelRecord
from svmq.core.monitoring.drift import Histogram
from svmq.core.monitoring.familiarity import Familiar
from svmq.core.specs.jobs import Name
from svmq.core.svm.expansion import Expansion
from svmq.core.svm.reasons.background import Background
from svmq.store.storage import bundles
from svmq.store.storage.files import Files, StoredFile

EXPORT_KIND = "svmq model"
CACHED_MODELS = 4


def save_model(files: Files, model: Model) -> StoredFile:
    return files.put("models", bundles.pack(model.record.as_json(), model.arrays()))


def read_model(files: Files, stored: StoredFile) -> Model:
    return _assemble(*bundles.unpack(files.get(stored)))


cached_model = lru_cache(CACHED_MODELS)(read_model)


def export_model(model: Model, name: str) -> bytes:
    arrays = {key: {"shape": array.shape, "values": array.tolist()} for key, array in model.arrays().items()}
    content = {"name": name, **model.record.as_json(), "arrays": arrays}
    return f"{_readable({'kind': EXPORT_KIND, 'sha256': _checksum(content), **content})}\n".encode()


def import_model(data: bytes) -> tuple[Model, str]:
    """The model and its name. Raises InputError unless the document is whole. Nothing in it is ever run."""
    try:
        content = json.loads(data)
        if not isinstance(content, dict) or content.pop("kind", None) != EXPORT_KIND:
            raise InputError("That is not a model file: `svmq models export` writes one.")
        if content["format"] > ModelRecord.model_fields["format"].default:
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


def _assemble(header: Any, arrays: Mapping[str, Array]) -> Model:
    record = ModelRecord.model_validate(_from_format_1(header) if header["format"] == 1 else header)
    return Model(
        record, Expansion.from_arrays(record.kernel, arrays), Background.from_arrays(record.encoder, arrays)
    )


def _from_format_1(header: dict[str, Any]) -> dict[str, Any]:
    """It kept no fingerprints, and what is familiar to it follows from its histograms."""
    familiar = {
        feature.name: Familiar.of_histogram(feature, Histogram(**header["column_histograms"][feature.name]))
        for feature in Encoder(**header["encoder"]).features
    }
    return header | {"format": 2, "familiar": familiar, "fingerprints": None}


def _checksum(content: Any) -> str:
    """Of the values, so that an editor's other indentation or line ends do no harm."""
    return hashlib.sha256(json.dumps(content, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def _readable(value: Any, indent: str = "") -> str:
    """Indented JSON in which a list of plain values, such as one support vector, stays on one line."""
    inner = f"{indent} "
    if isinstance(value, dict) and value:
        entries = (f"{inner}{_readable(key)}: {_readable(entry, inner)}" for key, entry in value.items())
        return "{\n" + ",\n".join(entries) + f"\n{indent}}}"
    if isinstance(value, list) and value and isinstance(value[0], list | dict):
        return "[\n" + ",\n".join(inner + _readable(entry, inner) for entry in value) + f"\n{indent}]"
    return json.dumps(value, ensure_ascii=False)
