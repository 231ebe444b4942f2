"""A job's training rows as stored files: the features in parts, and one file with all the rest."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from svmq.core.arrays import Array, Ints, distinct
from svmq.core.data.examples import Examples
from svmq.core.data.folds import Folds, most_judged_rows
from svmq.core.data.sampling import Sample, even_sample, sample_by_class, witnesses
from svmq.core.data.table import (
    Categories,
    Levels,
    Numbers,
    SparseRows,
    Table,
    count_rows,
    stack_tables,
    take_rows,
)
from svmq.store.storage import bundles
from svmq.store.storage.files import Files, StoredFile

# With no more than this, a task keeps the parts that it has read.
_KEPT_CELLS = 40_000_000
_SAMPLED_CELLS = 10_000_000
_WITNESS_WEIGHT = 1e-6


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
    levels: Mapping[str, Levels],
    protected: Mapping[str, Categories],
) -> StoredFile:
    """The examples' features are those in `parts`, end to end, with these `levels` and words."""
    arrays: dict[str, Array] = {"truth": examples.truth, "weights": examples.weights, "folds": folds.of_row}
    if len(examples) > (most := most_judged_rows(len(examples.labels))):
        rows, factors = sample_by_class(examples.truth, most)
        # A small fold may have been passed over, and each needs a row to score.
        more = np.flatnonzero(~np.isin(folds.of_row, distinct(folds.of_row[rows])))
        more = more[np.unique(folds.of_row[more], return_index=True)[1]]
        arrays["judged"], order = np.unique(np.r_[rows, more], return_index=True)
        arrays["factors"] = np.r_[factors, np.ones(len(more))][order]
    if folds.tested is not None:
        arrays["tested"] = folds.tested
    arrays |= {f"protected {at}": each.codes.astype(np.int8) for at, each in enumerate(protected.values())}
    if folds.groups is not None:
        arrays["groups"] = folds.groups
    header = {"parts": parts, "labels": examples.labels, "forward": folds.forward}
    header["names"] = {name: each.names for name, each in levels.items()}
    header["spellings"] = {name: each.spellings for name, each in levels.items()}
    header["protected"] = {name: groups.names for name, groups in protected.items()}
    return files.put(folder, bundles.pack(header, arrays))


class StoredExamples:
    """The `outline` has every row but no features, which are read a part at a time.

    The `judged` rows are those that validation scores: all, unless there are very many.
    """

    def __init__(self, files: Files, stored: StoredFile) -> None:
        self._files, (self._header, arrays) = files, bundles.unpack(files.get(stored))
        self.outline = Examples({}, arrays["truth"], arrays["weights"], tuple(self._header["labels"]))
        self.folds = Folds(
            arrays["folds"], self._header["forward"], arrays.get("groups"), arrays.get("tested")
        )
        self.protected = {
            name: Categories(arrays[f"protected {at}"], tuple(groups))
            for at, (name, groups) in enumerate(self._header.get("protected", {}).items())
        }
        self.judged = (
            Sample(arrays["judged"], arrays["factors"]) if "judged" in arrays else Sample.whole(len(self))
        )
        # A job that 0.1.0 began has its features in this file.
        self._kept = [] if "parts" in self._header else [_as_table(self._header, arrays)]

    def __len__(self) -> int:
        return len(self.outline)

    @cached_property
    def columns(self) -> int:
        return len(next(self._parts()))

    def judged_outline(self) -> tuple[Examples, Folds]:
        """Of the judged rows alone, each weighing as much as those that it stands for."""
        examples = self.outline.take(self.judged.rows)
        return replace(examples, weights=examples.weights * self.judged.factors), self.folds.take(
            self.judged.rows
        )

    def held_out_outline(self, fold: int) -> Examples:
        judged, folds = self.judged_outline()
        return judged.take(folds.validation_rows(fold))

    def held_out(self, fold: int) -> Ints:
        return np.extract(self.folds.of_row[self.judged.rows] == fold, self.judged.rows)

    def parts(self, rows: Ints) -> Iterator[Table]:
        """The features of these rising rows."""
        first = 0
        for part in self._parts():
            count = count_rows(part)
            here = rows[slice(*np.searchsorted(rows, [first, first + count]))] - first
            if len(here):
                yield dict(part) if len(here) == count else take_rows(part, here)
            first += count

    def take(self, rows: Ints) -> Examples:
        return replace(self.outline.take(rows), table=self._stacked(self.parts(rows)))

    def sample(self, rows: Ints, most: int) -> tuple[Examples, Ints]:
        """Some of these rows, and which. Others, at next to no weight, show every column's whole range."""
        most = min(most, _SAMPLED_CELLS // self.columns)
        if len(rows) <= most:
            return self.take(rows), rows
        drawn, first = even_sample(len(rows), most), 0
        tables, places = [], np.empty(0, np.int64)
        shown: list[Table] = []
        for part in self.parts(rows):
            count = count_rows(part)
            tables.append(
                take_rows(part, drawn[slice(*np.searchsorted(drawn, [first, first + count]))] - first)
            )
            both = self._stacked([*shown, take_rows(part, found := witnesses(part))])
            kept = witnesses(both)
            shown, places, first = [take_rows(both, kept)], np.r_[places, found + first][kept], first + count
        chosen, order = np.unique(np.r_[drawn, places], return_index=True)
        examples, table = self.outline.take(rows[chosen]), take_rows(self._stacked([*tables, *shown]), order)
        weights = examples.weights * np.where(order < len(drawn), 1, _WITNESS_WEIGHT)
        return replace(examples, table=table, weights=weights), rows[chosen]

    def _parts(self) -> Iterator[Table]:
        yield from list(self._kept)
        for stored in self._header.get("parts", ())[len(self._kept) :]:
            part = self._stacked([load_features(self._files, StoredFile(**stored))])
            if len(self) * len(part) <= _KEPT_CELLS:
                self._kept.append(part)
            yield part

    def _stacked(self, tables: Iterable[Table]) -> Table:
        parts = list(tables)
        return stack_tables(parts, self._levels) if "names" in self._header else parts[0]

    @cached_property
    def _levels(self) -> dict[str, Levels]:
        spellings = self._header.get("spellings", {})
        return {
            name: Levels(tuple(names), tuple(spellings.get(name, ())))
            for name, names in self._header["names"].items()
        }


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
