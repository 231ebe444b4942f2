"""Reading one shard of a training file, with the column types that the survey chose."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from svmq.core.arrays import Array, Floats, Ints, Mask
from svmq.core.data.counts import spread_counts
from svmq.core.data.hashing import Hashes, hash_bytes, mix
from svmq.core.data.labels import match_labels, quote_some
from svmq.core.data.names import name_key
from svmq.core.data.previews import Preview
from svmq.core.data.table import Categories, Column, Numbers, Table, take_rows, word_positions
from svmq.core.errors import UsageError
from svmq.core.specs.jobs import FitSpec
from svmq.core.training.survey import Survey
from svmq.store.formats.buffers import from_numpy, offsets, strings, text_buffer, to_mask
from svmq.store.formats.cells import dates, numbers
from svmq.store.formats.cells.cells import MISSING_MARKERS, Cells
from svmq.store.formats.packing import pack_table, unpack_table
from svmq.store.rows import sparse
from svmq.store.rows.benchmarks import read_benchmark
from svmq.store.rows.remarks import Remarks
from svmq.store.rows.targets import read_target
from svmq.store.storage.bundles import pack_flat, unpack_flat

LABEL, WEIGHT, TIME, BORROWER, COPY = "label", "weight", "time", "borrower", "copy"
BENCHMARK = "benchmark"
_PROTECTED = "protected "


class ShardOutline(NamedTuple):
    """The few columns of one shard that labels and folds are made from, for every accepted row.

    Among the `arrays`, a label is a position in `labels` or a regression's number, and
    a borrower is the hash of an id or a group.
    `protected` has a table with the text of each protected column. `spelling_counts` counts each
    spelling of a category or special word among the rows that are kept.
    """

    labels: Sequence[str]
    arrays: dict[str, Array]
    protected: dict[str, pa.Table]
    spelling_counts: dict[str, list[tuple[str, int]]]

    def pack(self) -> bytes:
        texts = {
            _PROTECTED + name: np.frombuffer(pack_table(its), np.uint8)
            for name, its in self.protected.items()
        }
        return pack_flat([self.labels, list(self.protected), self.spelling_counts], self.arrays | texts)

    @classmethod
    def unpack(cls, data: bytes) -> "ShardOutline":
        (labels, names, spelling_counts), arrays = unpack_flat(data)
        protected = {name: unpack_table(arrays.pop(_PROTECTED + name).tobytes()) for name in names}
        # The arrays are copied, so that each can be freed by itself.
        return cls(labels, {name: each.copy() for name, each in arrays.items()}, protected, spelling_counts)


@dataclass(frozen=True)
class TrainingShard:
    """The parsed rows of one shard of a training file.

    `features` has the features of the accepted rows whose weight is above zero, and `kept` is their number.
    If the weights count loans, an aggregated row is repeated once for each loan, here and in the `outline`.
    """

    features: Table
    kept: int
    preview: Preview
    outline: ShardOutline


def read_shard(remarks: Remarks, spec: FitSpec, survey: Survey, first_row: int) -> TrainingShard:
    """Parse `remarks.cells`, which start at `first_row` of the file, and record unusable rows in `remarks`.

    The caller must already have applied the spec's missing-value markers to the cells.
    """
    plain = remarks.cells.without_own_markers()
    targets = read_target(remarks, survey.target) if spec.task == "regression" else None
    if targets is None:
        _reject_bad_labels(remarks, survey.target, spec.labels)
    features = _read_features(remarks, survey)
    weights = read_weights(remarks, spec.weight)
    outline: dict[str, Array] = {}
    if spec.group is not None:
        groups = plain.categories(spec.group, survey.group_names)
        remarks.reject(groups.codes < 0, f'column "{spec.group}": the group is missing')
        outline[BORROWER] = _hash_texts(strings([*map(name_key, groups.names), ""]))[groups.codes]
    # An aggregated row's id is not a borrower's id, so it must not keep the row's loans in one fold.
    elif not survey.counted and (column := borrower_column(spec)):
        outline[BORROWER] = _hash_ids(plain.text(column), first_row)
    if spec.time is not None:
        # If --test-from has no time zone, compare it with each row's date as written, ignoring zones.
        as_written = spec.test_from is not None and not dates.names_its_zone(spec.test_from)
        outline[TIME], _ = plain.times(spec.time, survey.time_is_dated, as_written)
        remarks.reject_cells(np.isnan(outline[TIME]), spec.time, "is not a date or a number")
    if survey.benchmark:
        outline[BENCHMARK] = read_benchmark(remarks.cells, survey.benchmark)
    accepted, weights = spread_counts(
        np.flatnonzero(remarks.accepted()), weights, survey.counted.per_row if survey.counted else None
    )
    kept = accepted[weights[accepted] > 0]
    if spec.weight is not None:
        outline[WEIGHT] = weights
    spelling_counts = {
        name: _count_spellings(plain, name, kept[named[kept]])
        for name, column in features.items()
        if (named := _named_rows(column)) is not None
    }
    if survey.counted or len(kept) < len(plain):
        features = take_rows(features, kept)
    since = read_test_from(spec, survey)
    training = np.arange(len(kept)) if since is None else np.flatnonzero(outline[TIME][kept] < since)
    preview = Preview.of(features, training, kept + first_row, plain.layout.rows)
    arrays = {name: each[accepted] for name, each in outline.items()}
    labels, arrays[LABEL] = (
        _pick_labels(plain, survey.target, accepted) if targets is None else ([], targets[accepted])
    )
    if survey.counted:
        arrays[COPY] = np.diff(accepted, prepend=-1) == 0
    protected = {
        name: pa.Table.from_arrays([plain.text(name).take(from_numpy(accepted))], names=[name])
        for name in survey.protected
    }
    return TrainingShard(
        features, len(kept), preview, ShardOutline(labels, arrays, protected, spelling_counts)
    )


def read_test_from(spec: FitSpec, survey: Survey) -> float | None:
    if not spec.test_from:
        return None
    read = dates.readings if survey.time_is_dated else numbers.readings
    if len(times := set(read(spec.test_from.strip()).values())) != 1:
        example = (
            "a date such as 2018-10-01" if survey.time_is_dated else "a number, as the --time column holds"
        )
        raise UsageError(f'--test-from takes {example}, and not "{spec.test_from}".')
    return times.pop()


def _pick_labels(cells: Cells, target: str, rows: Ints) -> tuple[list[str], Ints]:
    """Return the spellings of these rows' labels, and which of them each row has."""
    spellings, picks = cells.spellings(target)
    is_used = np.bincount(picks[rows], minlength=len(spellings)) > 0
    places = (np.cumsum(is_used) - 1).astype(np.min_scalar_type(len(spellings)))
    return list(compress(spellings, is_used)), places[picks[rows]]


