"""A column of plainly written decimals, held as numbers from which the file's exact text can be made again.

The cell 12.50 has the digits 1250 and two places. Zero has no sign, so -0.0 is marked by negative places.
Whether the mark really is a decimal mark is settled later, for the whole file.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from svmq.core.arrays import Array, Floats
from svmq.core.specs.reading import DecimalMark
from svmq.store.formats.buffers import from_numpy, scalar, strings, to_mask, to_numpy

DECIMAL_TYPES: dict[DecimalMark, pa.DataType] = {
    mark: pa.struct([("digits", pa.int64()), (f"places after {mark}", pa.int8())]) for mark in (".", ",")
}
# Indexing with negative places gives a negative divisor, which restores the sign of a zero.
_DIVISORS = np.array([*(float(10**places) for places in range(22)), *[-1.0] * 21])
_EXACT_WHOLES = 2**53


def mark_of(kind: pa.DataType) -> DecimalMark | None:
    """Return the mark of a column of decimals, or None for a column of any other type."""
    return next((mark for mark, each in DECIMAL_TYPES.items() if kind == each), None)


def decimals(wholes: pa.Array, places: Array, mark: DecimalMark) -> pa.Array:
    """Build a column from its digits, which are null in an empty cell, and its places."""
    return pa.StructArray.from_arrays(
        [wholes, from_numpy(places)],
        fields=list(DECIMAL_TYPES[mark]),
        mask=wholes.is_null() if wholes.null_count else None,
    )


def decimal_places(column: pa.Array) -> Array:
    """Give each cell's number of decimal places, which is 0 for an empty one."""
    return np.asarray(np.abs(to_numpy(column.field(1), np.int8)) * to_mask(column.is_valid()))


def decimal_values(column: pa.Array, out: Floats) -> None:
    """Write the numbers into `out`. What stands in the place of an empty cell is arbitrary."""
    digits, places = to_numpy(column.field(0), np.int64), to_numpy(column.field(1), np.int8)
    usual = len(places) and (places == places[0]).all()
    divisors = _DIVISORS[places[0]] if usual else _DIVISORS.take(places)
    # Where both sides are exact, one division rounds correctly (Clinger, 1990).
    np.divide(digits, divisors, out=out)
    digits = np.where(to_mask(column.is_valid()), digits, 0) if column.null_count else digits
    if max(digits.max(initial=0), -digits.min(initial=0)) > _EXACT_WHOLES:
        np.copysign(out + _remainders(digits, divisors, out) / divisors, out, out=out)


def _remainders(digits: Array, divisors: Floats, quotients: Floats) -> Floats:
    """Give what the quotients lost to rounding, from their exact products with the divisors (Dekker, 1971).

    The corrected quotient errs by under 2^-51 of its last place. With up to 21 places a decimal is either
    farther than that from a tie between two floats or exactly on one, so it rounds as its text would.
    """
    rounded, product = digits.astype(np.float64), quotients * divisors
    (q_high, q_low), (d_high, d_low) = _halves(quotients), _halves(divisors)
    error = (q_high * d_high - product) + q_high * d_low + q_low * d_high + q_low * d_low
    return np.asarray((rounded - product) - error + (digits - rounded.astype(np.int64)))


def _halves(values: Floats) -> tuple[Floats, Floats]:
    scaled = values * (2**27 + 1)
    high = scaled - (scaled - values)
    return high, values - high


def decimal_texts(column: pa.Array, mark: DecimalMark) -> pa.Array:
    digits, places = to_numpy(column.field(0), np.int64), to_numpy(column.field(1), np.int8)
    known = to_mask(column.is_valid())
    negative, places = (digits < 0) | (places < 0), decimal_places(column)
    texts = from_numpy(np.abs(digits)).cast(pa.string())
    for count in np.unique(places[places > 0]).tolist():
        chosen = from_numpy(places == count)
        padded = pc.ascii_lpad(texts.filter(chosen), count + 1, "0")
        texts = pc.replace_with_mask(texts, chosen, pc.binary_replace_slice(padded, -count, -count, mark))
    signs = strings(["", "-"]).take(from_numpy(negative.astype(np.int8)))
    return pc.if_else(from_numpy(known), pc.binary_join_element_wise(signs, texts, scalar("")), scalar(""))
