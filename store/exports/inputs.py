"""What the values of a model's columns mean, in a form that another system can look up.

Other systems cannot run svmq's reader. So this module lists the ways in which a value may be written,
and asks that reader what each of them means. No export decides that for itself.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from svmq.core.data.features import CategoryFeature, NumberFeature
from svmq.core.data.names import FLAG_SPELLINGS
from svmq.core.data.table import word_positions
from svmq.core.model.model import Model
from svmq.core.monitoring.familiarity import Familiar
from svmq.core.specs.reading import Layout
from svmq.store.formats.buffers import strings
from svmq.store.formats.cells import numbers
from svmq.store.formats.cells.cells import LETTERED_GAPS, MISSING_FIGURES, MISSING_MARKERS, Cells

PLAIN_NUMBER = "^[-+]?(?:[0-9]+[.]?[0-9]*|[.][0-9]+)(?:[eE][-+]?[0-2]?[0-9][0-9]?)?$"
_WIDEST_PADDING, _MOST_ADDED_ZEROS = 6, 4
_DECIMAL = re.compile(r"-?\d+(\.\d+)?")
# Exports encode a numeric column's special words as multiples of this number, far above any real value.
_WORD_UNIT = 1e300


@dataclass(frozen=True)
class NumberInput:
    """A numeric column. The numbers in `markers` stand for a missing value.

    `texts` has the value of each text that is not a number: NaN for a missing value, 0 or 1 for a flag, or
    one of the `word_codes`.
    """

    feature: NumberFeature
    familiar: Familiar
    markers: Sequence[float]
    texts: Mapping[str, float]

    @classmethod
    def of(cls, feature: NumberFeature, model: Model) -> Self:
        missing = model.card.missing
        flags = (word for pair in FLAG_SPELLINGS for word in pair)
        likely = _in_any_case(
            [*feature.spellings, *feature.words, *flags, *sorted(MISSING_FIGURES), *_gap_markers(model)]
        )
        likely = [text for text in likely if not numbers.readings(text)]
        column, bad = _as_cells(likely, model).numbers(
            "", feature.name in model.reference.flags, feature.words
        )
        positions = word_positions(column.values)
        values = np.where(positions < 0, column.values, (positions + 1) * _WORD_UNIT).tolist()
        return cls(
            feature,
            model.reference.familiar[feature.name],
            [value for marker in missing for value in list(numbers.readings(marker).values())[:1]],
            {text: value for text, value, unread in zip(likely, values, bad, strict=True) if not unread},
        )

    @property
    def word_codes(self) -> list[float]:
        """The numbers that stand for the column's special words, which are too large to be real amounts."""
        return [(at + 1) * _WORD_UNIT for at in range(len(self.feature.words))]


@dataclass(frozen=True)
class CategoryInput:
    """A categorical column. `texts` has the feature's code for each text, with training's spellings first.

    `listed` is as in `Binner`.
    """

    feature: CategoryFeature
    familiar: Familiar
    texts: Mapping[str, int]
    listed: Sequence[str]

    @classmethod
    def of(cls, feature: CategoryFeature, model: Model, listed: Sequence[str] = ()) -> Self:
        known = [*feature.spellings, *feature.names, *feature.codes, *_gap_markers(model)]
        codes = [text for text in dict.fromkeys(known) if _DECIMAL.fullmatch(text)]
        width = max([_WIDEST_PADDING, *(len(code) for code in codes if code.startswith("0"))])
        likely = _in_any_case([*known, *(text for code in codes for text in _padded(code, width))])
        found = feature.encode(_as_cells(likely, model).categories("", feature.codes)).tolist()
        return cls(
            feature, model.reference.familiar[feature.name], dict(zip(likely, found, strict=True)), listed
        )


def _gap_markers(model: Model) -> list[str]:
    return [*model.card.missing, *sorted(MISSING_MARKERS), *sorted(LETTERED_GAPS)]


def _in_any_case(texts: Sequence[str]) -> list[str]:
    ways = (str.casefold, str.lower, str.upper, str.title, str.capitalize)
    return [
        text
        for text in dict.fromkeys([*texts, *(way(text) for way in ways for text in texts)])
        if "\0" not in text
    ]


def _padded(code: str, width: int) -> Iterable[str]:
    """Yield the zero-padded spellings of a numeric code, such as "007" and "7.00" for "7"."""
    decimal = code if "." in code else f"{code}."
    yield from (decimal + "0" * zeros for zeros in range(1, _MOST_ADDED_ZEROS + 1))
    if code.isdecimal():
        yield from (code.zfill(size) for size in range(len(code) + 1, width + 1))


def _as_cells(texts: Sequence[str], model: Model) -> Cells:
    table = pa.Table.from_arrays([strings(texts), pa.nulls(len(texts), pa.string())], names=["", "faults"])
    return Cells(table, Layout(format="csv", columns=("",)), "The export", model.card.missing)
