"""Finding what calamine does not report of an xlsx file: formulas with no saved result, and stray cells.

Regular expressions search the sheets' XML, and most sheets need only a test for a substring. With an XML
parser, which calls Python for every cell, scoring a workbook of 20,000 rows takes 15% more CPU time.
"""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path

from svmq.core.errors import InputError

# A sheet is loaded as a full grid, from its first value to its last.
MOST_EMPTY_CELLS = 3_000_000
_SHEET = re.compile(r"xl/worksheets/sheet(\d+)\.xml")
_DIMENSION = re.compile(rb'<dimension ref="(?:\w+:)?([A-Z]+)(\d+)"')
_FILLED_CELL = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>/]*><')
_FORMULA = re.compile(rb'<c r="(\w+)"(?: s="\d+")?><f[^<]*</f>(?:<v ?/>|<v>([^<]*)</v>)?</c>')


def scan_sheets(path: Path, name: str) -> dict[int, str]:
    """Map each sheet's number to a cell whose formula has no saved result, if there is one.

    Raises InputError if stray cells make a sheet span a huge, nearly empty grid.
    """
    if not zipfile.is_zipfile(path):
        return {}
    with zipfile.ZipFile(path) as archive:
        members = archive.namelist()
        # XlsxWriter saves 0 for every result, and asks the spreadsheet to work them all out.
        unworked = "xl/workbook.xml" in members and b"fullCalcOnLoad" in archive.read("xl/workbook.xml")
        sheets = {int(found[1]): member for member in members if (found := _SHEET.fullmatch(member))}
        for member in sheets.values():
            _refuse_stray_cells(archive, member, name)
        found_in = {number: _unworked_formula(archive, member, unworked) for number, member in sheets.items()}
    return {number: cell for number, cell in found_in.items() if cell}


def _unworked_formula(archive: zipfile.ZipFile, member: str, zero_stands_in: bool) -> str | None:
    first_zero = None
    for text in _pieces(archive, member):
        for cell, result in _FORMULA.findall(text) if b"</f>" in text else ():
            if not result:
                return str(cell.decode())
            zero_stands_in &= result == b"0"
            first_zero = first_zero or cell.decode()
    return first_zero if zero_stands_in else None


def _refuse_stray_cells(archive: zipfile.ZipFile, member: str, name: str) -> None:
    size, pieces = archive.getinfo(member).file_size, _pieces(archive, member)
    declared = _DIMENSION.search(next(pieces, b""))
    if declared and _column_number(declared[1]) * int(declared[2]) < MOST_EMPTY_CELLS + size / 10:
        return
    filled, widest, lowest = 0, (b"A", b"1"), (b"A", b"1")
    for text in _pieces(archive, member):
        if cells := _FILLED_CELL.findall(text):
            filled, lowest = filled + len(cells), cells[-1]
            widest = max(widest, *cells, key=lambda cell: (len(cell[0]), cell[0]))
    columns, rows = _column_number(widest[0]), int(lowest[1])
    if columns * rows > MOST_EMPTY_CELLS + 10 * filled:
        stray = b"".join(lowest if rows > columns else widest).decode()
        raise InputError(
            f"{name} spans too many cells, out to {stray}; clear any stray ones far from the table."
        )


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(letters[::-1]))


def _pieces(archive: zipfile.ZipFile, member: str) -> Iterator[bytes]:
    """Yield a sheet's XML in pieces that overlap, so that every cell is whole in one of them."""
    with archive.open(member) as xml:
        tail = b""
        while piece := xml.read(4_000_000):
            yield tail + piece
            tail = piece[-10_000:]
