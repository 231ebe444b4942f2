"""Recognising training rows without keeping them.

Each row is hashed and sets a few bits of a Bloom filter, which it shares with many other rows. No value
can be read back, and about one in a hundred rows that were never seen matches too. So the filter can show
that a file overlaps the training rows, and cannot prove it of any one row.

A file saved with fewer digits has other hashes, so a few more filters hold the rows coarsely rounded.
"""

import base64
from collections.abc import Container, Sequence
from functools import cache
from typing import Annotated, Self, cast

import numpy as np
from pydantic import Field, field_validator

from svmq.core.arrays import Floats, Ints, distinct
from svmq.core.data.features import CategoryFeature, Feature
from svmq.core.data.hashing import Hashes, mix
from svmq.core.data.sampling import even_sample
from svmq.core.data.table import Categories, Numbers, SparseRows, Table, count_rows, take_rows
from svmq.core.evidence.overlap import Matches, repeated_share
from svmq.core.evidence.rounding import MOST_DECIMALS, Precision, Rounding
from svmq.core.records import OMITTED, Record, Share

BITS_PER_ROW = 10
PROBES = 4
MOST_ROWS, MOST_ROUNDED_ROWS = 400_000, 100_000
# Every extra column is another chance for rounding to change a row's hash, and this many are enough to tell
# rows apart.
MOST_ROUNDED_COLUMNS = 24
_DIGITS = (2, 3, 5)
# The share of rows that a rounding may turn into duplicates. The first limit gives filters that still match a
# heavily rounded file, and the second gives filters with fewer false matches.
_MERGED_SHARES = (0.3, 0.02)
_ROWS_TO_CHOOSE_ON = 20_000
_UNTESTED = np.uint64(0)


