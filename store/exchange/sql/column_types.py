"""Checking that a column of a user's table can hold a column of scores with no loss.

For numbers that svmq computes, checking the column's type is enough. Ids and columns copied from the input
are text that may hold any number, so their values are checked too.
"""

from decimal import Decimal
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from svmq.core.specs.reading import ScoreColumnKind

JOB, AS_OF = "job", "as_of"
# A column needs at least these digits before and after the point.
_PROBABILITY_DIGITS, _POINTS_DIGITS, _MARGIN_DIGITS = (1, 6), (3, 2), (2, 4)
_LEAST_LENGTHS = {JOB: 12, AS_OF: len("2027-01-31"), "status": len("rejected")}
_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?$"
# A float's arithmetic leaves noise such as 0.30000000000000004, which is no part of the value.
_NOISE = Decimal("1e-12")


class ColumnType(NamedTuple):
    """A declared type, with the limits that its database enforces. SQLite enforces none."""

    declared: Any
    length: int | None = None
    whole_digits: int | None = None
    decimals: int | None = None
    float_type: type[np.floating] | None = None
    overflows_to_float: bool = False

    @classmethod
    def of(cls, declared: Any, enforced: bool) -> Self:
        if isinstance(declared, sa.Float):
            single = enforced and isinstance(declared, sa.REAL)
            return cls(declared, float_type=np.float32 if single else np.float64)
        if enforced and isinstance(declared, sa.Numeric) and declared.precision is not None:
            decimals = declared.scale or 0
            return cls(declared, whole_digits=declared.precision - decimals, decimals=decimals)
        if not enforced and isinstance(declared, sa.Numeric | sa.Integer):
            return cls(declared, overflows_to_float=True)
        return cls(declared, length=getattr(declared, "length", None) if enforced else None)

    @property
    def is_number(self) -> bool:
        return isinstance(self.declared, sa.Integer | sa.Numeric | sa.Float)

    def holds(self, column: str, kind: ScoreColumnKind) -> bool:
        if kind == "anything" or isinstance(self.declared, sa.types.NullType):
            return True
        if kind == "id":
            return self.float_type is None
        if kind == "text":
            long_enough = self.length is None or self.length >= _LEAST_LENGTHS.get(column, 0)
            return isinstance(self.declared, sa.String) and long_enough
        if kind == "whole":
            return self.is_number
        if self.whole_digits is None or self.decimals is None:
            return isinstance(self.declared, sa.Numeric | sa.Float)
        whole_digits, decimals = _digits_needed(column)
        return self.whole_digits >= whole_digits and self.decimals >= decimals

    def would_change(self, texts: pa.Array, is_id: bool) -> bool:
        """Say whether the database would silently alter any of these values, as by rounding it."""
        if not self.is_number:
            return False
        digits = 7 if self.float_type is np.float32 else 15
        fraction = rf"(\.\d{{0,{15 if self.decimals is None else max(self.decimals, 0)}}})?"
        plainly_safe = rf"^-?(0|[1-9]\d{{0,{digits - 1}}}){'' if is_id else fraction}$"
        doubtful = texts.filter(pc.invert(pc.match_substring_regex(texts, plainly_safe)))
        numbers = doubtful.filter(pc.match_substring_regex(doubtful, _NUMBER)).unique().to_pylist()
        return any(self._changes(text, is_id) for text in numbers)

    def _changes(self, text: str, is_id: bool) -> bool:
        value = Decimal(text)
        is_whole = value == value.to_integral_value()
        if is_id and text != f"{value:f}":  # For example, 007 would come back as 7.
            return True
        if self.float_type is not None:
            return is_whole and Decimal(str(self.float_type(value))) != value
        if self.decimals is not None:
            shifted = value.scaleb(self.decimals)
            return abs(shifted - shifted.to_integral_value()) > _NOISE * abs(shifted)
        return self.overflows_to_float and abs(value) >= 2**63


def _digits_needed(column: str) -> tuple[int, int]:
    if column.startswith("p_"):
        return _PROBABILITY_DIGITS
    return _POINTS_DIGITS if column == "points" else _MARGIN_DIGITS
