"""Numbers as spreadsheets write them: either decimal mark, grouped digits, currencies, per cent, brackets."""

import math
import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from svmq.core.arrays import Floats, Mask
from svmq.core.data.names import FLAG_SPELLINGS, flag_aliases, name_key
from svmq.core.specs.reading import DecimalMark
from svmq.store.formats.buffers import from_numpy, joined_bytes, offsets, text_buffer, to_mask, to_numpy
from svmq.store.formats.readers.source import PADDING

# These patterns keep to what both Python and Arrow (RE2) understand.
_SPACES = " \xa0\u2009\u202f"
_APOSTROPHES = "'\u2019"
_MINUS_SIGNS = "\u2212\u2013"
_CURRENCY = r"(?:US|[RAC])?\$|[€£¥₹₩₽₺₪]|EUR|USD|GBP|CHF|JPY|CAD|AUD|INR|SEK|NOK|DKK|PLN|CZK|kr\.?|zł|Kč"
_AFFIX = f"(?:[-+()%{_MINUS_SIGNS}{_SPACES}\t]|{_CURRENCY})*"
_EXPONENT = r"(?:[eE][+-]?\d+)?"


def _digits(mark: str) -> str:
    """Return a pattern for an unsigned number with this decimal mark, grouped in threes or in lakhs."""
    other = "," if mark == "." else r"\."
    grouped = rf"[1-9]\d{{0,2}}(?:[{other}{_SPACES}{_APOSTROPHES}]\d{{3}})+"
    lakhs = r"|[1-9]\d?(?:,\d\d)+,\d{3}" if mark == "." else ""
    return rf"(?:(?:\d+|{grouped}{lakhs})(?:[{mark}]\d*)?|[{mark}]\d+){_EXPONENT}"


def dressed(digits: str) -> str:
    """Return a pattern for whole cells that hold these digits, with any sign, currency or brackets."""
    return f"^({_AFFIX})({digits})({_AFFIX})$"


MARKS: tuple[DecimalMark, ...] = (".", ",")
NUMBER_WITH = {mark: dressed(_digits(mark)) for mark in MARKS}
_NUMBER_WITH = {mark: re.compile(pattern) for mark, pattern in NUMBER_WITH.items()}
_ACCOUNTING_ZERO = re.compile(f"\\s*(?:{_CURRENCY})\\s*-\\s*|\\s*-\\s*(?:{_CURRENCY})\\s*| ?-   ")
_SIGNS = {"": "", "+": "", "-": "-", "()": "-"}
_FULL_WIDTH = {code + 0xFEE0: code for code in range(ord("!"), ord("~"))}
_FLAG_DIGITS = flag_aliases(FLAG_SPELLINGS[0])
_LONGEST_NUMBER = 400
# This is more rows than a chunk holds, so an API request, which reads one chunk, never loads Numba.
_ROWS_WORTH_LOADING_NUMBA = 30_000


def readings(text: str) -> dict[DecimalMark, float]:
    """Return the finite value of a cell under each decimal mark that it allows."""
    if len(text) > _LONGEST_NUMBER:
        return {}
    text = text if text.isascii() else text.translate(_FULL_WIDTH)
    if _ACCOUNTING_ZERO.fullmatch(text):
        return dict.fromkeys(MARKS, 0.0)
    values = {}
    for mark, pattern in _NUMBER_WITH.items():
        if not (match := pattern.match(text.strip(PADDING))):
            continue
        before, digits, after = match.groups()
        affixes = re.sub(f"[{_MINUS_SIGNS}]", "-", before + after)
        sign = _SIGNS.get(re.sub(r"[^-+()]", "", affixes))
        # "65+" and "12()" are not numbers.
        if sign is None or "+" in after or "(" in after or ")" in before or affixes.count("%") > 1:
            continue
        mantissa, _, exponent = re.sub(rf"[^\deE+\-{mark}]", "", digits).lower().partition("e")
        # Moving the exponent gives exactly the value of 0.057 for 5.7%, which a division would not.
        value = float(f"{sign}{mantissa.replace(',', '.')}e{int(exponent or 0) - 2 * ('%' in affixes)}")
        if math.isfinite(value):
            values[mark] = value
    return values


def readings_of_a_flag(text: str) -> dict[DecimalMark, float]:
    return readings(_FLAG_DIGITS.get(name_key(text), text))


def plain_numbers(cells: pa.Array, mark: DecimalMark | None, grouped: bool) -> Floats:
    """Parse the plainly written numbers in bulk. Other cells are left as NaN, for `readings` to parse."""
    bounds, values = offsets(cells), np.full(len(cells), np.nan)
    if len(cells) >= _ROWS_WORTH_LOADING_NUMBA:
        from svmq.core.data.digits import read_decimals

        data = np.frombuffer(text_buffer(cells), np.uint8)
        data.flags.writeable = False  # Or Numba would compile a second, writable signature.
        if not read_decimals(data, bounds - bounds[0], ord(mark or "0"), values):
            return values
    left = np.isnan(values) & (np.diff(bounds) > 0)
    values[left] = _cast(cells if left.all() else cells.filter(from_numpy(left)), mark, grouped)
    return values


def _cast(cells: pa.Array, mark: DecimalMark | None, grouped: bool) -> Floats:
    data = joined_bytes(cells)
    # A failing cast is slow, so it is not tried on what is plainly something else.
    if not data.translate(None, b"0123456789+-eE." if mark == "." else b"0123456789+-eE"):
        with suppress(pa.ArrowInvalid):
            return _finite(cells)

    cells = pc.ascii_trim_whitespace(cells)
    group = "," if mark == "." else "."
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{group}{_SPACES}]\d{{3}})+)" if grouped else r"\d+"
    digits = rf"{whole}(?:[{mark}]\d+)?" if mark else r"\d+"
    plain = pc.match_substring_regex(cells, f"^-?[$€£]?{digits}(?:{_EXPONENT}|[{_SPACES}]?[%€])$")
    cells = cells.filter(plain)
    for old, new in (dict.fromkeys(f"{group}{_SPACES}$€£", "") | {mark or ",": ".", "%": "e-2"}).items():
        if old != new and old.encode() in data:
            cells = pc.replace_substring(cells, old, new)
    return _spread(to_mask(plain), _finite(cells))


def _finite(cells: pa.Array) -> Floats:
    values = to_numpy(cells.cast(pa.float64()), np.float64)
    return np.where(np.isfinite(values), values, np.nan)


def _spread(places: Mask, values: Floats) -> Floats:
    spread = np.full(len(places), np.nan)
    spread[places] = values
    return spread
