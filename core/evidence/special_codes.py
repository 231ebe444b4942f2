"""Finding undeclared special values: codes, such as 999 or -9, that a column of amounts uses for "unknown".

A code lies at one end of its column, apart from the amounts, and many rows share it. Zeros, caps and round
amounts are shared by many rows too, but they adjoin the other values.
"""

import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from svmq.core.arrays import Floats, Ints
from svmq.core.data.benchmarks import BenchmarkScores
from svmq.core.data.levels import FEWEST_ROWS_OF_A_LEVEL
from svmq.core.specs.wording import list_special

# A note is public, so it names a value only if this many rows share it, or if its digits mark it as a code.
FEWEST_ROWS = 10
_MOST_CODES = 5
_FEWEST_AMOUNTS, _MANY_AMOUNTS = 2, 20
# These are 99, 96 to 98, 999, 9998, 999.9 and so on.
_NINES = re.compile(r"9+[6-9]|99+\.9+")
_LONG_NINES = re.compile(r"9{6,}")
# Nines must lie beyond the amounts by this many of their last steps, and by this share of their range.
_STEPS_APART, _SHARE_APART, _LAST_STEPS = 3, 0.2, 5
# Any other value must lie this many of the amounts' ranges away, or the second number if it is round.
_RANGES_APART, _RANGES_APART_IF_ROUND = 3, 100
# Long nines may have this share of the other rows beyond them.
_OUTLYING_SHARE = 0.002


class Suspect(NamedTuple):
    """The values of a `column` that look like `codes`, and the `share` of the rows that hold one."""

    column: str
    codes: tuple[float, ...]
    share: float


def find_suspect(column: str, values: Floats, counts: Ints, shares: Floats) -> Suspect | None:
    """Look among a column's distinct `values`, which are rising, given each one's rows and share."""
    codes = _find_codes(values, counts)
    return Suspect(column, codes, float(shares[np.isin(values, codes)].sum())) if codes else None


def _find_codes(values: Floats, counts: Ints) -> tuple[float, ...]:
    high = _far_out(values, counts) or _long_nines(values, counts)
    if high:
        is_left = ~np.isin(values, high)
        values, counts = values[is_left], counts[is_left]
    low = _negative(values, counts) or [-code for code in _far_out(-values[::-1], counts[::-1])]
    return tuple(sorted([*low, *high]))


def _far_out(values: Floats, counts: Ints) -> list[float]:
    """Find the largest group of top values that all look like codes beside the rest."""
    for size in range(min(_MOST_CODES, len(values) - _FEWEST_AMOUNTS), 0, -1):
        codes, amounts = values[-size:].tolist(), values[:-size]
        if counts[-size:].max() < FEWEST_ROWS_OF_A_LEVEL:
            break
        # Python's floats overflow to infinity in silence.
        gap, span = codes[0] - float(amounts[-1]), float(amounts[-1]) - float(amounts[0])
        if all(_NINES.fullmatch(_digits(code)) for code in codes):
            steps = np.diff(amounts[-_LAST_STEPS - 1 :] / 2)
            if gap > max(_STEPS_APART * 2 * float(np.median(steps)), _SHARE_APART * span):
                return list(codes)
        elif len(amounts) >= _MANY_AMOUNTS and counts[-size:].min() >= FEWEST_ROWS:
            is_round = len(_digits(codes[0]).strip("0.")) <= 2
            if gap > (_RANGES_APART_IF_ROUND if is_round else _RANGES_APART) * span and 0 not in codes:
                return list(codes)
    return []


def _long_nines(values: Floats, counts: Ints) -> list[float]:
    """Find a code such as 9999999 in a heavy tail, where a few true amounts come near it or pass it."""
    beyond = counts.sum() - np.cumsum(counts)
    outlying = (counts >= np.maximum(FEWEST_ROWS, beyond)) & (beyond <= _OUTLYING_SHARE * counts.sum())
    return [value for value in values[outlying].tolist() if _LONG_NINES.fullmatch(f"{value:.15g}")]


def _negative(values: Floats, counts: Ints) -> list[float]:
    """Find a few whole negative values in a column that is otherwise never negative."""
    size = int(np.searchsorted(values, 0))
    codes, amounts = values[:size], values[size:]
    if not 0 < size <= _MOST_CODES or len(amounts) < _FEWEST_AMOUNTS or (codes != codes.round()).any():
        return []
    step = float(np.median(np.diff(amounts[: _LAST_STEPS + 1])))
    is_apart = -codes[-1] > _STEPS_APART * step
    # A scale may run on to -1, but then that is rarer than the values after it.
    is_alone = (
        size == 1 and len(amounts) >= _MANY_AMOUNTS and (amounts[0] > 0 or counts[0] > counts[1:3].min())
    )
    return list(codes[counts[:size] >= FEWEST_ROWS].tolist()) if is_apart or is_alone else []


def _digits(value: float) -> str:
    return f"{abs(value):.15g}"


def suspects_in_benchmark(benchmark: BenchmarkScores) -> list[Suspect]:
    values, counts = np.unique(benchmark.values[~np.isnan(benchmark.values)], return_counts=True)
    suspect = find_suspect(benchmark.column, values, counts, counts / len(benchmark.values))
    return [suspect] if suspect else []


def describe_suspects(
    suspects: Sequence[Suspect], advise: Callable[[Sequence[Suspect]], str]
) -> Iterator[str]:
    """Write one note for all the columns that have the same codes, with the options that `advise` gives."""
    for codes in dict.fromkeys(each.codes for each in suspects):
        alike = [each for each in suspects if each.codes == codes]
        columns = ", ".join(f'"{each.column}" ({100 * each.share:.3g}% of rows)' for each in alike)
        *others, last = _written(codes)
        said = f"{', '.join(others)} and {last} look like codes" if others else f"{last} looks like a code"
        yield f"In {columns}, {said} among the amounts. If so, give {advise(alike)}."


def as_special(suspects: Sequence[Suspect]) -> str:
    entries = list_special({each.column: each.codes for each in suspects})
    return " ".join(f"--special {shlex.quote(entry)}" for entry in entries)


def as_missing(suspects: Sequence[Suspect]) -> str:
    """Advise a job that cannot take --special."""
    options = " ".join(f"--missing={code}" for code in _written(suspects[0].codes))
    return f"{options}, which applies to every column"


def _written(codes: Sequence[float]) -> list[str]:
    return [f"{code:.15g}" for code in codes]
