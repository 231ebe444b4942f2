"""Collecting the errors and warnings about individual rows."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from svmq.core.arrays import Array, Mask
from svmq.core.data.table import Numbers
from svmq.core.specs.results import Rejection
from svmq.store.formats.buffers import from_numpy
from svmq.store.formats.cells.cells import Cells

QUOTED_CHARACTERS = 40
LISTED_REJECTIONS = 20


@dataclass
class Remarks:
    """Records why a row cannot be used, and any warnings about it, by its position among `cells`."""

    cells: Cells
    rejected: dict[int, str] = field(init=False)
    warnings: dict[int, list[str]] = field(default_factory=dict)
    # These are the rows that have a warning about each column's value.
    doubted: dict[str, set[int]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.rejected = self.cells.faults()

    def reject(self, rows: Mask, cause: str) -> None:
        for position in np.flatnonzero(rows).tolist():
            self.rejected.setdefault(position, cause)

    def reject_cells(self, rows: Mask, column: str, problem: str) -> None:
        self._about_cells(rows, column, problem, self.rejected.setdefault)

    def warn(self, rows: Mask, warning: str) -> None:
        for position in rows.nonzero()[0].tolist():
            self._add_warning(position, warning)

    def warn_of_cells(self, rows: Mask, column: str, problem: str) -> None:
        self._about_cells(rows, column, problem, self._add_warning)
        self._doubt(rows, column)

    def warn_of_column(self, rows: Mask, column: str, problem: str) -> None:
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
        ids = self._quoted(id_column, np.array(listed)) if id_column and listed else [""] * len(listed)
        return [
            Rejection(row=first_row + position + 1, id=id_ or None, cause=self.rejected[position])
            for position, id_ in zip(listed, ids, strict=True)
        ]

    def notes(self) -> dict[int, str]:
        return {position: "; ".join(texts) for position, texts in self.warnings.items()} | self.rejected

    def _doubt(self, rows: Mask, column: str) -> None:
        self.doubted.setdefault(column, set()).update(rows.nonzero()[0].tolist())

    def _add_warning(self, position: int, warning: str) -> None:
        self.warnings.setdefault(position, []).append(warning)

    def _about_cells(
        self, rows: Mask, column: str, problem: str, record: Callable[[int, str], object]
    ) -> None:
        if not rows.any():
            return
        positions = np.flatnonzero(rows)
        for position, text in zip(positions.tolist(), self._quoted(column, positions), strict=True):
            record(position, f'column "{column}": "{text}" {problem}')

    def _quoted(self, column: str, positions: Array) -> list[str]:
        texts = (text or "" for text in self.cells.text(column).take(from_numpy(positions)).to_pylist())
        return [
            text if len(text) <= QUOTED_CHARACTERS else f"{text[:QUOTED_CHARACTERS]}..." for text in texts
        ]
