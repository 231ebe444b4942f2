"""A job's training rows as stored files: the features shard by shard, and one file with all the rest."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from svmq.core.arrays import Array
from svmq.core.data.examples import Examples
from svmq.core.data.folds import Folds
from svmq.core.data.sampling import Sample
from svmq.core.data.table import Categories, Levels, Numbers, SparseRows, Table
from svmq.core.data.training_rows import TrainingRows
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
    return table


def save_training_rows(
    files: Files, folder: str, rows: TrainingRows, shards: Sequence[StoredFile]
) -> StoredFile:
    """Store the rows' labels, weights, folds and groups. Their features are already stored, as `shards`."""
    outline, folds = rows.outline, rows.folds
    arrays: dict[str, Array | None] = {
        "truth": outline.truth,
        "weights": outline.weights,
        "folds": folds.of_row,
        "groups": folds.groups,
        "tested": folds.tested,
        **{f"protected {at}": each.codes.astype(np.int8) for at, each in enumerate(rows.protected.values())},
    }
    if len(rows.judged.rows) < len(rows):
        arrays["judged"], arrays["factors"] = rows.judged
    header = {
        "shards": shards,
        "labels": outline.labels,
        "forward": folds.forward,
        "levels": {name: tuple(each) for name, each in rows.levels.items()},
        "protected": {name: groups.names for name, groups in rows.protected.items()},
    }
    return files.put(
        folder, bundles.pack(header, {name: each for name, each in arrays.items() if each is not None})
    )


def load_training_rows(files: Files, stored: StoredFile) -> TrainingRows:
    header, arrays = bundles.unpack(files.get(stored))
    outline = Examples({}, arrays["truth"], arrays["weights"], tuple(header["labels"]))
    return TrainingRows(
        outline,
        Folds(arrays["folds"], header["forward"], arrays.get("groups"), arrays.get("tested")),
        Sample(arrays["judged"], arrays["factors"]) if "judged" in arrays else Sample.whole(len(outline)),
        {
            name: Categories(arrays[f"protected {at}"], tuple(groups))
            for at, (name, groups) in enumerate(header["protected"].items())
        },
        {name: Levels(*map(tuple, each)) for name, each in header["levels"].items()},
        [partial(load_features, files, StoredFile(**shard)) for shard in header["shards"]],
    )
