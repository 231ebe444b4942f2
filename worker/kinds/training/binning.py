"""Binning a job's rows once, in a task for each shard, and giving the binned rows to its fits.

Those tasks also copy out the rows that many later steps read (see `Extract`). A job of one shard has no such
tasks: each fit bins the shard itself, which is quicker than another stage.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from svmq.core.arrays import Ints
from svmq.core.data.table import Levels, stack_tables, take_rows
from svmq.core.data.training_rows import Extract, TrainingRows
from svmq.core.parts.tables.binned import BinnedShards, bin_shard
from svmq.core.parts.tables.bins import Binner
from svmq.core.records import Record
from svmq.core.training.stages import next_stage
from svmq.store.ledger.outcomes import Done, Outcome, Stage
from svmq.store.storage import host_copies
from svmq.store.storage.bundles import pack_flat, unpack_flat
from svmq.store.storage.example_files import (
    Get,
    levels_as_json,
    levels_from_json,
    load_features,
    save_features,
)
from svmq.store.storage.files import Files, StoredFile, job_folder
from svmq.worker.context import TaskContext
from svmq.worker.kinds.training.job_plan import JobPlan
from svmq.worker.kinds.training.repairing import get_repairable


class Binning(NamedTuple):
    """All that is needed to bin a shard. `extracted` has the rows of each extract."""

    binner: Binner
    levels: dict[str, Levels]
    extracted: Sequence[Ints]

    def save(self, files: Files, folder: str) -> StoredFile:
        header = {"binner": self.binner.as_json(), "levels": levels_as_json(self.levels)}
        arrays = {str(at): rows.astype(np.int32) for at, rows in enumerate(self.extracted)}
        return files.put(folder, pack_flat(header, arrays))

    @classmethod
    def load(cls, get: Get, stored: StoredFile) -> Self:
        header, arrays = unpack_flat(get(stored))
        extracted = [rows.astype(np.int64) for rows in arrays.values()]
        return cls(Binner.model_validate(header["binner"]), levels_from_json(header["levels"]), extracted)


class ShardToBin(Record):
    """A shard's `features`, which are those of the training's rows from `start` up to `stop`."""

    features: StoredFile
    start: int
    stop: int


class BinnedShard(Record):
    """A shard's `bins`, as the bare bytes of an array, and its part of each extract."""

    bins: StoredFile
    dtype: str
    extracts: tuple[StoredFile, ...]


def first_stage(job_plan: JobPlan, rows: TrainingRows, features: Sequence[StoredFile]) -> Stage:
    """Give the stage that follows a job's plan, which bins the shards if that is needed."""
    assert job_plan.prepared is not None
    if job_plan.prepared.binning is None or len(features) == 1:
        return job_plan.as_tasks(next_stage(job_plan.prepared.plan, []))
    starts = rows.starts.tolist()
    shards = (
        ShardToBin(features=each, start=starts[at], stop=starts[at + 1]) for at, each in enumerate(features)
    )
    tasks = [job_plan.task("bin", f"bin shard {at + 1}", shard.as_json()) for at, shard in enumerate(shards)]
    return Stage(tasks, job_plan.task("start", "start the fits"))


def run_bin(context: TaskContext) -> Outcome:
    prepared, shard = JobPlan.model_validate(context.job.plan).prepared, ShardToBin(**context.task.args)
    assert prepared is not None
    assert prepared.binning is not None
    files, folder, get = context.store.files, job_folder(context.job.id), partial(get_repairable, context)
    binning = Binning.load(get, prepared.binning)
    table = stack_tables([load_features(get, shard.features)], binning.levels)
    bins = bin_shard(binning.binner, table)
    here = (rows[slice(*rows.searchsorted([shard.start, shard.stop]))] for rows in binning.extracted)
    binned = BinnedShard(
        bins=files.put(folder, bins.tobytes()),
        dtype=bins.dtype.str,
        extracts=[save_features(files, folder, take_rows(table, rows - shard.start)) for rows in here],
    )
    return Done(binned.as_json())


def run_start(context: TaskContext) -> Outcome:
    job_plan = JobPlan.model_validate(context.job.plan)
    assert job_plan.prepared is not None
    return Done({}, job_plan.as_tasks(next_stage(job_plan.prepared.plan, [])))


def list_extracts(context: TaskContext, binning: Binning) -> list[Extract]:
    get, shards = partial(get_repairable, context), _binned_shards(context)
    return [
        Extract(rows, [partial(load_features, get, shard.extracts[at]) for shard in shards])
        for at, rows in enumerate(binning.extracted)
    ]


@contextmanager
def binned_rows(context: TaskContext, binner: Binner, rows: TrainingRows) -> Iterator[BinnedShards]:
    """Give the job's binned rows, which are mapped from the copy that this host's fits share."""
    if len(rows.stored) == 1:
        yield BinnedShards(binner, [bin_shard(binner, rows.shard(0))])
        return
    shards, columns = _binned_shards(context), len(binner.features)
    dtype = np.dtype(shards[0].dtype)
    parts = [
        (shard.bins, columns * stored.rows * dtype.itemsize)
        for shard, stored in zip(shards, rows.stored, strict=True)
    ]
    folder = context.store.settings.home_folder(host_copies.FOLDER)
    with host_copies.mapped(folder, partial(get_repairable, context), parts) as views:
        yield BinnedShards(binner, [np.frombuffer(view, dtype).reshape(columns, -1) for view in views])


def _binned_shards(context: TaskContext) -> list[BinnedShard]:
    return [BinnedShard.model_validate(task.result) for task in context.finished("bin")]
