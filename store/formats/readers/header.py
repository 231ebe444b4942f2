"""Finding the row that names the columns of a CSV file or a sheet."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from statistics import median_low

from svmq.core.data.names import name_key
from svmq.core.errors import UnreadableError
from svmq.core.specs.reading import MAX_CELL_BYTES, ReadOptions
from svmq.store.formats.readers.source import PADDING, check_column_count

SAMPLE_ROWS = 200
# Empty columns do not count toward the limit, up to as many as a spreadsheet can save.
_WIDEST_SHEET = 16_384

_TOTAL_WORDS = {"total", "totals", "grand total", "subtotal", "sum", "summe", "gesamt", "totaal", "totale"}
# A figure is a number, a date or an amount, which a header seldom holds.
_FIGURE = re.compile(r"[\W\d]*\d[\W\d]*([eE][+-]?\d+)?")


class NoHeaderError(UnreadableError):
    pass


@dataclass(frozen=True)
class Header:
    """Column `names[i]` is cell `positions[i]` of rows that have `width` cells and follow line `line`."""

    names: list[str]
    positions: list[int]
    width: int
    line: int
    notes: list[str]
    # These columns have no name and come first, which is how pandas and R save an index.
    index_columns: list[str]
    # The first rows have these words as values, so they do not mark a last row as one of totals.
    ordinary_totals: list[str]


def find_header(sample: dict[int, list[str]], name: str, options: ReadOptions) -> Header:
    """Read the header from the file's first rows, which are keyed by the line on which each starts."""
    trimmed = {line: [cell.strip(PADDING) for cell in cells] for line, cells in sample.items()}
    rows = {line: cells for line, cells in trimmed.items() if any(cells)}
    if not rows:
        raise UnreadableError(f"{name} is empty.")
    if options.header_row:
        line = options.header_row
        if line not in rows:
            raise UnreadableError(f"{name} has no column names on line {line}, which --header-row names.")
    elif options.columns:
        line = _line_before_data(rows, options.columns)
    else:
        line = _header_line(rows, name)

    names = [cell.strip(PADDING) for cell in options.columns] if options.columns else rows[line]
    data = [cells for number, cells in rows.items() if number > line]
    width = _row_width(names, data)
    if width > _WIDEST_SHEET:
        check_column_count(width, name)
    if options.columns and data and all(len(cells) != width for cells in data):
        raise UnreadableError(
            f"{name} has rows of {len(data[0])} cells, but --columns gives {len(names)} names."
        )
    if any(len(cell.encode()) > MAX_CELL_BYTES for cell in names):
        raise UnreadableError(f"{name} has a column name longer than the limit of {MAX_CELL_BYTES:,} bytes.")

    names = (names + [""] * width)[:width]
    whole = [cells for cells in data if len(cells) == width]
    used = [i for i in range(width) if names[i] or any(cells[i] for cells in whole)]
    # After the last named column, a mostly empty one comes from misaligned rows and is dropped.
    last_named = max((i for i in used if names[i]), default=0)
    positions = [i for i in used if i <= last_named or _mostly([bool(cells[i]) for cells in whole])]
    check_column_count(len(positions), name)

    above = [cells for number, cells in rows.items() if number < line + bool(options.columns)]
    notes = [f"Skipped {len(above)} line(s) above the table."] if above else []
    given = [names[i] or f"column_{i + 1}" for i in positions]
    first_named = next((place for place, i in enumerate(positions) if names[i]), 0)
    totals = sorted(filter(is_a_word_for_totals, {cell for cells in data[:-1] for cell in cells}))
    return Header(given, positions, width, line, notes, given[:first_named], totals)


def is_a_word_for_totals(cell: str) -> bool:
    return cell.casefold().rstrip(": ") in _TOTAL_WORDS


def _header_line(rows: dict[int, list[str]], name: str) -> int:
    """Guess the header's line: the row with the most text cells above the first row of numbers or dates."""
    later = list(rows.values())[len(rows) // 2 :]
    width = Counter(map(len, reversed(later))).most_common(1)[0][0]
    usual = median_low(map(_filled, later))
    check_column_count(width if width > _WIDEST_SHEET else usual, name)
    figure_columns = [
        i for i in range(width) if _mostly([_is_figure(row[i]) for row in later if any(row[i : i + 1])])
    ]
    above: dict[int, int] = {}
    for line, cells in rows.items():
        figures = [cells[i] for i in figure_columns if i < len(cells) and _is_figure(cells[i])]
        full = 2 * _filled(cells) > usual
        if full and not figure_columns:
            return line
        if full and _counts_up(figures) and not any(2 * words > usual for words in above.values()):
            return line
        if full and 2 * len(figures) > len(figure_columns):
            break
        above[line] = _filled(cells[:width]) - len(figures)
    best = max(above, key=above.__getitem__, default=None)
    if best is None or 2 * _filled(rows[best]) < usual:
        raise NoHeaderError(
            f"{name} seems to have no header; name its columns with --columns, "
            "or give the header's line with --header-row."
        )
    return best


def _line_before_data(rows: dict[int, list[str]], columns: tuple[str, ...]) -> int:
    """Return the last line to skip in a file whose column names the user gave.

    Only a one-cell comment or a row of those same names is skipped. Anything else could be damaged data.
    """
    skipped = 0
    for line, cells in rows.items():
        remark = len(columns) > 2 and _filled(cells) == 1 and " " in cells[0] and len(cells) != len(columns)
        if not remark and list(map(name_key, cells)) != list(map(name_key, columns)):
            break
        skipped = line
    return skipped


def _row_width(names: list[str], data: list[list[str]]) -> int:
    """Return the header's width, or the rows' if they differ from it only by trailing separators."""
    if not data:
        return len(names)
    width = Counter(map(len, data)).most_common(1)[0][0]
    usual = [len(cells) == width and not any(cells[len(names) :]) for cells in data]
    return width if _mostly(usual) and not any(names[width:]) else len(names)


def _counts_up(figures: list[str]) -> bool:
    """Say whether these could be column names such as 0, 1, 2 or 2022, 2023, 2024."""
    whole = len(figures) > 2 and all(figure.isdecimal() and len(figure) < 5 for figure in figures)
    return whole and all(int(after) == int(before) + 1 for before, after in pairwise(figures))


def _is_figure(cell: str) -> bool:
    return len(cell) < 50 and bool(_FIGURE.fullmatch(cell))


def _filled(cells: list[str]) -> int:
    return sum(map(bool, cells))


def _mostly(flags: list[bool]) -> bool:
    return 2 * sum(flags) > len(flags)
