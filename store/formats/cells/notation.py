"""Inferring from a whole file the decimal mark (as in 1,234) and the date order (as in 01/02/2024)."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from svmq.core.arrays import Ints, Mask
from svmq.core.specs.reading import DateOrder, DecimalMark, Example, Notation, ReadOptions
from svmq.store.formats.buffers import from_numpy, joined_bytes, scalar, to_mask, to_numpy
from svmq.store.formats.cells.columns import NUMBER_TYPES, cell_texts
from svmq.store.formats.cells.decimals import decimal_places, mark_of
from svmq.store.formats.cells.numbers import MARKS, NUMBER_WITH, dressed
from svmq.store.formats.readers.source import trim

_OTHER_MARK: dict[DecimalMark, DecimalMark] = {".": ",", ",": "."}
_SMALL, _LARGE = r"(?:0?[1-9]|1[0-2])", r"(?:1[3-9]|2\d|3[01])"
_DATE = r"^\s*{}[-/.]{}[-/.]\d\d(?:\d\d)?(?:$|[\sT,])"
_PERCENTAGE = r"^[-+]?\d[\d.,]*\s?%$"
_BARE_NUMBER = r"^-?(?:(?:[1-9]\d+|[2-9])(?:[.,]\d+)?|1[.,]0*[1-9]\d*)$"
_PROBED_CELLS = 100
# Trust a column's decimal mark only if it has more than one unambiguous cell per this many ambiguous ones.
# With three decimals, one number in ten drops a trailing zero and so is unambiguous. A far lower rate
# suggests stray cells.
_DOUBTS_PER_PROOF = 20


@dataclass
class ColumnClues:
    """Counts a column's cells that can be read in one way only, and keeps examples of ambiguous ones."""

    favours_point: bool
    marks: Counter[DecimalMark] = field(default_factory=Counter)
    doubts: int = 0
    doubtful_numbers: dict[DecimalMark, Example] = field(default_factory=dict)
    orders: set[DateOrder] = field(default_factory=set)
    doubtful_date: Example | None = None
    has_percentages: bool = False
    # This is the first number above 1 with no per cent sign. A smaller one is taken for a share.
    bare_number: Example | None = None
    # The start of the file showed this mark to be the decimal mark, or that the column holds dates.
    proven_mark: DecimalMark | None = None
    has_dates: bool = False

    def __post_init__(self) -> None:
        self._probed = False

    def for_later_rows(self) -> Self:
        """Return clues for a later piece of the file, which know only what need not be looked for again."""
        return type(self)(
            self.favours_point,
            has_percentages=self.has_percentages,
            proven_mark=self._settled_mark(),
            bare_number=self.bare_number,
            has_dates=bool(self.has_dates or self.orders or self.doubtful_date),
        )

    def as_head(self, rows_to_come: int) -> Self:
        """Keep the counts of a file's first rows only if they settle the mark, whatever so many rows hold."""
        if self._settled_mark() and self.marks.total() * _DOUBTS_PER_PROOF > self.doubts + rows_to_come:
            return self
        return replace(self.for_later_rows(), proven_mark=None)

    def extend(self, later: Self, first_row: int) -> None:
        """Add the clues of a later piece, whose rows were counted from its own start."""

        def moved(example: Example | None) -> Example | None:
            return example and Example(text=example.text, row=example.row + first_row)

        # As in `add`, more cells with a mark that is settled do not unsettle it.
        if {*later.marks, *later.doubtful_numbers} != {self._settled_mark()}:
            self.marks += later.marks
            self.doubts += later.doubts
            for mark, example in later.doubtful_numbers.items():
                self.doubtful_numbers.setdefault(mark, moved(example) or example)
        self.orders |= later.orders
        self.doubtful_date = self.doubtful_date or moved(later.doubtful_date)
        self.has_percentages |= later.has_percentages
        self.bare_number = self.bare_number or moved(later.bare_number)

    def add(self, cells: pa.Array, rows: Ints, sound: pa.Array | None) -> None:
        """Collect clues from these cells. Skip rows that are not `sound`, whose cells may have shifted."""
        mark = mark_of(cells.type)
        if cells.type in NUMBER_TYPES or (mark and mark == self._settled_mark()):
            self._look_for_a_bare_number(cells, rows, sound)
        elif mark and sound is None and 3 not in (places := decimal_places(cells)):
            # Only three digits after a mark can be a group of thousands.
            self.marks += Counter({mark: int(np.count_nonzero(places))})
            self._look_for_a_bare_number(cells, rows, sound)
        elif cells.type == pa.string() or mark:
            self._add_texts(cell_texts(cells) if mark else cells, rows, sound)
        elif pa.types.is_run_end_encoded(cells.type):
            lasts = to_numpy(cells.run_ends, np.int32) - 1
            self._add_texts(cells.values, rows[lasts], sound and sound.take(from_numpy(lasts)))

    def _settled_mark(self) -> DecimalMark | None:
        if not self.marks:
            return self.proven_mark
        return next(iter(self.marks)) if len(self.marks) == 1 and self.trusts_own_marks() else None

    def _add_texts(self, cells: pa.Array, rows: Ints, sound: pa.Array | None) -> None:
        if not (data := joined_bytes(cells)):
            return
        if b"%" in data and not self.has_percentages:
            self.has_percentages = bool(_matching(_sound_cells(cells, sound), _PERCENTAGE).any())
        self._look_for_a_bare_number(cells, rows, sound)
        present = [mark for mark in MARKS if mark.encode() in data]
        if present and present != [self._settled_mark()]:
            self._add_numbers(_sound_cells(cells, sound), rows, present)
        if (b"/" in data or b"-" in data or b"." in data) and self._may_hold_dates(cells):
            self._add_dates(_sound_cells(cells, sound), rows)

    def _look_for_a_bare_number(self, cells: pa.Array, rows: Ints, sound: pa.Array | None) -> None:
        """Note a number above 1 that has no % sign. Until a percentage is seen, few cells are tried."""
        if self.bare_number is None and (self.has_percentages or not self._probed):
            self._probed, some = True, slice(None if self.has_percentages else _PROBED_CELLS)
            probed = _sound_cells(cell_texts(cells[some]), sound and sound[some])
            if (bare := _matching(probed, _BARE_NUMBER)).any():
                self.bare_number = _first(probed, bare, rows)

    def trusts_own_marks(self) -> bool:
        return self.marks.total() * _DOUBTS_PER_PROOF > self.doubts

    def _add_numbers(self, cells: pa.Array, rows: Ints, present: list[DecimalMark]) -> None:
        fits = {mark: _matching(cells, NUMBER_WITH[mark]) for mark in MARKS}
        for mark in MARKS:
            self.marks += Counter({mark: int((fits[mark] & ~fits[_OTHER_MARK[mark]]).sum())})
        either = fits["."] & fits[","]
        for mark in present if either.any() else ():
            doubtful = either & to_mask(pc.match_substring(cells, mark))
            if not doubtful.any():
                continue
            self.doubts += int(doubtful.sum())
            self.doubtful_numbers.setdefault(mark, _first(cells, doubtful, rows))
            # A writer either pads decimals with zeros (950,000 and 1,230) or does not (950 and 1,23). So 950
            # and 1,230 in one column show that the mark separates thousands.
            if mark == "," or not self.favours_point:
                ends_in_zero = doubtful & _matching(cells, rf"[{mark}]\d\d0")
                if ends_in_zero.any() and _matching(cells, dressed(r"[1-9]\d\d")).any():
                    self.marks[_OTHER_MARK[mark]] += int(ends_in_zero.sum())

    def _may_hold_dates(self, cells: pa.Array) -> bool:
        if self.has_dates or self.orders or self.doubtful_date:
            return True
        return bool(_matching(cells[:_PROBED_CELLS], r"^\s*\d\d?[-/.]\d\d?[-/.]").any())

    def _add_dates(self, cells: pa.Array, rows: Ints) -> None:
        if _matching(cells, _DATE.format(_LARGE, _SMALL)).any():
            self.orders.add("dmy")
        if _matching(cells, _DATE.format(_SMALL, _LARGE)).any():
            self.orders.add("mdy")
        if not self.doubtful_date and (doubtful := _matching(cells, _DATE.format(_SMALL, _SMALL))).any():
            self.doubtful_date = _first(cells, doubtful, rows)