class Filter(Record):
    """A Bloom filter of row hashes. To bound its size, only hashes that divide by `stride` are entered."""

    bits: str
    stride: Annotated[int, Field(ge=1, lt=2**32)]

    @field_validator("bits")
    @classmethod
    def _check_bits(cls, bits: str) -> str:
        if not base64.b64decode(bits, validate=True):
            raise ValueError("Its fingerprints are empty")
        return bits

    @classmethod
    def holding(cls, entered: Hashes, stride: int, **fields: object) -> Self:
        """Enter some distinct hashes, which all divide by `stride`."""
        bits = np.zeros(8 * (BITS_PER_ROW * len(entered) // 8 + 1), bool)
        bits[_probes(entered, len(bits))] = True
        return cls(bits=base64.b64encode(np.packbits(bits).tobytes()), stride=stride, **fields)

    def match(self, hashes: Hashes) -> tuple[int, int]:
        """Count the rows that match, and the rows that could be tested."""
        bits = np.unpackbits(np.frombuffer(base64.b64decode(self.bits), np.uint8))
        tested = hashes[(hashes % np.uint64(self.stride) == 0) & (hashes != _UNTESTED)]
        return int(bits[_probes(tested, len(bits))].all(axis=0).sum()), len(tested)


class RoundedFilter(Filter):
    """A Bloom filter of coarsely rounded rows. `repeated_share` of them were duplicates after `rounding`."""

    rounding: Rounding
    repeated_share: Share


class RoundedRows(Record):
    """Filters of rounded rows. They hash all categorical columns, and the numeric ones in `precision`."""

    precision: dict[str, Precision]
    filters: tuple[RoundedFilter, ...]

    def hash_rows(self, features: Sequence[Feature], table: Table) -> list[Hashes]:
        """Return each filter's hashes, or `_UNTESTED` if the numbers have the same precision as in training.

        Otherwise, last month's accounts with slightly smaller balances would round to training rows and
        match, although they are new rows.
        """
        numbers = {name: cast(Numbers | SparseRows, table[name]).values for name in self.precision}
        if not any(its.differs_from(Precision.of(numbers[name])) for name, its in self.precision.items()):
            return [np.full(count_rows(table), _UNTESTED) for _ in self.filters]
        return [hash_rows(_among(features, numbers), table, each.rounding) for each in self.filters]


class RoundedHashing(Record):
    """How so many training `rows` are rounded and hashed, a shard at a time, to make `RoundedRows`."""

    precision: dict[str, Precision]
    roundings: tuple[Rounding, ...]
    rows: int

    @classmethod
    def choose(cls, features: Sequence[Feature], sample: Table, rows: int) -> Self:
        numbers = {name: each.values for name, each in sample.items() if not isinstance(each, Categories)}
        varied = sorted(numbers, key=lambda name: -len(distinct(numbers[name])))[:MOST_ROUNDED_COLUMNS]
        return cls(
            precision={name: Precision.of(numbers[name]) for name in varied},
            roundings=_choose_roundings(_among(features, varied), sample, rows),
            rows=rows,
        )

    @property
    def stride(self) -> int:
        return self.rows // MOST_ROUNDED_ROWS + 1

    def hash_rows(self, features: Sequence[Feature], table: Table) -> list[Hashes]:
        """Return, for each rounding, the hashes that its filter will hold."""
        hashed = (hash_rows(_among(features, self.precision), table, each) for each in self.roundings)
        return [hashes[hashes % np.uint64(self.stride) == 0] for hashes in hashed]

    def filters(self, hashed: Sequence[Hashes]) -> RoundedRows:
        """Build the filters from what `hash_rows` gave for all the rows."""
        filters = []
        for rounding, hashes in zip(self.roundings, hashed, strict=True):
            entered, counts = np.unique(hashes, return_counts=True)
            # Counting the lone rows is safer than counting the repeats, as the stride may skip a common row.
            repeated = max(0.0, 1 - np.count_nonzero(counts == 1) * self.stride / self.rows)
            filters.append(
                RoundedFilter.holding(entered, self.stride, rounding=rounding, repeated_share=repeated)
            )
        return RoundedRows(precision=self.precision, filters=filters)


class Fingerprints(Filter):
    """The filter of the exact training rows, with the filters of the rounded ones.

    `total` is the sum of all the hashes, which identifies the set of rows in any order. A model of format 2
    has no `rounded` rows.
    """

    total: str
    rounded: Annotated[RoundedRows | None, OMITTED] = None

    @classmethod
    def of(cls, hashes: Hashes, rounded: RoundedRows | None = None) -> Self:
        rising = np.sort(hashes)
        is_new = np.concatenate([[True], rising[1:] != rising[:-1]])
        stride = int(np.count_nonzero(is_new)) // MOST_ROWS + 1
        entered = rising[is_new & (rising % np.uint64(stride) == 0)]
        return cls.holding(entered, stride, total=_total(hashes), rounded=rounded)

    def hash_rows(self, features: Sequence[Feature], table: Table) -> Hashes:
        """Give each row's exact hash and, if there are rounded filters, a further column for each."""
        exact = hash_rows(features, table)
        return np.column_stack([exact, *self.rounded.hash_rows(features, table)]) if self.rounded else exact

    def are_the_same_rows(self, hashes: Hashes) -> bool:
        return _total(hashes.reshape(len(hashes), -1)[:, 0]) == self.total

    def matches(self, hashes: Hashes, repeated_in_training: float) -> list[Matches]:
        """Count each filter's matches among the hashes from `hash_rows`."""
        exact, *coarse = hashes.reshape(len(hashes), -1).T
        return [
            Matches(*self.match(exact), repeated_in_training),
            *(
                Matches(*each.match(its), each.repeated_share)
                for each, its in zip(self.rounded.filters if self.rounded else (), coarse, strict=True)
            ),
        ]


def hash_rows(features: Sequence[Feature], table: Table, rounding: Rounding | None = None) -> Hashes:
    """Hash the values that the model reads, so that neither the file's format nor its other columns count."""
    hashes = np.zeros(1, np.uint64)
    for feature in features:
        column = table[feature.name]
        if isinstance(column, Categories):
            values = cast(CategoryFeature, feature).encode(column).astype(np.uint64)
        else:
            numbers = rounding.apply(column.values) if rounding else column.values
            values = _number_bits(numbers)
            if isinstance(column, SparseRows):
                entries = mix(values << np.uint64(32) | column.indices.astype(np.uint64))
                sums = np.concatenate([np.zeros(1, np.uint64), np.cumsum(entries * (numbers != 0))])
                values = np.diff(sums[column.indptr])
        hashes = mix(hashes ^ values)
    return hashes


def _among(features: Sequence[Feature], numbers: Container[str]) -> list[Feature]:
    return [each for each in features if isinstance(each, CategoryFeature) or each.name in numbers]


def _choose_roundings(features: Sequence[Feature], sample: Table, rows: int) -> list[Rounding]:
    """Find the coarsest roundings that still tell the rows apart, as they best tolerate lost digits."""
    if all(isinstance(each, CategoryFeature) for each in features):
        return []
    sample = take_rows(sample, even_sample(count_rows(sample), _ROWS_TO_CHOOSE_ON))
    exact = repeated_share(hash_rows(features, sample))

    @cache
    def merged_share(rounding: Rounding) -> float:
        # Chance matches grow in proportion to the rows.
        more = repeated_share(hash_rows(features, sample, rounding)) - exact
        return more / max(1 - exact, 1e-9) * rows / count_rows(sample)

    chosen: list[Rounding] = []
    for allowed in _MERGED_SHARES:
        coarsest: list[Rounding] = []
        for digits in _DIGITS:
            if merged_share(Rounding(decimals=MOST_DECIMALS, digits=digits)) > allowed:
                continue
            ladder = (Rounding(decimals=decimals, digits=digits) for decimals in range(MOST_DECIMALS + 1))
            first = next(each for each in ladder if merged_share(each) <= allowed)
            if not any(each.is_as_coarse_as(first) for each in coarsest):
                coarsest.append(first)
            if first.decimals == 0:
                break
        chosen += coarsest
    return list(dict.fromkeys(chosen))


def _number_bits(values: Floats) -> Hashes:
    """Return each number's bits in single precision, which is all that some stores keep."""
    with np.errstate(over="ignore"):
        single = values.astype(np.float32) + np.float32(0)
    if not np.isfinite(single).all():
        single = np.nan_to_num(single, nan=np.inf)
    return np.asarray(single.view(np.uint32), np.uint64)


def _probes(hashes: Hashes, size: int) -> Ints:
    salts = np.arange(PROBES, dtype=np.uint64)[:, None]
    return (mix(hashes + salts) % np.uint64(size)).astype(np.int64)


def _total(hashes: Hashes) -> str:
    return f"{int(hashes.sum()):016x}"
