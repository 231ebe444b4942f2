"""A job's training rows as stored files: the features in parts, and one file with all the rest."""

from collections.abc import Mapping, Sequence
from typing import Any

from svmq.core.arrays import Array
from svmq.core.data.examples import Examples
from svmq.core.data.folds import Folds
from svmq.core.data.table import Categories, Numbers, SparseRows, Table, stack_tables
from svmq.store.storage import bundles
from svmq.store.storage.files import Files, StoredFile


def save_features(files: Files, folder: str, table: Table) -> StoredFile:
    arrays: dict[str, Array] = {}
    columns: list[dict[str, Any]] = []
    for place, (name, column) in enumerate(table.items()):
        if isinstance(column, Numbers):
            columns.append({"name": name})
            arrays[f"{place}"] = column.values
        elif isinstance(column, Categories):
            columns.append({"name": name, "names": column.names})
            arrays[f"{place}"] = column.codes
        else:
            columns.append({"name": name, "width": column.width})
            arrays |= {f"{place}": column.values, "indptr": column.indptr, "indices": column.indices}
    return files.put(folder, bundles.pack({"columns": columns}, arrays))


def load_features(files: Files, stored: StoredFile) -> Table:
    return _as_table(*bundles.unpack(files.get(stored)))


def save_examples(
    files: Files,
    folder: str,
    examples: Examples,
    folds: Folds,
    parts: Sequence[StoredFile],
    names: Mapping[str, Sequence[str]],
) -> StoredFile:
    """The examples' features are those in `parts`, end to end, and `names` are all their categories."""
    arrays: dict[str, Array] = {"truth": examples.truth, "weights": examples.weights, "folds": folds.of_row}
    if folds.groups is not None:
        arrays["groups"] = folds.groups
    header = {"parts": parts, "names": names, "labels": examples.labels, "forward": folds.forward}
    return files.put(folder, bundles.pack(header, arrays))


def load_examples(files: Files, stored: StoredFile, features: bool = True) -> tuple[Examples, Folds]:
    """Without `features` their table is empty, which is all that judging margins needs."""
    header, arrays = bundles.unpack(files.get(stored))
    table: Table = {}
    if features and "parts" in header:
        table = stack_tables(
            [load_features(files, StoredFile(**part)) for part in header["parts"]], header["names"]
        )
    elif features:  # A job that 0.1.0 began has them in this file.
        table = _as_table(header, arrays)
    examples = Examples(table, arrays["truth"], arrays["weights"], tuple(header["labels"]))
    return examples, Folds(arrays["folds"], header["forward"], arrays.get("groups"))


def _as_table(header: Any, arrays: Mapping[str, Array]) -> Table:
    table: Table = {}
    for place, column in enumerate(header["columns"]):
        values = arrays[f"{place}"]
        if "names" in column:
            table[column["name"]] = Categories(values, tuple(column["names"]))
        elif "width" in column:
            table[column["name"]] = SparseRows(arrays["indptr"], arrays["indices"], values, column["width"])
        else:
            table[column["name"]] = Numbers(values)
    return table