def settle(
    columns: Sequence[ColumnClues], typed: Collection[int], options: ReadOptions
) -> tuple[Notation, ...]:
    """Choose each column's notation from its own cells, or else from the other columns if they agree."""
    written = [column for position, column in enumerate(columns) if position not in typed]
    file_marks = {mark for column in written if column.trusts_own_marks() for mark in column.marks}
    file_orders = {order for column in columns for order in column.orders}
    notations = []
    for position, column in enumerate(columns):
        decimal = "." if position in typed else options.decimal or _decimal_mark(column, file_marks)
        orders = column.orders or file_orders
        order = options.date_order or (next(iter(orders)) if len(orders) == 1 else None)
        example = column.doubtful_numbers.get(",") or column.doubtful_numbers.get(".")
        notations.append(
            Notation(
                decimal=decimal,
                date_order=order,
                doubtful_number=None if decimal else example,
                doubtful_date=None if order else column.doubtful_date,
                bare_among_percentages=column.bare_number if column.has_percentages else None,
            )
        )
    return tuple(notations)


def _decimal_mark(column: ColumnClues, file_marks: set[DecimalMark]) -> DecimalMark | None:
    trusted = column.trusts_own_marks()
    marks = set(column.marks) if trusted else file_marks
    if column.favours_point and "," not in column.doubtful_numbers:
        if marks != {","}:
            return "."
        # Decimal commas in other columns are not enough evidence to read this column's 1.234 as 1234.
        return "," if trusted else None
    return next(iter(marks)) if len(marks) == 1 and marks >= column.marks.keys() else None


def _sound_cells(cells: pa.Array, sound: pa.Array | None) -> pa.Array:
    return trim(cells if sound is None else pc.if_else(sound, cells, scalar("")))


def _matching(cells: pa.Array, pattern: str) -> Mask:
    return to_mask(pc.match_substring_regex(cells, pattern))


def _first(cells: pa.Array, chosen: Mask, rows: Ints) -> Example:
    position = int(np.argmax(chosen))
    return Example(text=cells[position].as_py(), row=rows[position] + 1)
