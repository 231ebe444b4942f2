"""Cutting a file, as it arrives, into spans that can be read apart from each other.

This runs in one process, so it parses nothing but a header or a footer. Where it has to guess, as at the
number of rows in some lines, reading the spans shows whether the guess was right.
"""

import gzip
import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from svmq.core.errors import UnreadableError
from svmq.core.records import Record
from svmq.core.specs.reading import MAX_LINE_CHARACTERS, MAX_LINES_IN_A_ROW, InputFormat, ReadOptions
from svmq.store.formats.footers import read_footer
from svmq.store.formats.readers.delimited import Dialect, find_dialect
from svmq.store.formats.readers.opening import detect_format, open_file
from svmq.store.formats.readers.source import check_blank_lines
from svmq.store.formats.readers.text import (
    BLOCK_CHARACTERS,
    GZIP,
    count_byte,
    decode_blocks,
    ends_a_line,
    line_ends,
    line_too_long,
    refusing_damaged_gzip,
)
from svmq.store.formats.streams import BLOCK_BYTES, Inlet, Peekable, blocks_of, copied

# A task cannot begin in the middle of a row group, so it must have the time and the memory for a whole one.
_MOST_GROUP_BYTES, _MOST_GROUP_CELLS = 256_000_000, 100_000_000
_TIMES_FOR_A_LATER_PART = 4
_MOST_LINE_BYTES = 4 * MAX_LINE_CHARACTERS
# Each span of a Parquet file repeats the footer, so it is made at least this many times as large.
_FOOTERS_PER_SPAN = 4
_MOST_GATHERED_CELLS = 10_000_000
# Unpacked text is stored until it is parsed, so a small gzip file must not be able to fill the storage.
_FREE_BYTES, _MOST_TIMES = 20_000_000_000, 100
_LINE_END, _QUOTE = ord("\n"), ord('"')


class UncuttableError(Exception):
    """The file can only be read from its start to its end, as a workbook must be."""


class Span(Record):
    """Describes some lines or row groups of one file. With no `format`, it is a whole file of any kind.

    `part` is the file's path within its folder, and `rows` is a guess. A Parquet span holds the file's bytes
    from `offset` on, and then its footer. Later releases read it to restart a job, so new fields need
    defaults.
    """

    part: str = ""
    format: InputFormat | None = None
    size: int = 0
    rows: int = 0
    ends: bool = True
    last_line_ended: bool = True
    dialect: Dialect | None = None
    first_keys: tuple[str, ...] = ()
    row_groups: tuple[int, int] | None = None
    offset: int = 0


class Cut(NamedTuple):
    """A span with its bytes."""

    span: Span
    blocks: list[bytes]

    def but(self, **changes: object) -> "Cut":
        return Cut(self.span.model_copy(update=changes), self.blocks)


