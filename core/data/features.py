"""The fitted preprocessing that turns typed columns into the encoded rows that a kernel sees."""

import re
from functools import cached_property
from typing import Annotated, Literal, Self, TypeAlias, cast

import numpy as np
from pydantic import Field, model_validator

from svmq.core.arrays import Floats, Ints, Mask
from svmq.core.data.distributions import Distribution, positions_of
from svmq.core.data.encoded import Encoded
from svmq.core.data.names import FLAG_DIGITS, code_key, flag_aliases, name_key
from svmq.core.data.table import POOLED, Categories, Column, Numbers, SparseRows, Table
from svmq.core.limits import MAX_WORDS
from svmq.core.records import Finite, Record
from svmq.core.specs.jobs import Scale

MAX_KNOTS = 256
_DECIMAL_PADDING = re.compile(r"^(-?\d+)(?:\.0{4,}|(\.\d*[1-9])0+)$")


class NumberFeature(Record):
    """One number's preprocessing: it is filled in if missing, ranked if there are knots, then scaled.

    `special` values are sentinel codes such as -999, and `words` are text such as "never". Both count as
    missing. `spellings` lists the ways in which the training file wrote those words.
    """

    kind: Literal["number"] = "number"
    name: str
    fill: Finite
    flags_missing: bool
    knots: tuple[Finite, ...] = ()
    ranks: tuple[Finite, ...] = ()
    center: Finite = 0.0
    factor: Finite = 1.0
    special: tuple[Finite, ...] = ()
    words: Annotated[tuple[str, ...], Field(max_length=MAX_WORDS)] = ()
    spellings: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _check_knots(self) -> Self:
        if len(self.knots) != len(self.ranks):
            raise ValueError("Every knot needs a rank")
        return self

    @classmethod
    def fit(cls, name: str, column: Numbers, weights: Floats, scale: Scale) -> Self:
        known = ~np.isnan(column.values)
        words = {"words": column.words, "spellings": column.spellings}
        if not known.any():
            return cls(name=name, fill=0.0, flags_missing=True, factor=0.0, **words)
        spread = Distribution.of(column.values[known], weights[known])
        feature = cls(name=name, fill=spread.median(), flags_missing=not known.all(), **words)
        if scale in ("none", "unit"):
            return feature
        if len(spread.values) == 1:
            return feature.model_copy(update={"factor": 0.0})
        if scale == "minmax":
            low, high = float(spread.values[0]) / 2, float(spread.values[-1]) / 2
            return feature.model_copy(update={"center": low + high, "factor": 1 / (high - low)})
        ranking = {}
        if scale == "rank":
            knots, ranks = _knots(spread)
            ranking = {"knots": tuple(knots.tolist()), "ranks": tuple(ranks.tolist())}
            spread = Distribution(np.interp(spread.values, knots, ranks), spread.shares)
        mean, deviation = spread.mean_and_deviation()
        return feature.model_copy(update={**ranking, "center": mean, "factor": 1 / deviation})

    @cached_property
    def _curve(self) -> Floats:
        return np.array([self.knots, self.ranks])

    def gaps(self, values: Floats) -> Mask:
        return np.isnan(values) | np.isin(values, self.special) if self.special else np.isnan(values)

    def encode(self, values: Floats) -> Floats:
        filled = np.where(self.gaps(values), self.fill, values)
        if self.knots:
            # Imported here so that listing or exporting a model does not load Numba.
            from svmq.core.compute.interpolation import interpolate

            filled = interpolate(filled, *self._curve)
        return (filled - self.center) * self.factor


def _knots(spread: Distribution) -> tuple[Floats, Floats]:
    """Choose the knots of the piecewise-linear rank transform, and return them with their mixed ranks."""
    ranks = spread.mixed_ranks()
    if len(ranks) <= MAX_KNOTS:
        return spread.values, ranks
    # A common value makes the curve jump, so the values on both sides of it are knots too.
    common = np.flatnonzero(spread.shares > 4 / MAX_KNOTS)
    even = positions_of(np.linspace(0, 1, MAX_KNOTS), ranks)
    kept = np.unique(np.concatenate([even, common - 1, common, common + 1]).clip(0, len(ranks) - 1))
    return spread.values[kept], ranks[kept]


