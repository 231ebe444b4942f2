"""Validating the arrays in a model file, because compiled loops index them without checking bounds."""

from collections.abc import Mapping, Sequence

import numpy as np

from svmq.core.arrays import Array, Floats
from svmq.core.errors import InputError

MOST_WHOLE = np.iinfo(np.int32).max


def require(condition: bool | np.bool_, fault: str) -> None:
    if not condition:
        raise InputError(f"The model is damaged: {fault}.")


def checked_floats(arrays: Mapping[str, Array], name: str, *shape: int | None) -> Floats:
    """Return the named array, which must be finite and have this shape, where None is any length."""
    require(name in arrays, f"{name} is missing")
    array = np.asarray(arrays[name])
    require(array.dtype.kind in "iuf" and np.isfinite(array).all(), f"{name} is not all finite numbers")
    matches = array.ndim == len(shape) and all(
        n in (None, m) for n, m in zip(shape, array.shape, strict=True)
    )
    require(matches, f"{name} has the wrong shape, {array.shape}")
    return array.astype(np.float64, order="C")


def checked_whole(arrays: Mapping[str, Array], name: str, *shape: int | None, least: int = 0) -> Array:
    """Return the named array, which must hold whole numbers from `least` to MOST_WHOLE."""
    array = checked_floats(arrays, name, *shape)
    in_range = (array == np.round(array)) & (least <= array) & (array <= MOST_WHOLE)
    require(in_range.all(), f"{name} is not all whole numbers in range")
    return array.astype(np.int64)


def checked_codes(arrays: Mapping[str, Array], name: str, sizes: Sequence[int], length: int) -> Array:
    """Return the named array, whose row k must hold `length` codes below `sizes[k]`, in the fewest bytes."""
    array = np.asarray(arrays.get(name, ()))
    # A large array that is stored unsigned is spared the wide copies.
    if array.dtype.kind != "u" or array.shape != (len(sizes), length):
        array = checked_whole(arrays, name, len(sizes), length)
    require((array.max(axis=1, initial=0) < sizes).all(), f"{name} has a code beyond its column's")
    return array.astype(np.min_scalar_type(max(sizes) - 1), copy=False)


def checked_by_column(arrays: Mapping[str, Array], name: str, sizes: Sequence[int]) -> list[Floats]:
    """Return the named array cut into runs of these `sizes`, one for each column's bins."""
    return np.split(checked_floats(arrays, name, sum(sizes)), np.cumsum(sizes)[:-1])


def checked_shares(arrays: Mapping[str, Array], name: str, sizes: Sequence[int]) -> list[Floats]:
    shares = checked_by_column(arrays, name, sizes)
    whole = all(each.min() >= 0 and abs(each.sum() - 1) < 1e-6 for each in shares)
    require(whole, f"{name} do not sum to 1 in each column")
    return shares