@dataclass(frozen=True)
class Cutter:
    """Cuts files into spans of about `most_rows` and `most_bytes`, and gathers small spans into pieces."""

    options: ReadOptions
    most_rows: int
    most_bytes: int

    def pieces(self, cuts: Iterable[Cut]) -> Iterator[list[Cut]]:
        """Gather spans into the pieces that one task each reads, so that tiny parts do not each take one."""
        piece, rows, size = list[Cut](), 0, 0
        for cut in cuts:
            if piece and (rows + cut.span.rows > self.most_rows or size + cut.span.size > self.most_bytes):
                yield piece
                piece, rows, size = [], 0, 0
            piece, rows, size = [*piece, cut], rows + cut.span.rows, size + cut.span.size
            if not cut.span.ends or 2 * rows > self.most_rows:
                yield piece
                piece, rows, size = [], 0, 0
        if piece:
            yield piece

    def cut_parts(self, parts: Iterable[tuple[str, Iterable[bytes]]], name: str) -> Iterator[Cut]:
        """Cut each part of a folder. Raises UncuttableError only for the first, before any span."""
        first = True
        for part, blocks in parts:
            stream = Peekable(blocks)
            if not stream.peek(1):
                continue
            try:
                for cut in self.cut(stream, f"{name}/{part}", has_begun=not first):
                    yield cut.but(part=part)
            except UncuttableError:
                if first:
                    raise
                yield _cut(_whole_part(stream, f"{name}/{part}"), part=part)
            first = False

    def cut(self, stream: Peekable, name: str, footer: bytes = b"", has_begun: bool = False) -> Iterator[Cut]:
        """Cut one file. A Parquet file is copied whole first, unless its `footer` is given."""
        if stream.peek(4) != b"PAR1" or self.options.format not in (None, "parquet"):
            yield from self._cut_text(stream, name)
        elif footer:
            yield from self._cut_parquet(stream, name, footer, has_begun)
        elif len(start := stream.peek(2 * self.most_bytes)) < 2 * self.most_bytes:
            yield from self._cut_parquet(stream, name, read_footer(io.BytesIO(start)), has_begun)
        else:
            with copied(stream) as copy:
                yield from self.cut_parquet_copy(copy, name, has_begun)

    def cut_parquet_copy(self, path: Path, name: str, has_begun: bool = False) -> Iterator[Cut]:
        with path.open("rb") as file:
            footer = read_footer(file)
            file.seek(0)
            yield from self._cut_parquet(Peekable(blocks_of(file)), name, footer, has_begun)

    def _cut_parquet(self, stream: Peekable, name: str, footer: bytes, has_begun: bool) -> Iterator[Cut]:
        from svmq.store.formats.readers import parquet

        if not footer:
            raise parquet.damaged(name)
        groups = parquet.row_groups_in(footer, name)
        if not groups:
            stream.skip()
            return
        in_order = all(before.stop <= after.start for before, after in pairwise(groups))
        # Row groups that are out of order cannot be cut apart. Once a job has begun, more is put up with.
        whole = [
            parquet.RowGroup(0, max(each.stop for each in groups), 0, sum(each.cells for each in groups))
        ]
        share = max(
            max((each.stop - each.start) / _MOST_GROUP_BYTES, each.cells / _MOST_GROUP_CELLS)
            for each in (groups if in_order else whole)
        )
        if share > (_TIMES_FOR_A_LATER_PART if has_begun else 1):
            raise _too_large(name) if has_begun else UncuttableError
        least_bytes, first, position, rows, cells = _FOOTERS_PER_SPAN * len(footer), 0, 0, 0, 0
        for last, (group, following) in enumerate(pairwise(groups), 1):
            rows, cells, size = rows + group.rows, cells + group.cells, group.stop - position
            full = rows + following.rows > self.most_rows or following.stop - position > self.most_bytes
            if in_order and full and (size >= least_bytes or cells + following.cells > _MOST_GATHERED_CELLS):
                blocks = [*stream.take_blocks(following.start - position), footer]
                if not stream.peek(1):
                    raise parquet.damaged(name)
                yield _cut(
                    blocks, format="parquet", rows=rows, row_groups=(first, last), offset=position, ends=False
                )
                first, position, rows, cells = last, following.start, 0, 0
        if not (rest := b"".join(stream)).endswith(footer):
            raise parquet.damaged(name)
        rows += groups[-1].rows
        yield _cut([rest], format="parquet", rows=rows, row_groups=(first, len(groups)), offset=position)

    def _cut_text(self, stream: Peekable, name: str) -> Iterator[Cut]:
        packed = stream.peek(2) == GZIP
        start = stream.peek(BLOCK_CHARACTERS)
        span = self._recognise(_unpacked_start(start) if packed else start, name)
        blocks, held = _unpacked(stream, name) if packed else stream, None
        header_lines = span.dialect.header_lines if span.dialect else 0
        for lines, data in _Lines(self, name, quoted=span.format == "csv").cut(blocks, header_lines):
            if held:
                yield held
            held = Cut(span, data).but(size=sum(map(len, data)), rows=lines, ends=False)
            span = span.model_copy(update={"dialect": span.dialect and replace(span.dialect, header_lines=0)})
        if held:
            yield held.but(ends=True, last_line_ended=packed or ends_a_line(b"".join(held.blocks[-2:])[-64:]))

    def _recognise(self, start: bytes, name: str) -> Span:
        """Find the format and the header of a text whose lines end in the byte of a line feed."""
        options = self.options
        is_ascii = b"\n".decode(options.encoding, "replace") == "\n"
        *lines, rest = start.split(b"\n", (options.header_row or 0) + MAX_LINES_IN_A_ROW)
        if b"\n" in rest or len(start) >= BLOCK_CHARACTERS:
            start = start[: len(start) - len(rest)]
        if not is_ascii or not lines or start.count(b"\r") > 2 * len(lines):
            raise UncuttableError
        try:
            with copied([start]) as path:
                file_format = options.format or detect_format(path, name, options.encoding)
                if file_format in ("jsonl", "libsvm"):
                    return Span(format=file_format, first_keys=open_file(path, name, options).columns)
            if file_format == "csv":
                text = "".join(decode_blocks(io.BytesIO(start), name, options.encoding))
                return Span(format="csv", dialect=find_dialect(text, name, options))
        except UnreadableError as error:  # Reading the whole file gives the error again, if it is one.
            raise UncuttableError from error
        raise UncuttableError