def _hash_ids(ids: pa.Array, first_row: int) -> Hashes:
    """Hash each row's id. A row that has none is a borrower of its own, so its row number is hashed."""
    blank = to_mask(pc.is_in(pc.utf8_lower(ids), strings(sorted(MISSING_MARKERS))))
    hashes = _hash_texts(ids)
    hashes[blank] = mix(~(np.flatnonzero(blank) + first_row).astype(np.uint64))
    return hashes


def _hash_texts(texts: pa.Array) -> Hashes:
    bounds = offsets(texts)
    return hash_bytes(np.frombuffer(text_buffer(texts), np.uint8), bounds - bounds[0])


def _named_rows(column: Column) -> Mask | None:
    """Find the rows that hold a category or a word, if the column has any."""
    if isinstance(column, Categories):
        return column.codes >= 0
    return word_positions(column.values) >= 0 if isinstance(column, Numbers) and column.words else None


def _count_spellings(cells: Cells, name: str, rows: Ints) -> list[tuple[str, int]]:
    spellings, picks = cells.spellings(name)
    counts = np.bincount(picks[rows])
    return [(spellings[at], int(counts[at])) for at in np.flatnonzero(counts).tolist()]


def borrower_column(spec: FitSpec) -> str | None:
    """Name the column whose rows stay in one fold: --group, or else the id unless --time is given."""
    return spec.group or (spec.id if spec.cv and spec.time is None else None)


def read_weights(remarks: Remarks, column: str | None) -> Floats:
    if column is None:
        return np.ones(len(remarks.cells))
    weights = remarks.cells.without_own_markers().numbers(column)[0].values
    remarks.reject_cells(~(weights >= 0), column, "is not a weight of zero or more")
    return weights


def _reject_bad_labels(remarks: Remarks, target: str, named: tuple[str, ...]) -> None:
    classes = remarks.cells.labels(target)
    remarks.reject(classes.codes < 0, f'column "{target}": the label is missing')
    if named:
        others = match_labels(classes, named) < 0
        remarks.reject_cells(others, target, f"is none of the labels ({quote_some(named)})")


def _read_features(remarks: Remarks, survey: Survey) -> Table:
    cells = remarks.cells
    table: Table = {}
    for name, column in survey.features.items():
        if column.kind == "number":
            table[name] = remarks.read_numbers(name, words=column.words)
        elif column.indices is not None:
            table |= sparse.as_columns(cells.sparse(name), range(*column.indices))
        elif column.kind == "sparse":
            table[name] = cells.sparse(name)
        else:
            table[name] = cells.categories(name, column.names)
    return table
