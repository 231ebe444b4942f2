"""A job's training rows and frozen folds as one stored file, which every one of its tasks reads."""

from typing import Any

from svmq.core.arrays import Array
from svmq.core.data.examples import Examples
from svmq.core.data.folds import Folds
from svmq.core.data.table import Categories, Numbers, SparseRows, Table
from svmq.store.storage import bundles
from svmq.store.storage.files import Files, StoredFile


def save_examples(files: Files, folder: str, examples: Examples, folds: Folds) -> StoredFile:
    arrays: dict[str, Array] = {"truth": examples.truth, "weights": examples.weights, "folds": folds.of_row}
    if folds.groups is not None:
        arrays["groups"] = folds.groups
    columns: list[dict[str, Any]] = []
    for place, (name, column) in enumerate(examples.table.items()):
        if isinstance(column, Numbers):
            columns.append({"name": name})
            arrays[f"{place}"] = column.values
        elif isinstance(column, Categories):
            columns.append({"name": name, "names": column.names})
            arrays[f"{place}"] = column.codes
        else:
            columns.append({"name": name, "width": column.width})
            arrays |= {f"{place}": column.values, "indptr": column.indptr, "indices": column.indices}
    header = {"columns": columns, "labels": examples.labels, "forward": folds.forward}
    return files.put(folder, bundles.pack(header, arrays))


def load_examples(files: Files, stored: StoredFile) -> tuple[Examples, Folds]:
    header, arrays = bundles.unpack(files.get(stored))
    table: Table = {}
    for place, column in enumerate(header["columns"]):
        values = arrays[f"{place}"]
        if "names" in column:
            table[column["name"]] = Categories(values, tuple(column["names"]))
        elif "width" in column:
            table[column["name"]] = SparseRows(arrays["indptr"], arrays["indices"], values, column["width"])
        else:
            table[column["name"]] = Numbers(values)
    examples = Examples(table, arrays["truth"], arrays["weights"], tuple(header["labels"]))
    return examples, Folds(arrays["folds"], header["forward"], arrays.get("groups"))