class _Lines:
    """Cuts text at the ends of lines, where it can outside quotes. The cuts do not depend on its blocks."""

    _size: int
    _quotes: int

    def __init__(self, cutter: Cutter, name: str, quoted: bool) -> None:
        self._cutter, self._name, self._quoted = cutter, name, quoted
        self._begin_span()

    def cut(self, blocks: Iterable[bytes], header_lines: int) -> Iterator[tuple[int, list[bytes]]]:
        """Yield the bytes of each span, and how many lines it has besides those of the header."""
        self._lines, blank, unended = -header_lines, 0, 0
        for block in blocks:
            rest, count = block, count_byte(block, _LINE_END)
            unended = 0 if count else unended + len(block)
            if unended > _MOST_LINE_BYTES:
                raise line_too_long(self._name)
            if block.isspace():
                check_blank_lines(blank := blank + count, 0, self._name)
            while found := self._last_line(rest, count):
                taken, end = found
                yield self._lines + taken, [*self._held, rest[:end]]
                self._begin_span()
                rest, count = rest[end:], count - taken
            self._held.append(rest)
            self._lines, self._size = self._lines + count, self._size + len(rest)
            self._quotes += count_byte(rest, _QUOTE) if self._quoted and b'"' in rest else 0
        if self._size:
            yield max(0, self._lines + (not b"".join(self._held[-2:]).endswith(b"\n"))), self._held

    def _begin_span(self) -> None:
        self._held = list[bytes]()
        self._lines, self._size, self._quotes, self._lines_over = 0, 0, 0, 0

    def _last_line(self, block: bytes, count: int) -> tuple[int, int] | None:
        """If the span ends in this block, return how many of its lines it takes, and where those end."""
        rows_left, bytes_left = self._cutter.most_rows - self._lines, self._cutter.most_bytes - self._size
        if count < rows_left and len(block) < bytes_left:
            return None
        ends = line_ends(block)
        full = max(min(rows_left - 1, int(np.searchsorted(ends, bytes_left))), -self._lines, 0)
        later = ends[full:][: MAX_LINES_IN_A_ROW - self._lines_over]
        may_end = np.ones(len(later), bool)
        if self._quoted and (self._quotes or b'"' in block):
            quotes = np.flatnonzero(np.frombuffer(block, np.uint8) == _QUOTE)
            may_end = (self._quotes + np.searchsorted(quotes, later)) % 2 == 0
            # A quote that stays open for longer than a row can be is a stray one.
            self._lines_over += len(later)
            may_end[-1:] |= self._lines_over == MAX_LINES_IN_A_ROW
        if not may_end.any():
            return None
        last = full + int(np.argmax(may_end))
        return last + 1, int(ends[last])


def _whole_part(stream: Peekable, name: str) -> list[bytes]:
    blocks = stream.take_blocks(_MOST_GROUP_BYTES)
    if stream.peek(1):
        raise _too_large(name)
    return blocks


def _too_large(name: str) -> UnreadableError:
    return UnreadableError(
        f"{name} is too large for one task, and cannot be cut as the parts before it were; write it as they "
        "are written, or with smaller row groups."
    )


def _cut(blocks: Sequence[bytes], **facts: object) -> Cut:
    return Cut(Span.model_validate({"size": sum(map(len, blocks)), **facts}), list(blocks))


def _unpacked(stream: Peekable, name: str, size: int = BLOCK_BYTES) -> Iterator[bytes]:
    packed, unpacked = Inlet(stream), 0
    with refusing_damaged_gzip(name), gzip.open(io.BufferedReader(packed, BLOCK_BYTES)) as file:
        for block in blocks_of(file, size):
            if (unpacked := unpacked + len(block)) > max(_FREE_BYTES, _MOST_TIMES * packed.tell()):
                raise UnreadableError(
                    f"{name} unpacks to over {_MOST_TIMES} times its size, which is the limit."
                )
            yield block


def _unpacked_start(packed: bytes) -> bytes:
    """Unpack as much of the start of a gzip file as these bytes give."""
    start = b""
    with suppress(UnreadableError):
        for block in _unpacked(Peekable([packed]), "", size=65_536):
            if len(start := start + block) >= BLOCK_CHARACTERS:
                break
    return start
