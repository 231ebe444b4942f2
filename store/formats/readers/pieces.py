"""Reading the pieces of a file in any order, with the same outcome as reading it from start to end.

A piece is read on assumptions about the pieces around it. Its findings show whether those were right, and a
piece that assumed wrongly is read again.
"""

import io
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import islice

import pyarrow as pa

from svmq.core.records import Record
from svmq.core.specs.reading import Layout, ReadOptions
from svmq.store.formats.cells.columns import stack_rows
from svmq.store.formats.cells.notation import ColumnClues
from svmq.store.formats.cells.typed import RecordColumns
from svmq.store.formats.readers import delimited
from svmq.store.formats.readers.archive import join_part
from svmq.store.formats.readers.cutting import Cut, Span
from svmq.store.formats.readers.opening import as_batches, layout_of, open_file
from svmq.store.formats.readers.source import Description, Rows, Source, check_column_count
from svmq.store.formats.readers.text import BLOCK_CHARACTERS, decode_blocks
from svmq.store.formats.streams import Padded, copied

_HEAD_BYTES = 400_000
_HEAD_ROWS = 5_000


class Head(Record):
    """What the first rows of an input showed, which every piece is read with.

    Later releases read it to restart a job, so new fields need defaults. `regular` is true if each of
    their lines was a row, so that a count of lines is likely to be one of rows.
    """

    name: str
    options: ReadOptions
    layout: Layout
    favours_point: bool
    clues: list[ColumnClues]
    regular: bool

    def describe(self, later_columns: Sequence[str]) -> Description:
        return Description(
            [*self.layout.columns, *later_columns],
            favours_point=self.favours_point,
            index_columns=self.layout.index_columns,
            category_columns=self.layout.category_columns,
            format=self.layout.format,
        )


class Assumptions(Record):
    """What a piece takes for granted. The defaults are nearly always right.

    `unfinished` is the start of a row that the piece before did not end. `later_columns` are those that
    earlier lines of JSON added to the head's, and `percentages` the positions of those in which earlier
    pieces found a per cent sign. `ends` says that no row of the same file follows the piece.
    """

    unfinished: str = ""
    later_columns: tuple[str, ...] = ()
    percentages: tuple[int, ...] = ()
    ends: bool = False


class Findings(Record):
    """What reading a piece showed. `clues` has only the columns in which it found any."""

    assumed: Assumptions
    rows_by_span: list[int]
    later_columns: tuple[str, ...]
    unfinished: str
    notes: list[str]
    typed_columns: list[int]
    sparse_width: int
    last_line_ended: bool
    clues: dict[int, ColumnClues]

    @property
    def rows(self) -> int:
        return sum(self.rows_by_span)


