"""Reading CSV and other delimited text. Arrow splits each block, and irregular blocks are mended first."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv

from svmq.core.arrays import Ints
from svmq.core.specs.reading import MAX_CELL_BYTES, MAX_LINE_CHARACTERS, MAX_LINES_IN_A_ROW, ReadOptions
from svmq.store.formats.buffers import single_array
from svmq.store.formats.readers.header import SAMPLE_ROWS, Header, find_header
from svmq.store.formats.readers.sheets import sheet_rows
from svmq.store.formats.readers.source import BATCH_ROWS, PADDING, Rows, Source
from svmq.store.formats.readers.text import count_byte, line_ends, read_blocks
from svmq.store.formats.threads import in_threads

# The comma comes last, because it is also found within numbers and names.
_SEPARATORS = "\t;|,"
_CELLS_PER_BATCH = 2_000_000
BYTES_WORTH_LOADING_NUMBA = 25_000_000
_UNCLOSED = "a quote is opened and not closed"
_TOO_MANY_LINES = f"a quoted cell runs over the limit of {MAX_LINES_IN_A_ROW:,} lines"
_TOO_LONG = f"a quoted cell is over the limit of {MAX_CELL_BYTES:,} bytes"


@dataclass(frozen=True)
class Dialect:
    """How a file is laid out. Its rows follow the first `header_lines` lines."""

    separator: str
    header: Header
    header_lines: int


def open_source(path: Path, name: str, options: ReadOptions) -> Source:
    blocks = read_blocks(path, name, options.encoding)
    first = next(blocks, "")
    large = path.stat().st_size >= BYTES_WORTH_LOADING_NUMBA
    return open_lines(chain([first], blocks), name, find_dialect(first, name, options), large)


def find_dialect(start: str, name: str, options: ReadOptions) -> Dialect:
    skipped = (options.header_row or 1) - 1
    lines = start.split("\n", skipped + MAX_LINES_IN_A_ROW)[:-1]
    separator = options.separator or _sniff_separator(lines[skipped:])

    sample: dict[int, list[str]] = {}
    ends, at = {0: 0}, 0
    while at < len(lines) and len(sample) < skipped + SAMPLE_ROWS:
        cells, count = _split_row(lines, at, separator)
        sample[at + 1] = cells or lines[at].split(separator)
        ends[at + 1] = at = at + (count if cells else 1)
    header = find_header(sample, name, options)
    return Dialect(separator, header, ends[header.line])


def open_lines(
    blocks: Iterator[str], name: str, dialect: Dialect, large: bool, ends: bool = True, unfinished: str = ""
) -> Source:
    """Open a whole file, or a piece of one.

    A piece continues the `unfinished` row of the piece before it, and `ends` says whether it is the last.
    """
    separator, header = dialect.separator, dialect.header

    def split(batch: tuple[bytes, int]) -> tuple[bytes, list[pa.Array] | None]:
        data, lines = batch
        if not data:
            return data, None
        columns = _split_compiled(data, lines, separator, header.width) if large else None
        return data, columns or _split_if_regular(data, lines, separator, header.width)

    def rows() -> Iterator[Rows]:
        body = chain([next(blocks, "").split("\n", dialect.header_lines)[-1]], blocks)
        # An empty batch marks the end of the file.
        for data, columns in in_threads(split, chain(_in_batches(body, header.width), [(b"", 0)] * ends)):
            if columns is not None and not source.unfinished:
                yield Rows(columns, {})
            elif text := source.unfinished + data.decode():
                text, faults, source.unfinished = _mend(text, separator, header, more_follows=bool(data))
                yield Rows(_split(text.encode(), separator, header.width), faults)

    source = Source(
        header.names,
        sheet_rows(rows(), header, name, ends),
        notes=header.notes,
        favours_point=separator == ",",
        index_columns=header.index_columns,
        unfinished=unfinished,
    )
    return source


def _sniff_separator(lines: list[str]) -> str:
    """Guess the separator line by line, since one title or short row defeats the sniffer on a sample."""
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    # Give the sniffer only the separators that are outside quotes.
    shapes = re.sub(f'"[^"]*"|[^"\n{_SEPARATORS}]+|"', "", "\n".join(lines[:SAMPLE_ROWS])).split("\n")
    answers = {sniffer.sniff(shape, _SEPARATORS).delimiter for shape in set(shapes) if shape}
    return max(
        (separator for separator in _SEPARATORS if separator in answers),
        key=lambda separator: sum(separator in shape for shape in shapes),
        default=",",
    )


def _in_batches(blocks: Iterable[str], width: int) -> Iterator[tuple[bytes, int]]:
    """Give the lines of each batch, and their count.

    Short lines are padded to the table's width, so a batch is also bounded in cells.
    """
    rest = b""
    for block in filter(None, blocks):
        data = rest + block.encode()
        most = max(1, min(BATCH_ROWS, max(_CELLS_PER_BATCH, len(data) // 2) // width))
        ends, start, is_last = line_ends(data), 0, False
        while not is_last:
            count, is_last = _lines_of_whole_rows(data, start, ends[:most]), len(ends) <= most
            yield data[start : ends[count - 1]], count
            start, ends = ends[count - 1], ends[count:]
        rest = data[start:]
    if rest:
        yield rest, rest.count(b"\n")


def _lines_of_whole_rows(data: bytes, start: int, ends: Ints) -> int:
    """Count these lines, less any last ones that begin a quoted cell and leave it open."""
    if data.find(b'"', start, ends[-1]) >= 0:
        quotes = count_byte(data[start : ends[-1]], ord('"'))
        for count in range(len(ends), max(1, len(ends) - MAX_LINES_IN_A_ROW), -1):
            if not quotes % 2:
                return count
            quotes -= data.count(b'"', ends[count - 2], ends[count - 1])
    return len(ends)


def _split_compiled(data: bytes, lines: int, separator: str, width: int) -> list[pa.Array] | None:
    """Return the batch's columns, or None if `_mend` might read it otherwise."""
    from svmq.store.formats.readers.well_formed import split_well_formed

    if separator in "-0123456789" or not (found := split_well_formed(data, lines, separator, width)):
        return None
    columns, row_ends = found
    return columns if len(row_ends) == lines or _are_whole_rows(data, row_ends, separator, width) else None


