"""Reading a benchmark's column. A cell that holds no score never makes its row unusable."""

import re
from collections.abc import Mapping
from string import ascii_uppercase

import numpy as np

from svmq.core.arrays import Floats
from svmq.core.data.benchmarks import BenchmarkColumn
from svmq.core.data.names import column_key
from svmq.core.errors import InputError, UsageError
from svmq.core.specs.link import LARGEST_TARGET
from svmq.store.formats.cells.cells import Cells

_GRADE = re.compile(r"([A-Z])(\d{0,2})")
# An agency's ratings, in which AA is better than A, are not in the order of the alphabet.
_RATING = re.compile(r"([A-Z])\1+[-+]?|[A-Z][-+]")


def find_benchmark(
    cells: Cells, name: str | None, target: str, special: Mapping[str, tuple[float, ...]], is_regression: bool
) -> BenchmarkColumn | None:
    """Decide on a sample how to read the column. Raises InputError or UsageError if it is no score."""
    if name is None:
        return None
    if (name := cells.find(name)) == target:
        raise UsageError(f'--benchmark takes an existing score, and "{name}" is the target.')
    numbers, words = cells.numbers(name)
    if not words.any() or not np.isnan(numbers.values).all():
        codes = [
            code for column, its in special.items() if column_key(column) == column_key(name) for code in its
        ]
        return BenchmarkColumn(name=name, special=codes)
    if is_regression:
        raise InputError(f'The benchmark "{name}" holds words, and a regression is compared with a number.')
    has_ratings = any(_RATING.fullmatch(text.upper()) for text in cells.categories(name).names)
    if has_ratings or np.isnan(_read_grades(cells, name)[words]).mean() > 0.5:
        raise InputError(
            f'The benchmark "{name}" holds words whose order is unknown: give it numbers, or grades in the '
            "order of the alphabet, such as A to G or A1 to G5."
        )
    return BenchmarkColumn(name=name, is_graded=True)


def read_benchmark(cells: Cells, column: BenchmarkColumn) -> Floats:
    """Give each row's score, or NaN for a gap, a special value or a word such as "no hit"."""
    if column.is_graded:
        return _read_grades(cells, column.name)
    values = cells.numbers(column.name)[0].without(column.special).values
    return np.where(np.abs(values) <= LARGEST_TARGET, values, np.nan)


def _read_grades(cells: Cells, name: str) -> Floats:
    grades = cells.categories(name)
    return np.array([*map(_rank_of, grades.names), np.nan])[grades.codes]


def _rank_of(text: str) -> float:
    grade = _GRADE.fullmatch(text.upper())
    return 100 * ascii_uppercase.index(grade[1]) + int(grade[2] or 0) if grade else np.nan