def read_head(first: Cut, name: str, options: ReadOptions) -> tuple[Head, pa.Table]:
    """Read the first rows of an input's first span. Raises InputError if it has none."""
    span, data, lines = first.span.model_copy(update={"ends": False}), b"".join(first.blocks), None
    if span.row_groups is None:
        data = data[: data.find(b"\n", _HEAD_BYTES) + 1 or None]
        lines = data.count(b"\n") - (span.dialect.header_lines if span.dialect else 0)
    whole, clues = Description([]), list[ColumnClues]()
    with ExitStack() as stack:
        part = _open_span(stack, span, data, _name_of(span, name), options, "", large=False)
        rows = part.rows if lines is not None else map(_first_rows, islice(part.rows, 1))
        batches = as_batches(join_part(whole, part, rows, span.part, name), whole, clues)
        tables = [pa.Table.from_batches([batch]) for batch in batches]
    layout = layout_of(whole, clues, sum(map(len, tables)), name, options)
    head = Head(
        name=name,
        options=options,
        layout=layout,
        favours_point=whole.favours_point,
        clues=[each.as_head(layout.rows * BLOCK_CHARACTERS // _HEAD_BYTES) for each in clues],
        regular=lines in (None, layout.rows),
    )
    return head, stack_rows(tables, len(layout.columns))


def _first_rows(rows: Rows) -> Rows:
    return Rows([column[:_HEAD_ROWS] for column in rows.columns], {})


class PieceReader:
    """Reads one piece, whose `data` is the bytes of its spans end to end."""

    def __init__(self, head: Head, spans: Sequence[Span], data: bytes, assumed: Assumptions) -> None:
        self._head, self._spans, self._data, self._assumed = head, spans, data, assumed
        self._whole = head.describe(assumed.later_columns)
        self._clues = [each.for_later_rows() for each in head.clues]
        self._clues += [ColumnClues(head.favours_point) for _ in assumed.later_columns]
        for position in assumed.percentages:
            self._clues[position].has_percentages = True
        self._rows_by_span: list[int] = []
        self._unfinished = assumed.unfinished

    def batches(self) -> Iterator[pa.RecordBatch]:
        return as_batches(self._rows(), self._whole, self._clues)

    def findings(self) -> Findings:
        """Say what the piece showed, once every batch has been read."""
        whole, known = self._whole, [each.for_later_rows() for each in self._head.clues]
        return Findings(
            assumed=self._assumed,
            rows_by_span=self._rows_by_span,
            later_columns=tuple(whole.columns[len(self._head.layout.columns) :]),
            unfinished=self._unfinished,
            notes=whole.notes,
            typed_columns=sorted(whole.typed_columns),
            sparse_width=whole.sparse_width,
            last_line_ended=whole.last_line_ended,
            clues={at: each for at, each in enumerate(self._clues) if [each] != known[at : at + 1]},
        )

    def _rows(self) -> Generator[Rows, None, None]:
        start = 0
        for span in self._spans:
            data, start, count = self._data[start : start + span.size], start + span.size, 0
            ended = span.model_copy(update={"ends": span.ends or self._assumed.ends})
            name = _name_of(span, self._head.name)
            with ExitStack() as stack:
                part = _open_span(stack, ended, data, name, self._head.options, self._unfinished, large=True)
                for rows in join_part(self._whole, part, part.rows, span.part, name):
                    count += len(rows.columns[0])
                    yield rows
            self._rows_by_span.append(count)
            self._unfinished = part.unfinished


def wrong_assumptions(
    head: Head, spans: Sequence[Sequence[Span]], found: Sequence[Findings]
) -> dict[int, Assumptions]:
    """Give the right assumptions for each piece that must be read again, by its position."""
    return _wrong_about_earlier_pieces(head, found) or _wrong_about_the_end(spans, found)


def _wrong_about_earlier_pieces(head: Head, found: Sequence[Findings]) -> dict[int, Assumptions]:
    keys, known, wrong = RecordColumns(), len(head.layout.columns), {}
    keys.add(head.layout.columns)
    # Every piece searches these columns for a bare number among percentages, or has no need to.
    searched = {at for at, each in enumerate(head.clues) if each.has_percentages or each.bare_number}
    unfinished, percentages = "", set[int]()
    for at, findings in enumerate(found):
        if findings.later_columns:
            keys.add([*head.layout.columns, *findings.later_columns])
            check_column_count(len(keys.names), head.name)
        later, assumed = tuple(keys.names[known:]), findings.assumed
        in_order = findings.later_columns == later[: len(findings.later_columns)]
        if assumed.unfinished != unfinished or not in_order or not percentages <= set(assumed.percentages):
            wrong[at] = Assumptions(
                unfinished=unfinished, later_columns=later, percentages=sorted(percentages)
            )
        unfinished = findings.unfinished
        if in_order:
            percentages |= {position for position, each in findings.clues.items() if each.has_percentages}
            percentages -= searched
    return wrong


def _wrong_about_the_end(
    spans: Sequence[Sequence[Span]], found: Sequence[Findings]
) -> dict[int, Assumptions]:
    """A row of totals is known by being last, and it is last if only empty lines follow it."""
    wrong, rows_follow = {}, False
    for at, findings in reversed(list(enumerate(found))):
        last = spans[at][-1]
        known = last.ends or rows_follow or findings.assumed.ends
        if last.dialect and findings.rows_by_span[-1] and not known:
            wrong[at] = findings.assumed.model_copy(update={"ends": True})
        rows_follow = bool(findings.rows_by_span[0]) or (rows_follow and not spans[at][0].ends)
    return wrong


def whole_layout(head: Head, found: Sequence[Findings]) -> Layout:
    """Settle what the whole input showed, from the findings of all its pieces in order."""
    whole = head.describe(max((each.later_columns for each in found), key=len))
    clues, rows = [ColumnClues(head.favours_point) for _ in whole.columns], 0
    for each, of_the_head in zip(clues, head.clues, strict=False):
        each.extend(of_the_head, 0)
    for findings in found:
        for position, later in findings.clues.items():
            clues[position].extend(later, rows)
        rows += findings.rows
        whole.notes += [note for note in findings.notes if note not in whole.notes]
        whole.typed_columns.update(findings.typed_columns)
        whole.sparse_width = max(whole.sparse_width, findings.sparse_width)
        whole.last_line_ended = findings.last_line_ended
    return layout_of(whole, clues, rows, head.name, head.options)


def _name_of(span: Span, name: str) -> str:
    return f"{name}/{span.part}" if span.part else name


def _open_span(
    stack: ExitStack,
    span: Span,
    data: bytes,
    name: str,
    options: ReadOptions,
    unfinished: str,
    large: bool,
) -> Source:
    if span.format is None:
        source = open_file(stack.enter_context(copied([data])), name, options)
    elif span.row_groups is not None:
        from svmq.store.formats.readers import parquet

        file = pa.PythonFile(Padded(span.offset, data), mode="r")
        source = parquet.open_source(file, name, options, range(*span.row_groups))
    else:
        # The CSV reader makes batches of its own from one block.
        size = len(data) if span.dialect else BLOCK_CHARACTERS
        blocks = decode_blocks(io.BytesIO(data), name, options.encoding, size)
        if span.dialect is not None:
            source = delimited.open_lines(blocks, name, span.dialect, large, span.ends, unfinished)
        elif span.format == "jsonl":
            from svmq.store.formats.readers import json_lines

            source = json_lines.open_lines(blocks, name, span.first_keys)
        else:
            from svmq.store.formats.readers import libsvm

            source = libsvm.open_lines(blocks)
        source.last_line_ended = span.last_line_ended
    stack.enter_context(closing(source.rows))
    return source
