"""A training's rows, seen through only some of their columns."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial

from svmq.core.arrays import Ints
from svmq.core.data.examples import Examples
from svmq.core.data.table import Table
from svmq.core.data.training_rows import Extract, Loader, TrainingRows


def with_columns(rows: TrainingRows, names: Collection[str]) -> TrainingRows:
    def pick(table: Table) -> Table:
        return {name: column for name, column in table.items() if name in names}

    def load(loader: Loader) -> Table:
        return pick(loader())

    def load_sample() -> tuple[Examples, Ints]:
        return replace(rows.sample[0], table=pick(rows.sample[0].table)), rows.sample[1]

    def list_extracts() -> list[Extract]:
        return [
            each._replace(loaders=[partial(load, its) for its in each.loaders]) for each in rows.extracts()
        ]

    stored = [shard._replace(load=partial(load, shard.load)) for shard in rows.stored]
    return replace(rows, columns=len(names), stored=stored, load_sample=load_sample, extracts=list_extracts)