def _are_whole_rows(data: bytes, row_ends: Ints, separator: str, width: int) -> bool:
    """Say whether each row that spans several lines is within the limits, and is not due to stray quotes."""
    ends = line_ends(data)
    lines_before, bounds = np.append(0, np.searchsorted(ends, row_ends) + 1), np.append(0, row_ends)
    if np.diff(lines_before).max() > MAX_LINES_IN_A_ROW or np.diff(bounds).max() > MAX_CELL_BYTES:
        return False
    separators = np.flatnonzero(np.frombuffer(data, np.uint8) == ord(separator))
    is_full = np.diff(np.searchsorted(separators, ends), prepend=0) >= width - 1
    doubtful = np.flatnonzero(np.diff(np.append(0, np.cumsum(is_full))[lines_before]) > 1)
    rows = (data[bounds[row] : bounds[row + 1] - 1].decode() for row in doubtful)
    return all(_is_one_row(row.split("\n"), separator) for row in rows)


def _split(data: bytes, separator: str, width: int) -> list[pa.Array]:
    names = [str(position) for position in range(width)]
    # Add an empty row at each end. The first stops Arrow from stripping a byte-order mark from the data. An
    # unclosed quote swallows the last, so the row count reveals it.
    empty_row = (separator * (width - 1) + "\n").encode()
    table = arrow_csv.read_csv(
        pa.BufferReader(b"".join([empty_row, data, empty_row])),
        arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 2 * width + 1),
        arrow_csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
    )
    return [single_array(column)[1:-1] for column in table.columns]


def _split_if_regular(data: bytes, lines: int, separator: str, width: int) -> list[pa.Array] | None:
    """Return the batch's columns, or None unless each of its lines is one whole row."""
    if b'"' in data:
        # Arrow takes a quote that follows a space for part of the value.
        if b' "' in data and re.search(f'[\n{re.escape(separator)}] +"'.encode(), b"\n" + data):
            return None
        if b'\\"' in data:
            return None
    try:
        columns = _split(data, separator, width)
    except pa.ArrowInvalid:
        return None
    return columns if len(columns[0]) == lines else None


