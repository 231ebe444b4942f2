"""A job's training rows as stored files: the features shard by shard, a sample, and all the rest."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from svmq.core.arrays import Array, Ints
from svmq.core.data.benchmarks import BenchmarkScores
from svmq.core.data.examples import Examples
from svmq.core.data.folds import Folds
from svmq.core.data.sampling import Sample
from svmq.core.data.table import Categories, Levels, Numbers, SparseRows, Table, stack_tables
from svmq.core.data.training_rows import Shard, TrainingRows
from svmq.store.storage.bundles import pack_flat, unpack_flat
from svmq.store.storage.files import Files, StoredFile

Get: TypeAlias = Callable[[StoredFile], bytes]


def save_features(files: Files, folder: str, table: Table, **beside: Array) -> StoredFile:
    """Store a table, and any further arrays `beside` it."""
    arrays = dict(beside)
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
    return files.put(folder, pack_flat(columns, arrays))


def load_features(get: Get, stored: StoredFile) -> Table:
    return load_features_and_arrays(get, stored)[0]


def load_features_and_arrays(get: Get, stored: StoredFile) -> tuple[Table, dict[str, Array]]:
    columns, arrays = unpack_flat(get(stored))
    table: Table = {}
    for place, column in enumerate(columns):
        values = arrays[f"{place}"]
        if "names" in column:
            table[column["name"]] = Categories(values, tuple(column["names"]))
        elif "width" in column:
            table[column["name"]] = SparseRows(arrays["indptr"], arrays["indices"], values, column["width"])
        else:
            table[column["name"]] = Numbers(values)
    return table, arrays


def save_training_rows(
    files: Files, folder: str, rows: TrainingRows, shards: Sequence[StoredFile]
) -> StoredFile:
    """Store the rows' labels, weights, folds and samples. Their features are already stored, as `shards`."""
    outline, folds, (sample, sampled) = rows.outline, rows.folds, rows.sample
    arrays: dict[str, Array | None] = {
        "truth": outline.truth,
        "numbers": outline.numbers,
        "weights": None if (outline.weights == 1).all() else outline.weights,
        "folds": folds.of_row,
        "groups": folds.groups,
        "tested": folds.tested,
        "benchmark": rows.benchmark and rows.benchmark.values,
        **{f"protected {at}": each.codes for at, each in enumerate(rows.protected.values())},
    }
    for name, (chosen, factors) in {"judged": rows.judged, "pool": rows.pool}.items():
        if len(chosen) < len(rows):
            arrays |= {name: chosen.astype(np.int32), f"{name} factors": factors}
    header = {
        "shards": [(shard.rows, file) for shard, file in zip(rows.stored, shards, strict=True)],
        "sample": save_features(files, folder, sample.table, rows=sampled, weights=sample.weights),
        "labels": outline.labels,
        "columns": rows.columns,
        "forward": folds.forward,
        "levels": levels_as_json(rows.levels),
        "protected": {name: groups.names for name, groups in rows.protected.items()},
        "benchmark": rows.benchmark
        and {"column": rows.benchmark.column, "higher_is": rows.benchmark.higher_is},
    }
    return files.put(
        folder, pack_flat(header, {name: each for name, each in arrays.items() if each is not None})
    )


def load_training_rows(get: Get, stored: StoredFile) -> TrainingRows:
    header, arrays = unpack_flat(get(stored))
    truth, levels = arrays["truth"], levels_from_json(header["levels"])
    weights = arrays.get("weights", np.broadcast_to(1.0, len(truth)))
    outline = Examples({}, truth, weights, tuple(header["labels"]), arrays.get("numbers"))

    def chosen(name: str) -> Sample:
        if name not in arrays:
            return Sample.whole(len(truth))
        return Sample(arrays[name].astype(np.int64), arrays[f"{name} factors"])

    def load_sample() -> tuple[Examples, Ints]:
        table, beside = load_features_and_arrays(get, StoredFile(**header["sample"]))
        sample = outline.take(beside["rows"])
        return replace(sample, table=stack_tables([table], levels), weights=beside["weights"]), beside["rows"]

    return TrainingRows(
        outline,
        Folds(arrays["folds"], header["forward"], arrays.get("groups"), arrays.get("tested")),
        chosen("judged"),
        chosen("pool"),
        {
            name: Categories(arrays[f"protected {at}"], tuple(groups))
            for at, (name, groups) in enumerate(header["protected"].items())
        },
        levels,
        header["columns"],
        [Shard(rows, partial(load_features, get, StoredFile(**file))) for rows, file in header["shards"]],
        load_sample,
        benchmark=header["benchmark"] and BenchmarkScores(values=arrays["benchmark"], **header["benchmark"]),
    )


def levels_as_json(levels: Mapping[str, Levels]) -> dict[str, Any]:
    return {name: tuple(each) for name, each in levels.items()}


def levels_from_json(stored: Mapping[str, Any]) -> dict[str, Levels]:
    return {name: Levels(*map(tuple, each)) for name, each in stored.items()}
