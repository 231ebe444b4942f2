"""Converting scikit-learn's `X` to the cells that the service would read, and results to frames like `X`."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import pyarrow as pa
from scipy import sparse
from sklearn.utils.validation import check_array

from svmq.core.data.features import SparseFeature
from svmq.core.errors import InputError
from svmq.core.model.card import ModelCard
from svmq.core.model.model import Model
from svmq.core.specs.reading import FAULT, Layout, ReadOptions
from svmq.interop.tables import as_arrow, with_columns
from svmq.store.formats.buffers import single_array
from svmq.store.formats.cells.cells import Cells
from svmq.store.formats.cells.columns import NUMBER_TYPES, as_cells
from svmq.store.formats.readers.opening import TableReader
from svmq.store.formats.readers.parquet import typed_columns
from svmq.store.formats.readers.source import PADDING, Rows, Source, fault_column, within_limit
from svmq.store.rows import requests

FRAME, ARRAY = "the data frame", "the array"


def is_frame(X: Any) -> bool:
    """Tell whether the columns of `X` have names."""
    is_structured = getattr(getattr(X, "dtype", None), "names", None)
    is_mapping = isinstance(X, Mapping) and not sparse.issparse(X)
    return is_mapping or hasattr(X, "collect") or hasattr(X, "columns") or bool(is_structured)


def array_names(width: int) -> list[str]:
    return [f"x{at}" for at in range(width)]


def as_table(X: Any) -> pa.Table:
    """Convert a frame or an array. An array's columns are named x0, x1 and so on."""
    if is_frame(X):
        return as_arrow(X)
    array = check_array(X, dtype=None, ensure_all_finite=False)
    if array.dtype == object and any(isinstance(value, dict | list) for value in array.flat):
        raise TypeError("Each value of the X argument must be a string, a number or missing.")
    return with_columns(pa.table({}), dict(zip(array_names(array.shape[1]), array.T, strict=True)))


def own_columns(X: Any, table: pa.Table) -> list[str]:
    """Name the columns of `X`. Its `table` may begin with others, which hold a pandas index."""
    return list(table.column_names[-X.shape[1] :] if hasattr(X, "iloc") else table.column_names)


def read_cells(table: pa.Table, name: str, reading: ReadOptions, card: ModelCard) -> Cells:
    """Return the same cells as writing the table to Parquet and reading it back, without the round trip."""
    names = [column.strip(PADDING) for column in table.column_names]
    columns = [as_cells(single_array(column)) for column in table.columns]
    typed = {name for name, column in zip(names, columns, strict=True) if column.type in NUMBER_TYPES}
    if typed.issuperset(column for column, kind in card.columns.items() if kind == "number"):
        # No number has to be read from text, so the reader's search for decimal marks would be wasted.
        faults: dict[int, str] = {}
        columns = [
            within_limit(column, its_name, faults) if column.type == pa.string() else column
            for its_name, column in zip(names, columns, strict=True)
        ]
        cells = pa.Table.from_arrays([*columns, fault_column(faults, len(table))], names=[*names, FAULT])
        return Cells(cells, Layout(format="parquet", columns=names, rows=len(table)), name)
    source = Source(
        names,
        (rows for rows in [Rows(columns, {})]),
        typed_columns=typed_columns(table.schema, table.schema.metadata),
        format="parquet",
    )
    reader = TableReader(source, name, reading)
    return Cells(reader.read_all(), reader.layout(), name)


def sparse_width(model: Model) -> int | None:
    """Give the number of columns of a model that was trained on sparse LIBSVM text, or else None."""
    return next((each.width for each in model.predictor.features if isinstance(each, SparseFeature)), None)


def read_sparse_cells(X: Any, model: Model, width: int) -> Cells:
    """Read a matrix whose column j holds the feature with the LIBSVM index j."""
    matrix = sparse.csr_array(check_array(X, accept_sparse="csr"), copy=True)
    if matrix.shape[1] != width:
        raise InputError(
            f"X has {matrix.shape[1]:,} columns, and this model takes one for each LIBSVM index from 0 to "
            f"{width - 1:,}: read it with load_svmlight_file(path, zero_based=True, n_features={width})."
        )
    matrix.sum_duplicates()
    pairs = list(zip(matrix.indices.tolist(), matrix.data.tolist(), strict=True))
    rows = [requests.Row([pairs[start:stop]]) for start, stop in pairwise(matrix.indptr.tolist())]
    return requests.as_cells(rows, model.card)


def frame_like(X: Any, columns: Sequence[pa.Array], names: Sequence[str]) -> Any:
    """Make a Polars frame if `X` is one, and otherwise a pandas frame with the index of `X`."""
    table = pa.Table.from_arrays(columns, names=names)
    if type(X).__module__.partition(".")[0] == "polars":
        import polars as pl

        return pl.from_arrow(table)
    return table.to_pandas().set_axis(X.index) if hasattr(X, "iloc") else table.to_pandas()
