"""Bins that a modeller sets by hand, as the rows of an exported scorecard give them."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby, pairwise
from typing import Annotated, Self

from pydantic import AfterValidator, ConfigDict, Field, field_validator, model_validator

from svmq.core.data.names import MISSING, column_key, name_key
from svmq.core.limits import MAX_RANGES
from svmq.core.records import OMITTED, Finite, Record

ANY_OTHER = "(any other)"


class BinRule(Record):
    """A range from `above` up to and including `up_to`, or else one `value`. A bound of None is no bound.

    A value is a category, a special value or word, `(missing)` or `(any other)`. A column's rules that name
    the same `group` share one bin, and every other rule is a bin of its own.
    """

    model_config = ConfigDict(coerce_numbers_to_str=True)

    column: Annotated[str, Field(min_length=1)]
    above: Annotated[Finite | None, OMITTED] = None
    up_to: Annotated[Finite | None, OMITTED] = None
    value: Annotated[str | None, Field(min_length=1), OMITTED] = None
    group: Annotated[str | None, Field(min_length=1), OMITTED] = None

    @field_validator("value")
    @classmethod
    def _respell(cls, value: str | None) -> str | None:
        return value and (key if (key := name_key(value)) in (MISSING, ANY_OTHER) else value)

    @model_validator(mode="after")
    def _check_bounds(self) -> Self:
        if self.value is not None and (self.above, self.up_to) != (None, None):
            raise ValueError(f'A bin of "{self.column}" has both a range and the value "{self.value}"')
        if self.low >= self.high:
            raise ValueError(f'The bin "{self.name}" of "{self.column}" is empty, as it does not rise')
        return self

    @property
    def low(self) -> float:
        return -math.inf if self.above is None else self.above

    @property
    def high(self) -> float:
        return math.inf if self.up_to is None else self.up_to

    @property
    def name(self) -> str:
        return name_range(self.low, self.high) if self.value is None else self.value


def name_number(number: float) -> str:
    return f"{number:.15g}"


def name_range(low: float, high: float) -> str:
    if math.isinf(low):
        return "any number" if math.isinf(high) else f"up to {high:.15g}"
    return f"over {low:.15g}" if math.isinf(high) else f"over {low:.15g} to {high:.15g}"


def rules_by_column(rules: Iterable[BinRule]) -> dict[str, list[BinRule]]:
    """Gather each column's rules under its first spelling."""
    spellings: dict[str, str] = {}
    found = defaultdict(list)
    for rule in rules:
        found[spellings.setdefault(column_key(rule.column), rule.column)].append(rule)
    return dict(found)


def rising_ranges(rules: Iterable[BinRule]) -> list[BinRule]:
    return sorted((rule for rule in rules if rule.value is None), key=lambda rule: (rule.low, rule.high))


def check_bin_rules(rules: tuple[BinRule, ...]) -> tuple[BinRule, ...]:
    """Raise ValueError unless every value of each column falls in exactly one bin."""
    for column, its in rules_by_column(rules).items():
        if ranges := rising_ranges(its):
            if any(rule.value == ANY_OTHER for rule in its):
                raise ValueError(
                    f'The bins of "{column}" are categories, as one is {ANY_OTHER}, but one has no value'
                )
            _check_ranges(column, ranges)
        values = sorted(name_key(rule.value) for rule in its if rule.value is not None)
        if twice := next((first for first, second in pairwise(values) if first == second), None):
            spelled = next(rule.value for rule in its if name_key(rule.value or "") == twice)
            raise ValueError(f'The bins of "{column}" overlap: "{spelled}" is listed twice')
    return rules


def _check_ranges(column: str, ranges: Sequence[BinRule]) -> None:
    if len(ranges) > MAX_RANGES:
        raise ValueError(f'Column "{column}" has {len(ranges):,} ranges, and the limit is {MAX_RANGES}')
    for first, second in pairwise(ranges):
        if second.low < first.high:
            raise ValueError(f'The bins "{first.name}" and "{second.name}" of "{column}" overlap')
    ends = [-math.inf, *(end for rule in ranges for end in (rule.low, rule.high)), math.inf]
    for low, high in zip(ends[::2], ends[1::2], strict=True):
        if low < high:
            raise ValueError(f'The bins of "{column}" leave a gap: none takes values {name_range(low, high)}')
    runs = [group for group, _ in groupby(name_key(rule.group or "") for rule in ranges) if group]
    if apart := next((group for group in runs if runs.count(group) > 1), None):
        raise ValueError(f'The ranges in group "{apart}" of "{column}" are not neighbours, so cannot merge')


BinRules = Annotated[tuple[BinRule, ...], AfterValidator(check_bin_rules)]
