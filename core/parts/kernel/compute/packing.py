"""How rows are packed so that comparing two of them is cheap.

Each column goes into one of three blocks. *Bits* hold columns of zeros and ones, categories among them, and
are compared 32 to an instruction. *Numbers* hold the other columns that are mostly filled. The rest stay
*sparse*, and cost only their non-zeros.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import DTypeLike

from svmq.core.arrays import Array, Floats, Ints, Mask
from svmq.core.compute.compiler import compiled, inlined
from svmq.core.parts.kernel.compute.vectors import Vectors, typical_row
from svmq.core.parts.kernel.kernels import Kernel

_UNUSED, _NUMBER, _BIT, _SPARSE = range(4)
_WORD_BITS = 32
_DENSE_SHARE = 0.25


class Packed(NamedTuple):
    """Rows in the three blocks: (n, d) numbers, (n, w) uint32 words, and CSR.

    `norms` is each row's distance from zero over the sparse block, counting columns that the layout lacks.
    """

    numbers: Array
    words: Array
    starts: Ints
    columns: Ints
    values: Array
    norms: Array
    sparse_width: int

    def astype(self, dtype: DTypeLike) -> Self:
        with np.errstate(over="ignore"):
            numbers, values, norms = (part.astype(dtype) for part in (self.numbers, self.values, self.norms))
        return self._replace(numbers=numbers, values=values, norms=norms)

    def float32_rounding(self) -> Floats:
        """Estimate, for each row, the most that float32 changes a radial kernel's value there.

        Rounding a coordinate costs in proportion to its size, and the arithmetic adds a few units more.
        """
        with np.errstate(over="ignore"):
            sizes = np.sqrt(np.square(self.numbers).sum(axis=1)) + self.norms
        return np.asarray(2.0**-24 * (3 + 2 * sizes))

    @property
    def work(self) -> int:
        """One kernel value costs roughly this many multiply-adds."""
        sparse = len(self.values) / max(len(self.numbers), 1)
        return int(10 + self.numbers.shape[1] + 1.5 * self.words.shape[1] + 3 * sparse)


@dataclass(frozen=True)
class Packing:
    """Which block each column goes to. Column j is at `places[j]` in the block `blocks[j]`.

    Values are measured from `centre`, so that an offset costs no precision, and are multiplied by `scale`,
    which absorbs gamma. Distances are sums of differences to the `power` 1 or 2.
    """

    blocks: Array
    places: Ints
    centre: Floats
    word_count: int
    sparse_width: int
    scale: float
    power: int

    @classmethod
    def choose(cls, vectors: Vectors, kernel: Kernel, *, use_bits: bool = True) -> Self:
        filled, ones = np.zeros((2, vectors.width), np.int64)
        _count_values(vectors, filled, ones)
        blocks = np.where(filled > 0, _SPARSE, _UNUSED).astype(np.int8)
        blocks[filled > _DENSE_SHARE * vectors.size] = _NUMBER
        blocks[: vectors.dense.shape[1]] = _NUMBER
        bits = _worth_a_bit(filled, ones, vectors) if use_bits else np.empty(0, np.int64)
        blocks[bits] = _BIT

        places = np.zeros(vectors.width, np.int32)
        sizes = {}
        for block in (_NUMBER, _BIT, _SPARSE):
            members = np.flatnonzero(blocks == block)
            places[members] = np.arange(len(members))
            sizes[block] = len(members)

        centre = np.zeros(sizes[_NUMBER])
        if kernel.is_radial:
            dense = np.flatnonzero(blocks[: vectors.dense.shape[1]] == _NUMBER)
            centre[: len(dense)] = typical_row(vectors.dense)[dense]
        power = 1 if kernel.name == "laplacian" else 2
        word_count = math.ceil(sizes[_BIT] / _WORD_BITS)
        return cls(blocks, places, centre, word_count, sizes[_SPARSE], unit(kernel) ** (1 / power), power)

    def pack(self, vectors: Vectors) -> tuple[Packed, Mask]:
        """Return the packed rows in float64, and which of them fit, since a bit can hold only 0 or 1."""
        size = vectors.size
        room = len(vectors.values) if self.sparse_width else 0
        packed = Packed(
            numbers=np.tile(-self.centre * self.scale, (size, 1)),
            words=np.zeros((size, self.word_count), np.uint32),
            starts=np.zeros(size + 1, np.int64),
            columns=np.empty(room, np.int32),
            values=np.empty(room),
            norms=np.zeros(size),
            sparse_width=self.sparse_width,
        )
        fits = np.ones(size, np.bool_)
        _distribute(vectors, self.blocks, self.places, self.centre, self.scale, self.power, packed, fits)
        used = packed.starts[-1]
        return packed._replace(columns=packed.columns[:used], values=packed.values[:used]), fits


def unit(kernel: Kernel) -> float:
    """Return the factor on a distance or a dot product. Radial kernels are computed as powers of two."""
    if kernel.name == "linear":
        return 1.0
    return kernel.gamma / math.log(2) if kernel.is_radial else float(kernel.gamma)


def _worth_a_bit(filled: Ints, ones: Ints, vectors: Vectors) -> Ints:
    """Choose the binary columns to pack as bits, commonest first, while that is cheaper than sparse."""
    binary = filled == ones
    dense = np.flatnonzero(binary[: vectors.dense.shape[1]])
    binary[: vectors.dense.shape[1]] = False
    sparse = np.flatnonzero(binary & (ones > 0))
    words = 1 + ones[sparse].sum() // max(vectors.size, 1)
    commonest = sparse[np.argsort(-ones[sparse], kind="stable")[: words * _WORD_BITS]]
    # A word of bits costs as much as a few numbers, so one or two dense columns are not worth it.
    return np.concatenate([dense, commonest]) if len(dense) > 2 or len(sparse) else commonest


@compiled
def _count_values(vectors: Vectors, filled: Ints, ones: Ints) -> None:
    """Add each column's non-zeros to `filled` and its ones to `ones`."""
    for row in range(vectors.dense.shape[0]):
        for column in range(vectors.dense.shape[1]):
            filled[column] += vectors.dense[row, column] != 0
            ones[column] += vectors.dense[row, column] == 1
    for entry in range(len(vectors.values)):
        filled[vectors.columns[entry]] += vectors.values[entry] != 0
        ones[vectors.columns[entry]] += vectors.values[entry] == 1


