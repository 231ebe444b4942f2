"""Reading a file of grades, reason codes or bins, in any format that data may have."""

import tempfile
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic import TypeAdapter, ValidationError

from svmq.core.data.labels import quote_some
from svmq.core.errors import InputError, UnreadableError
from svmq.core.records import Json, describe_invalid
from svmq.core.specs.bin_rules import BinRules
from svmq.core.specs.policy import Grades, ReasonCodes
from svmq.core.specs.reading import ReadOptions
from svmq.store.exchange.received import WholeCopy, copying_in
from svmq.store.formats.cells.cells import Cells
from svmq.store.formats.readers.header import NoHeaderError
from svmq.store.formats.readers.opening import open_table
from svmq.store.formats.readers.text import WrongEncodingError
from svmq.store.rows.bin_files import read_bins
from svmq.store.rows.remarks import Remarks

# An exported scorecard may have hundreds of thousands of rows in its tables of pairs and triples.
MOST_BYTES = 50_000_000
# Any of these files may have a column of this name, which svmq does not read.
_FOR_PEOPLE = "note"
# Only these read options apply here. The others describe the data file's layout, which may be different.
_SHARED_OPTIONS = {"encoding", "separator", "decimal", "sheet"}


class _Form(NamedTuple):
    required: tuple[str, ...]
    optional: tuple[str, ...]
    read: Callable[[Remarks], list[Json]]
    shape: Any
    ignored: tuple[str, ...] = ()


def read_policy_file(
    option: str, name: str, pieces: Iterable[bytes], reading: Json | None = None
) -> list[Json]:
    """Read the value of the option `grades`, `reason_codes` or `bins`. Raises InputError unless it is sound.

    `reading` has the command's options, such as its encoding. They may be meant for the data alone, so they
    apply only to a file that cannot be read without them.
    """
    shared = {key: value for key, value in (reading or {}).items() if key in _SHARED_OPTIONS}
    with copying_in(Path(tempfile.gettempdir()), name) as copy:
        for piece in pieces:
            copy.write(piece)
            if copy.size > MOST_BYTES:
                raise InputError(f"{name} is far too large for a list of {option.replace('_', ' ')}.")
        try:
            return _read(_FORMS[option], copy.whole(), ReadOptions())
        except InputError as error:
            try:
                return _read(_FORMS[option], copy.whole(), ReadOptions(**shared))
            except InputError:
                if isinstance(error, UnreadableError):
                    raise
            raise


def _read(forms: tuple[_Form, ...], copy: WholeCopy, options: ReadOptions) -> list[Json]:
    name = copy.name
    try:
        with open_table(copy.path, name, options) as reader:
            remarks = Remarks(Cells(reader.read_all(), reader.layout(), name))
    except NoHeaderError as error:
        raise InputError(f"{name} must begin with the line {','.join(forms[0].required)}.") from error
    except WrongEncodingError as error:
        raise UnreadableError(
            f"{name} is not {options.encoding.upper()} text: save it as CSV UTF-8, or name its encoding with "
            "--encoding."
        ) from error
    form = next((each for each in forms if remarks.cells.has(each.required[0])), forms[0])
    _check_columns(remarks.cells, form)
    rows = form.read(remarks)
    if rejected := remarks.first_rejections():
        raise InputError(f"{name}, row {rejected[0].row}, {rejected[0].cause}.")
    try:
        return [each.as_json() for each in TypeAdapter(form.shape).validate_python(rows)]
    except ValidationError as error:
        raise InputError(f"{name}: {describe_invalid(error.errors()[0])}") from error


def _check_columns(cells: Cells, form: _Form) -> None:
    """Refuse an unknown column if it could be a misspelt `missing_text` or `group`, say."""
    cells.require(form.required)
    columns = (*form.required, *form.optional)
    if all(map(cells.has, columns)):
        return
    known = {cells.find(name) for name in (*columns, *form.ignored, _FOR_PEOPLE) if cells.has(name)}
    if unknown := [
        name for name in cells.layout.columns if name not in {*known, *cells.layout.index_columns}
    ]:
        raise InputError(
            f"{cells.name} has the unknown column{'s' * (len(unknown) > 1)} {quote_some(unknown, 20)}. Its "
            f'columns are {", ".join(columns)}, and one named "{_FOR_PEOPLE}" may hold anything else.'
        )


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
    cells = remarks.cells
    # Read these without missing-value markers: they are column names, and one may well be called "missing".
    columns = {"column": cells.text("column").to_pylist()}
    remarks.reject(np.array([not name for name in columns["column"]]), 'column "column" is empty')
    columns |= {name: _filled(remarks, name) for name in ("code", "text")}
    if cells.has("missing_text"):
        columns["missing_text"] = _texts(cells, "missing_text")
    if cells.has("missing_code"):
        columns["missing_code"], written = (
            _texts(cells, "missing_code"),
            cells.text("missing_code").to_pylist(),
        )
        # In a row that has a missing_text, a code such as NA or MISSING is literal, not a missing value.
        for at in np.flatnonzero([bool(text) for text in columns.get("missing_text", ())]).tolist():
            columns["missing_code"][at] = written[at]
    rows = zip(*columns.values(), strict=True)
    return [{name: text for name, text in zip(columns, row, strict=True) if text} for row in rows]


def _texts(cells: Cells, column: str) -> list[str]:
    """Return each cell's text, or "" if the cell holds one of the usual missing-value markers."""
    gaps = (cells.categories(column).codes < 0).tolist()
    return ["" if gap else text for text, gap in zip(cells.text(column).to_pylist(), gaps, strict=True)]


def _filled(remarks: Remarks, column: str) -> list[str]:
    texts = _texts(remarks.cells, column)
    remarks.reject(np.array([not text for text in texts]), f'column "{column}" is empty')
    return texts


_BIN = ("column", "above", "up_to", "value")
_CARD_SIDES = tuple(f"{name}_{side}" for side in (1, 2, 3) for name in _BIN)
# A file has the first of its option's forms whose first column it has.
_FORMS = {
    "grades": (_Form(("grade", "max_probability"), ("min_probability",), _grades, Grades),),
    "reason_codes": (
        _Form(("column", "code", "text"), ("missing_code", "missing_text"), _reason_codes, ReasonCodes),
    ),
    "bins": (
        _Form(_BIN[:1], (*_BIN[1:], "group"), read_bins, BinRules),
        _Form(
            _CARD_SIDES[:4],
            ("group",),
            partial(read_bins, ending="_1"),
            BinRules,
            ignored=("table", *_CARD_SIDES[4:], "margin", "points", "rows", "bad_rate", "woe", "iv"),
        ),
    ),
}
