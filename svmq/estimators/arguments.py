"""Putting `fit`'s arguments `y` and `weight` beside the features, where the service expects them."""

from itertools import count
from typing import Any

import pyarrow as pa
from sklearn.utils.validation import column_or_1d

from svmq.core.data.names import column_key
from svmq.core.errors import InputError, UsageError
from svmq.interop.tables import with_columns


def as_column(values: Any) -> Any:
    """Leave a series as it is, so that its name and type stay, and make an array of anything else."""
    is_series = hasattr(values, "to_frame") and hasattr(values, "name")
    return values if is_series else column_or_1d(values, warn=True)


def column_of(X: Any, table: pa.Table, position: int) -> Any:
    """Give one column of the `table` that was made from `X`, in its original type where `X` can give it."""
    name = table.column_names[position]
    is_indexable = hasattr(X, "to_dict") and name in X.columns
    return X[name] if is_indexable else table.column(position).to_numpy()


def add_column(table: pa.Table, values: Any, argument: str, named: str | None) -> tuple[pa.Table, str]:
    """Add `y` or `weight` to the table as a column, and return the table and that column's name.

    The name is `named`, or else the series' name, or else `argument`. If the table already has the same
    values under that name, the existing column is reused, which keeps it out of the features.
    """
    if len(values) != len(table):
        raise InputError(f"X has {len(table):,} rows, and {argument} has {len(values):,}.")
    own_name = getattr(values, "name", None)
    name = (named or (own_name if isinstance(own_name, str) else "")).strip() or argument
    if table.column_names.count(name) == 1:
        if with_columns(pa.table({}), {name: values})[name].equals(table[name]):
            return table, name
        if named:
            raise UsageError(f'{argument} differs from the column "{name}" of X: give only one of them.')
    taken = set(map(column_key, table.column_names))
    if column_key(name) in taken:
        name = next(other for at in count(1) if column_key(other := f"{argument} {at}") not in taken)
    return with_columns(table, {name: values}), name