def _mend(text: str, separator: str, header: Header, more_follows: bool) -> tuple[str, dict[int, str], str]:
    """Rewrite a block so that every row has the right width.

    Returns the new text, the cause for each faulty row, and any unfinished row that the next block ends.
    """
    lines = text.split("\n")[:-1]
    width = header.width
    mended: list[str] = []
    faults: dict[int, str] = {}
    at = 0
    while at < len(lines):
        line = lines[at]
        if '"' not in line and line.count(separator) == width - 1:
            mended.append(line)
            at += 1
            continue
        if not line.strip(" "):
            at += 1
            continue
        cells, count = _split_row(lines, at, separator)
        if cells is None and more_follows and at + count > len(lines):
            break
        end = _end_of_long_cell(lines, at, separator, width) if cells is None else None
        if end == len(lines) and more_follows and len(text) < MAX_LINE_CHARACTERS:
            break
        if end is not None and end < len(lines):
            cells, count = [cell.strip('"') for cell in line.split(separator)], end + 1 - at
            faults[len(mended)] = _TOO_MANY_LINES if count > MAX_LINES_IN_A_ROW else _TOO_LONG
        elif cells is None or (count > 1 and len(cells) != width):
            cells, count = [cell.strip('"') for cell in line.split(separator)], 1
            faults[len(mended)] = _UNCLOSED
        elif _is_ragged(cells, header):
            faults[len(mended)] = f"the row has {len(cells)} cell(s) where {width} are expected"
        cells = (cells + [""] * width)[:width]
        mended.append(separator.join(['"' + cell.replace('"', '""') + '"' for cell in cells]))
        at += count
    return "\n".join([*mended, ""]), faults, "\n".join([*lines[at:], ""])


def _end_of_long_cell(lines: list[str], at: int, separator: str, width: int) -> int | None:
    """Find the line that closes a quoted cell which is over a size limit.

    Returns `len(lines)` if the cell runs past the last line, and None if the quote is merely a stray one.
    """
    rows = size = 0
    for end in range(at + 1, len(lines)):
        if lines[end].count('"') % 2:
            long = end - at >= MAX_LINES_IN_A_ROW or size + len(lines[at]) + len(lines[end]) > MAX_CELL_BYTES
            return end if long else None
        rows, size = rows + (lines[end].count(separator) == width - 1), size + len(lines[end]) + 1
        if rows > 1 and 2 * rows > end - at:
            return None
    return len(lines)


def _split_escaped(line: str, separator: str) -> list[str] | None:
    """Split a line that escapes quotes with a backslash, as Spark does. Return None for any other."""
    for escape in (None, "\\"):
        with suppress(csv.Error):
            reader = csv.reader(
                [line],
                delimiter=separator,
                skipinitialspace=True,
                strict=True,
                escapechar=escape,
                doublequote=not escape,
            )
            cells = next(reader)
            return cells if escape else None
    return None


def _is_ragged(cells: list[str], header: Header) -> bool:
    # An extra cell is a fault even if it is empty: an unquoted 1,200 may have shifted the cells along.
    if len(cells) == header.width or not "".join(cells).strip(PADDING):
        return False
    lacks_only_trailing_separator = len(cells) == header.positions[-1] + 1 and cells[-1].strip()
    return not lacks_only_trailing_separator


def _split_row(lines: list[str], at: int, separator: str) -> tuple[list[str] | None, int]:
    """Return the cells of the row at line `at` (None if it has a stray quote), and its count of lines."""
    if '"' not in lines[at]:
        return lines[at].split(separator), 1
    cells, count = _split_quoted(lines, at, separator)
    if (
        '\\"' in lines[at]
        and (cells is None or count == 1)
        and (escaped := _split_escaped(lines[at], separator))
    ):
        return escaped, 1
    return cells, count


def _split_quoted(lines: list[str], at: int, separator: str) -> tuple[list[str] | None, int]:
    available = range(at, min(len(lines), at + MAX_LINES_IN_A_ROW))
    feed = chain((lines[i] + "\n" for i in available), [""])
    reader = csv.reader(feed, delimiter=separator, skipinitialspace=True)
    try:
        cells = next(reader)
    except csv.Error:  # A cell far beyond the size limit, which is reported as such if it is on one line.
        return (lines[at].split(separator) if reader.line_num == 1 else None), 1
    count = reader.line_num
    if count > len(available):
        return None, count
    if count > 1 and not _is_one_row(lines[at : at + count], separator):
        return None, 1
    return cells, count


def _is_one_row(lines: list[str], separator: str) -> bool:
    """Say whether one quoted cell spans these lines, rather than two rows having a stray quote each."""
    try:
        (cells,) = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    except (csv.Error, ValueError):
        return False
    # Two stray quotes also parse as one multi-line cell, but then each line has a full row of separators. A
    # separator followed by a space, as in an address, counts only if the file spaces its own separators.
    spaced = f"{separator} " in lines[0].partition('"')[0] or f'"{separator} ' in lines[-1]
    widths = [line.count(separator) - (0 if spaced else line.count(f"{separator} ")) + 1 for line in lines]
    return sum(width >= len(cells) for width in widths) < 2