class CategoryFeature(Record):
    """One categorical column's levels, and the codes that stand for them.

    Codes are the positions in `names`, then one for a missing value, and one that unseen and pooled names
    share. Training saw the names in the given `spellings`, which models of formats 1 and 2 did not keep.
    """

    kind: Literal["category"] = "category"
    name: str
    names: tuple[str, ...]
    flags_missing: bool
    ignores_padding: bool = False
    spellings: tuple[str, ...] = ()

    @classmethod
    def fit(cls, name: str, column: Categories) -> Self:
        present = np.flatnonzero(np.bincount(column.codes + 1)) - 1
        names: dict[str, str] = {}
        for code in present[present >= 0].tolist():
            names.setdefault(code_key(column.names[code]), column.names[code])
        names.pop(POOLED, None)
        return cls(
            name=name,
            names=names.values(),
            flags_missing=bool(present[0] < 0),
            ignores_padding=True,
            spellings=column.spellings,
        )

    @property
    def missing_code(self) -> int:
        return len(self.names)

    @property
    def unseen_code(self) -> int:
        return len(self.names) + 1

    @cached_property
    def codes(self) -> dict[str, int]:
        """This maps the key of each name, and of its other accepted spellings, to its code."""
        codes = {self._key(name): code for code, name in enumerate(self.names)}
        # A database often exports a flag as a digit.
        digits = {FLAG_DIGITS[key]: code for key, code in codes.items() if key in FLAG_DIGITS}
        words = {alias: codes[key] for alias, key in flag_aliases(codes).items()}
        unpadded = {_without_trailing_zeros(key): code for key, code in codes.items()}
        return unpadded | digits | words | codes

    @cached_property
    def _exact_codes(self) -> dict[str, int]:
        """Map the training spellings straight to codes. Most cells match one, and normalising is slow."""
        return {name: self.codes[self._key(name)] for name in self.names}

    def encode(self, column: Categories) -> Ints:
        return column.recoded(self, self._look_up)

    def _look_up(self, names: tuple[str, ...]) -> Ints:
        exact = self._exact_codes
        codes = [exact[name] if name in exact else self._code_of(name) for name in names]
        return np.array([*codes, self.missing_code], np.int32)

    def _code_of(self, name: str) -> int:
        key = self._key(name)
        return self.codes.get(key if key in self.codes else _without_trailing_zeros(key), self.unseen_code)

    def _key(self, name: str) -> str:
        return code_key(name) if self.ignores_padding else name_key(name)


def _without_trailing_zeros(key: str) -> str:
    """Strip trailing zeros, since one export may write a code as 1.50 and another as 1.5."""
    return _DECIMAL_PADDING.sub(r"\1\2", key) if key.endswith("0") else key


