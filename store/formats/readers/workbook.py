"""Excel workbooks. A sheet is loaded whole, so its size has a limit."""

import zipfile
import zlib
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from svmq.core.data.names import name_key
from svmq.core.errors import InputError, UnreadableError
from svmq.core.specs.reading import MAX_WORKBOOK_MB, ReadOptions
from svmq.store.formats.cells.typed import as_text, text_columns
from svmq.store.formats.readers.header import SAMPLE_ROWS, find_header
from svmq.store.formats.readers.sheet_xml import scan_sheets
from svmq.store.formats.readers.sheets import sheet_rows
from svmq.store.formats.readers.source import Rows, Source

_CELLS_PER_BATCH = 250_000


def open_source(path: Path, name: str, options: ReadOptions) -> Source:
    try:
        _check_size(path, name)
        faults = scan_sheets(path, name)
        # Given a path, calamine goes by its ending, which a spooled copy lacks.
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
            sheet = _choose_sheet(workbook, name, options.sheet)
            if cell := faults.get(workbook.sheet_names.index(sheet.name) + 1):
                raise InputError(
                    f"{name}, cell {cell} has a formula with no saved result; "
                    "open the workbook in a spreadsheet and save it again."
                )
            notes = [f'Read the sheet "{sheet.name}".'] if len(workbook.sheet_names) > 1 else []
    except PasswordError as error:
        raise UnreadableError(f"{name} is protected by a password; save a copy without one.") from error
    except (CalamineError, zipfile.BadZipFile, zlib.error, NotImplementedError) as error:
        if "limit exceeded" in str(error):
            raise InputError(
                f"{name} spans too many cells; clear any stray ones far from the table."
            ) from error
        raise UnreadableError(
            f"{name} is not a whole workbook or zip archive; it may be cut short or damaged."
        ) from error

    first_rows = islice(_rows(sheet), (options.header_row or 0) + SAMPLE_ROWS)
    sample = {line: list(map(as_text, row)) for line, row in enumerate(first_rows, 1)}
    header = find_header(sample, name, options)
    typed_cells: set[int] = set()
    typed_columns: set[int] = set()

    def blocks() -> Iterator[Rows]:
        rows = islice(_rows(sheet), header.line, None)
        while block := list(islice(rows, _CELLS_PER_BATCH // header.width)):
            yield Rows(text_columns(block, typed_cells), {})
        typed_columns.update(i for i, position in enumerate(header.positions) if position in typed_cells)

    header.notes[:0] = notes
    rows = sheet_rows(blocks(), header, name)
    return Source(
        header.names,
        rows,
        notes=header.notes,
        typed_columns=typed_columns,
        favours_point=False,
        index_columns=header.index_columns,
    )


def _check_size(path: Path, name: str) -> None:
    size = path.stat().st_size
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            size = max(size, sum(member.file_size for member in archive.infolist()))
    if size > MAX_WORKBOOK_MB * 1_000_000:
        raise InputError(
            f"{name} unpacks to more than {MAX_WORKBOOK_MB} MB, the limit for a workbook; "
            "save the sheet as CSV, which has no such limit."
        )


def _choose_sheet(workbook: CalamineWorkbook, name: str, wanted: str | None) -> CalamineSheet:
    """Return the sheet that was named, or else the only visible one that holds a table."""
    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if wanted is None:
        titles = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    else:
        titles = [sheet.name for sheet in sheets if name_key(sheet.name) == name_key(wanted)]
        if not titles:
            listed = ", ".join(f'"{sheet.name}"' for sheet in sheets)
            raise InputError(f'{name} has no sheet "{wanted}"; --sheet can be one of {listed}.')
    loaded = (workbook.get_sheet_by_name(title, load_merged_cells=False) for title in titles)
    filled = [sheet for sheet in loaded if sheet.height]
    tables = [sheet for sheet in filled if sheet.height > 1 and sheet.width > 1] or filled
    if not tables:
        raise UnreadableError(f"{name} is empty.")
    if len(tables) > 1:
        listed = ", ".join(f'"{sheet.name}"' for sheet in tables)
        raise InputError(f"{name} has tables on the sheets {listed}; choose one with --sheet.")
    return tables[0]


def _rows(sheet: CalamineSheet) -> Iterator[list[Any]]:
    # By default an error such as #DIV/0! would pass for an empty cell.
    for row in sheet.iter_rows(preserve_errors=True):
        yield [cell.value if isinstance(cell, CellError) else cell for cell in row]
