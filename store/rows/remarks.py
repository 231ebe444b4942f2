"""Collecting the errors and warnings about individual rows."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from svmq.core.arrays import Ints, Mask
from svmq.core.data.table import Numbers
from svmq.core.specs.results import Rejection
from svmq.store.formats.buffers import from_numpy, scalar, strings, to_numpy
from svmq.store.formats.cells.cells import Cells

QUOTED_CHARACTERS = 40
LISTED_REJECTIONS = 20


@dataclass
class Remarks:
    """Records why a row cannot be used, and any warnings about it, by its position among `cells`."""

    cells: Cells
    rejected: dict[int, str] = field(init=False)
    # These are the rows that have a warning about each column's value.
    doubted: dict[str, Ints] = field(default_factory=dict)
    # Each entry has some rows, and the place in `_texts` of the warning for each of them.
    _warnings: list[tuple[Ints, Ints]] = field(default_factory=list)
    _texts: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.rejected = self.cells.faults()

    def reject(self, rows: Mask, cause: str) -> None:
        for position in np.flatnonzero(rows).tolist():
            self.rejected.setdefault(position, cause)

    def reject_cells(self, rows: Mask, column: str, problem: str) -> None:
        if rows.any():
            causes, picks = self._about_cells(positions := np.flatnonzero(rows), column, problem)
            for position, pick in zip(positions.tolist(), picks.tolist(), strict=True):
                self.rejected.setdefault(position, causes[pick])

    def warn(self, rows: Mask, warning: str) -> None:
        if rows.any():
            positions = np.flatnonzero(rows)
            self._add_warnings(positions, [warning], np.zeros_like(positions))

    def warn_of_cells(self, rows: Mask, column: str, problem: str) -> None:
        if rows.any():
            positions = np.flatnonzero(rows)
            self._add_warnings(positions, *self._about_cells(positions, column, problem))
            self._doubt(rows, column)

    def warn_of_column(self, rows: Mask, column: str, problem: str) -> None:
        if rows.any():
            self.warn(rows, f'column "{column}": {problem}')
            self._doubt(rows, column)

    def read_numbers(self, column: str, flag: bool = False, words: tuple[str, ...] = ()) -> Numbers:
        numbers, bad = self.cells.numbers(column, flag, words)
        self.reject_cells(bad, column, "is not a number")
        return numbers

    def accepted(self) -> Mask:
        mask = np.ones(len(self.cells), bool)
        mask[list(self.rejected)] = False
        return mask

    def first_rejections(self, first_row: int = 0, id_column: str | None = None) -> list[Rejection]:
        listed = sorted(self.rejected)[:LISTED_REJECTIONS]
        ids = (
            _quoted(self._cells_at(id_column, np.array(listed)))
            if id_column and listed
            else [""] * len(listed)
        )
        return [
            Rejection(row=first_row + position + 1, id=id_ or None, cause=self.rejected[position])
            for position, id_ in zip(listed, ids, strict=True)
        ]

    def notes(self) -> pa.Array:
        """Give each row's cause of rejection, or else its warnings in the order that they came, or null."""
        if not self._warnings and not self.rejected:
            return pa.nulls(len(self.cells), pa.string())
        accepted, rejected = self.accepted(), np.fromiter(self.rejected, np.int64)
        entries = [(rows[accepted[rows]], picks[accepted[rows]]) for rows, picks in self._warnings]
        entries.append((rejected, len(self._texts) + np.arange(len(rejected))))
        rows, picks = map(np.concatenate, zip(*entries, strict=True))
        texts = strings([*self._texts, *self.rejected.values()])
        in_order = texts.take(from_numpy(picks[np.argsort(rows, kind="stable")]))
        counts = np.bincount(rows, minlength=len(self.cells))
        starts = from_numpy(np.append(0, np.cumsum(counts)).astype(np.int32))
        return pc.binary_join(
            pa.ListArray.from_arrays(starts, in_order, mask=from_numpy(counts == 0)), scalar("; ")
        )

    def _doubt(self, rows: Mask, column: str) -> None:
        doubted = rows.copy()
        doubted[self.doubted.get(column, [])] = True
        self.doubted[column] = np.flatnonzero(doubted)

    def _add_warnings(self, positions: Ints, texts: list[str], picks: Ints) -> None:
        self._warnings.append((positions, len(self._texts) + picks))
        self._texts += texts

    def _about_cells(self, positions: Ints, column: str, problem: str) -> tuple[list[str], Ints]:
        """Word a problem once for each distinct cell. Return those texts, and which one each row has."""
        coded = self._cells_at(column, positions).dictionary_encode(null_encoding="encode")
        texts = [f'column "{column}": "{text}" {problem}' for text in _quoted(coded.dictionary)]
        return texts, to_numpy(coded.indices, np.int32)

    def _cells_at(self, column: str, positions: Ints) -> pa.Array:
        return self.cells.text(column).take(from_numpy(positions))


def _quoted(cells: pa.Array) -> list[str]:
    texts = (text or "" for text in cells.to_pylist())
    return [text if len(text) <= QUOTED_CHARACTERS else f"{text[:QUOTED_CHARACTERS]}..." for text in texts]
