"""Recognising training rows without keeping them.

Each row is hashed and sets a few bits of a Bloom filter, which it shares with many other rows. No value
can be read back, and about one in a hundred rows that were never seen matches too. So the filter can show
that a file overlaps the training rows, and cannot prove it of any one row.
"""

import base64
from collections.abc import Sequence
from typing import Annotated, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, field_validator

from svmq.core.arrays import Ints, distinct
from svmq.core.data.features import CategoryFeature, Feature
from svmq.core.data.table import Categories, Numbers, SparseRows, Table
from svmq.core.records import Record

Hashes = NDArray[np.uint64]

BITS_PER_ROW = 10
PROBES = 4
FALSE_MATCH_RATE = 0.012
MOST_ROWS = 400_000


class Fingerprints(Record):
    """Only rows whose hash divides by `stride` are entered. `total` sums all hashes, and so ignores order."""

    bits: str
    stride: Annotated[int, Field(ge=1, lt=2**32)]
    total: str

    @field_validator("bits")
    @classmethod
    def _check_bits(cls, bits: str) -> str:
        if not base64.b64decode(bits, validate=True):
            raise ValueError("Its fingerprints are empty")
        return bits

    @classmethod
    def of(cls, hashes: Hashes) -> Self:
        rows = distinct(hashes)
        stride = len(rows) // MOST_ROWS + 1
        entered = rows[rows % np.uint64(stride) == 0]
        bits = np.zeros(8 * (BITS_PER_ROW * len(entered) // 8 + 1), bool)
        bits[_probes(entered, len(bits))] = True
        return cls(bits=base64.b64encode(np.packbits(bits).tobytes()), stride=stride, total=_total(hashes))

    def are_the_same_rows(self, hashes: Hashes) -> bool:
        return _total(hashes) == self.total

    def match(self, hashes: Hashes) -> tuple[int, int]:
        """How many of the rows that the filter can speak of match, and how many those are."""
        bits = np.unpackbits(np.frombuffer(base64.b64decode(self.bits), np.uint8))
        tested = hashes[hashes % np.uint64(self.stride) == 0]
        return int(bits[_probes(tested, len(bits))].all(axis=0).sum()), len(tested)


def hash_rows(features: Sequence[Feature], table: Table) -> Hashes:
    """Of the values that the model reads, so that neither the file's format nor its other columns count."""
    hashes = np.zeros(1, np.uint64)
    for feature in features:
        column = table[feature.name]
        if isinstance(feature, CategoryFeature) and isinstance(column, Categories):
            values = feature.encode(column).astype(np.uint64)
        elif isinstance(column, SparseRows):
            entries = _mix(
                _number_bits(Numbers(column.values)) << np.uint64(32) | column.indices.astype(np.uint64)
            )
            sums = np.concatenate([np.zeros(1, np.uint64), np.cumsum(entries * (column.values != 0))])
            values = np.diff(sums[column.indptr])
        else:
            assert isinstance(column, Numbers)
            values = _number_bits(column)
        hashes = _mix(hashes ^ values)
    return hashes


def _number_bits(column: Numbers) -> Hashes:
    """In single precision, which is all that some stores keep."""
    with np.errstate(over="ignore"):
        single = np.nan_to_num(column.values.astype(np.float32) + np.float32(0), nan=np.inf)
    return np.asarray(single.view(np.uint32), np.uint64)


def _mix(values: Hashes) -> Hashes:
    """SplitMix64's step."""
    values = values + np.uint64(0x9E3779B97F4A7C15)
    values = (values ^ values >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ values >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    values ^= values >> np.uint64(31)
    return values


def _probes(hashes: Hashes, size: int) -> Ints:
    salts = np.arange(PROBES, dtype=np.uint64)[:, None]
    return (_mix(hashes + salts) % np.uint64(size)).astype(np.int64)


def _total(hashes: Hashes) -> str:
    return f"{int(hashes.sum()):016x}"