class SparseFeature(Record):
    """A block of sparse columns. They are scaled but never shifted, so that zeros stay zeros.

    `factors[i]` scales column `indices[i]`. A model of format 1 has no `indices`, and one factor for every
    column.
    """

    kind: Literal["sparse"] = "sparse"
    name: str
    width: Annotated[int, Field(ge=0)]
    factors: tuple[Finite, ...] | None = None
    indices: tuple[int, ...] | None = None

    @model_validator(mode="after")
    def _check_indices(self) -> Self:
        if self.indices is not None and len(self.indices) != len(self.factors or ()):
            raise ValueError("Every index needs its factor")
        return self

    @classmethod
    def fit(cls, name: str, rows: SparseRows, weights: Floats, scale: Scale) -> Self:
        if scale in ("none", "unit"):
            return cls(name=name, width=rows.width)
        indices, places = np.unique(rows.indices, return_inverse=True)
        spread = np.zeros(len(indices))
        if scale == "standard":
            weighted = weights[rows.row_of_each_value()] / weights.sum() * rows.values
            means, squares = np.bincount(places, weighted), np.bincount(places, weighted * rows.values)
            spread = np.sqrt(np.where(squares - means**2 > 1e-12 * squares, squares - means**2, 0))
        else:
            np.maximum.at(spread, places, np.abs(rows.values))
        factors = np.divide(1, spread, out=np.zeros(len(indices)), where=spread > 0)
        return cls(name=name, width=rows.width, factors=factors.tolist(), indices=indices.tolist())

    @cached_property
    def _scales(self) -> tuple[Ints, Floats]:
        """Return the indices and their factors, each with a last entry for columns unseen in training."""
        factors = self.factors or ()
        indices = range(len(factors)) if self.indices is None else self.indices
        return np.array([*indices, -1]), np.array([*factors, 0.0])

    def encode(self, rows: SparseRows) -> SparseRows:
        if self.factors is None:
            return rows
        indices, factors = self._scales
        places = np.searchsorted(indices[:-1], rows.indices)
        scaled = rows.values * np.where(indices[places] == rows.indices, factors[places], 0)
        return SparseRows(rows.indptr, rows.indices, scaled, rows.width)


Feature: TypeAlias = Annotated[NumberFeature | CategoryFeature | SparseFeature, Field(discriminator="kind")]


class Encoder(Record):
    """The preprocessing of all columns. A number that had gaps in training gets a missing-value indicator."""

    scale: Scale
    features: Annotated[tuple[Feature, ...], Field(min_length=1)]

    @classmethod
    def fit(cls, table: Table, weights: Floats, scale: Scale) -> Self:
        def fit_one(name: str, column: Column) -> Feature:
            if isinstance(column, Numbers):
                return NumberFeature.fit(name, column, weights, scale)
            if isinstance(column, Categories):
                return CategoryFeature.fit(name, column)
            return SparseFeature.fit(name, column, weights, scale)

        return cls(scale=scale, features=tuple(fit_one(name, column) for name, column in table.items()))

    def encode(self, table: Table) -> Encoded:
        numbers: list[Floats] = []
        codes: list[Ints] = []
        levels: list[int] = []
        sparse = None
        for feature in self.features:
            column = table[feature.name]
            if isinstance(feature, NumberFeature):
                values = cast(Numbers, column).values
                numbers.append(feature.encode(values))
                if feature.flags_missing:
                    numbers.append(feature.gaps(values).astype(np.float64))
            elif isinstance(feature, CategoryFeature):
                codes.append(feature.encode(cast(Categories, column)))
                levels.append(feature.unseen_code + 1)
            else:
                sparse = feature.encode(cast(SparseRows, column))
        count = len((numbers or codes)[0]) if sparse is None else len(sparse)
        encoded = Encoded(
            np.column_stack(numbers) if numbers else np.empty((count, 0)),
            np.column_stack(codes) if codes else np.empty((count, 0), np.int32),
            tuple(levels),
            sparse,
        )
        return _to_unit_length(encoded) if self.scale == "unit" else encoded


def _to_unit_length(encoded: Encoded) -> Encoded:
    """Scale each row's numbers to length 1. Categories stay as they are."""
    squares = np.zeros(len(encoded))
    for column in encoded.numbers.T:  # Column by column, so a row's sum never depends on its batch.
        squares += column**2
    sparse = encoded.sparse
    if sparse is not None:
        squares += np.bincount(sparse.row_of_each_value(), sparse.values**2, len(encoded))
    lengths = np.sqrt(np.where(squares > 0, squares, 1))
    if sparse is not None:
        values = sparse.values / lengths[sparse.row_of_each_value()]
        sparse = SparseRows(sparse.indptr, sparse.indices, values, sparse.width)
    return Encoded(encoded.numbers / lengths[:, None], encoded.codes, encoded.levels, sparse)