@inlined
def _entry(vectors: Vectors, row: int, position: int) -> tuple[int, float]:
    """Return the column and value of a row's stored entry, counting the dense ones first."""
    if position < vectors.dense.shape[1]:
        return position, vectors.dense[row, position]
    entry = vectors.starts[row] + position - vectors.dense.shape[1]
    return vectors.columns[entry], vectors.values[entry]


@compiled
def _distribute(
    vectors: Vectors,
    blocks: Array,
    places: Ints,
    centre: Floats,
    scale: float,
    power: int,
    out: Packed,
    fits: Mask,
) -> None:
    """Copy every value into its block of `out`, which starts as rows of zeros."""
    used = 0
    for row in range(vectors.dense.shape[0]):
        for position in range(vectors.dense.shape[1] + vectors.starts[row + 1] - vectors.starts[row]):
            column, value = _entry(vectors, row, position)
            block, place = _UNUSED, np.int32(0)
            if column < len(blocks):
                block, place = blocks[column], places[column]
            if block == _NUMBER:
                out.numbers[row, place] = (value - centre[place]) * scale
            elif block == _BIT:
                out.words[row, place // _WORD_BITS] |= (value == 1) << (place % _WORD_BITS)
                if value != 0 and value != 1:
                    fits[row] = False
            else:
                value *= scale
                out.norms[row] += abs(value) if power == 1 else value * value
                if block == _SPARSE:
                    out.columns[used], out.values[used] = place, value
                    used += 1
        out.starts[row + 1] = used
