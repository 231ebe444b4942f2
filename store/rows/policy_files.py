"""Reading a file of grades or of reason codes, in any format that data may have."""

import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter, ValidationError

from svmq.core.errors import InputError
from svmq.core.records import Json, describe_invalid
from svmq.core.specs.policy import Grades, ReasonCodes
from svmq.core.specs.reading import ReadOptions
from svmq.store.exchange.received import receiving_in
from svmq.store.formats.cells.cells import Cells
from svmq.store.formats.readers.header import NoHeaderError
from svmq.store.formats.readers.text import WrongEncodingError
from svmq.store.rows.remarks import Remarks

MOST_BYTES = 3_000_000
_COLUMNS = {"grades": ("grade", "max_probability"), "reason_codes": ("column", "code", "text")}


def read_policy_file(option: str, name: str, pieces: Iterable[bytes]) -> list[Json]:
    """The value of the option `grades` or `reason_codes`. Raises InputError unless all of it is sound."""
    with receiving_in(Path(tempfile.gettempdir()), name) as received:
        for piece in pieces:
            received.write(piece)
            if received.size() > MOST_BYTES:
                raise InputError(f"{name} is far too large for a list of {option.replace('_', ' ')}.")
        try:
            with received.open_table(ReadOptions()) as reader:
                remarks = Remarks(Cells(reader.read_all(), reader.layout(), name))
        # The options that these errors name speak of the data alone.
        except NoHeaderError as error:
            raise InputError(f"{name} must begin with the line {','.join(_COLUMNS[option])}.") from error
        except WrongEncodingError as error:
            raise InputError(f"{name} is not UTF-8 text: save it as CSV UTF-8, or as a workbook.") from error
    remarks.cells.require(_COLUMNS[option])
    read, shape = _READERS[option]
    rows = read(remarks)
    if rejected := remarks.first_rejections():
        raise InputError(f"{name}, row {rejected[0].row}, {rejected[0].cause}.")
    try:
        return [each.as_json() for each in TypeAdapter(shape).validate_python(rows)]
    except ValidationError as error:
        raise InputError(f"{name}: {describe_invalid(error.errors()[0])}") from error


def _grades(remarks: Remarks) -> list[Json]:
    cells = remarks.cells
    names, ends = _filled(remarks, "grade"), remarks.read_numbers("max_probability").values
    remarks.reject(np.isnan(ends), 'column "max_probability" is empty')
    if cells.has("min_probability"):
        starts = np.nan_to_num(remarks.read_numbers("min_probability").values)
        order = np.argsort(ends)
        for above, end_below in zip(order, [0, *ends[order]], strict=False):
            if (apart := starts[above] - end_below) != 0:
                fault = "leaves a gap below it" if apart > 0 else "overlaps the one below it"
                remarks.reject(np.arange(len(ends)) == above, f'grade "{names[above]}" {fault}')
    return [{"grade": name, "max_probability": end} for name, end in zip(names, ends.tolist(), strict=True)]


def _reason_codes(remarks: Remarks) -> list[Json]:
    columns = {name: _filled(remarks, name) for name in _COLUMNS["reason_codes"]}
    for name in filter(remarks.cells.has, ("missing_code", "missing_text")):
        columns[name] = remarks.cells.text(name).to_pylist()
    rows = zip(*columns.values(), strict=True)
    return [{name: text for name, text in zip(columns, row, strict=True) if text} for row in rows]


def _filled(remarks: Remarks, column: str) -> list[str]:
    texts: list[str] = remarks.cells.text(column).to_pylist()
    remarks.reject(np.array([not text for text in texts]), f'column "{column}" is empty')
    return texts


_READERS: dict[str, tuple[Callable[[Remarks], list[Json]], Any]] = {
    "grades": (_grades, Grades),
    "reason_codes": (_reason_codes, ReasonCodes),
}
