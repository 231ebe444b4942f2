"""Hashing the training rows for a model's fingerprints, in steps that run beside the first fits."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from svmq.core.compute.threads import Crew
from svmq.core.data.features import CategoryFeature, Feature, NumberFeature, SparseFeature
from svmq.core.data.hashing import Hashes
from svmq.core.data.table import Categories, Column, Numbers, count_rows, take_rows
from svmq.core.data.training_rows import TrainingRows
from svmq.core.evidence.fingerprints import Fingerprints, RoundedHashing, hash_rows
from svmq.core.evidence.overlap import repeated_share
from svmq.core.parts.trainer import Resources, Saved
from svmq.core.training.steps import Driver, FingerprintStep


def run_fingerprint(step: FingerprintStep, rows: TrainingRows, resources: Resources) -> Saved:
    features = [_read_plainly(name, column) for name, column in rows.sample[0].table.items()]
    return _hash_shards(features, rows, range(*step.shards), resources)


def gather_fingerprints(
    features: Sequence[Feature], rows: TrainingRows, driver: Driver
) -> tuple[Fingerprints, float]:
    """Return the fingerprints of a model with these features, and the share of rows that equal another.

    The rows are hashed here if no step has hashed them, or if the model reads other columns than they did.
    """
    saved = driver.fingerprinted()
    if not saved or saved[0].header["reading"] != _describe_reading(features):
        saved = [_hash_shards(features, rows, range(len(rows.stored)), driver)]
    hashing, names = RoundedHashing.model_validate(saved[0].header["rounded"]), list(saved[0].arrays)
    exact, *rounded = (np.concatenate([each.arrays[name] for each in saved]) for name in names)
    del saved  # A large file's hashes take hundreds of megabytes.
    return Fingerprints.of(exact, hashing.filters(rounded)), repeated_share(exact)


def _hash_shards(
    features: Sequence[Feature], rows: TrainingRows, shards: range, resources: Resources
) -> Saved:
    is_training = rows.folds.is_training(None)
    rounded = RoundedHashing.choose(features, rows.sample[0].table, int(np.count_nonzero(is_training)))

    def hash_shard(at: int) -> list[Hashes]:
        table, kept = rows.shard(at), np.flatnonzero(is_training[rows.starts[at] : rows.starts[at + 1]])
        table = table if len(kept) == count_rows(table) else take_rows(table, kept)
        return [hash_rows(features, table), *rounded.hash_rows(features, table)]

    with Crew(lambda: resources.threads) as crew:
        by_filter = zip(*crew.map(hash_shard, shards), strict=True)
    header = {"reading": _describe_reading(features), "rounded": rounded.as_json()}
    return Saved(header, {f"filter {at}": np.concatenate(each) for at, each in enumerate(by_filter)})


def _read_plainly(name: str, column: Column) -> Feature:
    """Make a feature that hashes a column as every built-in part's feature will."""
    if isinstance(column, Categories):
        return CategoryFeature.fit(name, column)
    if isinstance(column, Numbers):
        return NumberFeature(name=name, fill=0, flags_missing=True)
    return SparseFeature(name=name, width=column.width)


def _describe_reading(features: Sequence[Feature]) -> list[Any]:
    """Give all that a row's hash depends on, in a form that JSON keeps."""
    return [
        [each.name, each.ignores_padding, *each.names] if isinstance(each, CategoryFeature) else each.name
        for each in features
    ]
