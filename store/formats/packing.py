"""Packing a table into the bytes that are stored: an Arrow stream of one row, with a field per column.

Text is kept as its bytes and its lengths, which pack to a third of what Arrow's own offsets do. Numbers are
narrowed and split into byte planes, which the fast LZ4 codec packs well. A plain Arrow stream needs zstd to
get as small, and scoring a million rows then takes about a sixth more CPU time.
"""

from collections.abc import Container

import numpy as np
import pyarrow as pa

from svmq.core.arrays import Array
from svmq.store.formats.buffers import from_numpy, offsets, single_array, text_buffer, to_mask, to_numpy
from svmq.store.formats.cells.decimals import DECIMAL_TYPES, decimals, mark_of

_MARK = {b"svmq": b"columns"}
_HUNDREDTHS = "hundredths"
_WIDE_NUMBERS = (pa.int64(), pa.float64())
_STORED_NUMBERS = {str(kind): kind for kind in _WIDE_NUMBERS} | {_HUNDREDTHS: pa.float64()}
_PROBED_FLOATS = 16


def pack_table(table: pa.Table) -> pa.Buffer:
    columns = [_packed(column) for column in table.columns]
    batch = pa.RecordBatch.from_arrays(columns, names=table.column_names, metadata=_MARK)
    sink = pa.BufferOutputStream()
    # LZ4 takes half the time, and does nearly as well on numbers. It does little for text.
    texts = sum(column.nbytes - 4 * len(column) for column in table.columns if column.type == pa.string())
    codec = pa.Codec("zstd", 1) if texts > batch.nbytes / 3 else pa.Codec("lz4")
    writing = pa.ipc.IpcWriteOptions(compression=codec, use_threads=False)
    with pa.ipc.new_stream(sink, batch.schema, options=writing) as writer:
        writer.write_batch(batch)
    return sink.getvalue()


def unpack_table(data: bytes, wanted: Container[int] | None = None, rows: slice = slice(None)) -> pa.Table:
    """Unpack a table's `rows`. Columns that are not `wanted` may be left as nulls, except for the last."""
    schema = pa.ipc.open_stream(data).schema
    if schema.metadata != _MARK:  # Release 0.1.0 stored a plain stream.
        return pa.ipc.open_stream(data, options=pa.ipc.IpcReadOptions(use_threads=False)).read_all()[rows]
    kept = [at for at in range(len(schema)) if wanted is None or at in wanted or at == len(schema) - 1]
    reading = pa.ipc.IpcReadOptions(use_threads=False, included_fields=kept)
    batch = pa.ipc.open_stream(data, options=reading).read_next_batch()
    columns = {at: _unpacked(each, rows) for at, each in zip(kept, batch.columns, strict=True)}
    nothing = pa.nulls(len(columns[kept[-1]]))
    return pa.Table.from_arrays([columns.get(at, nothing) for at in range(len(schema))], names=schema.names)


def _packed(column: pa.ChunkedArray) -> pa.Array:
    # For a run-end encoded column, concat_arrays also drops the runs that lie outside its slice.
    values = (
        pa.concat_arrays(column.chunks) if pa.types.is_run_end_encoded(column.type) else single_array(column)
    )
    parts = {"values": values}
    if values.type == pa.string():
        data = from_numpy(np.frombuffer(text_buffer(values), np.uint8))
        parts = {"lengths": from_numpy(_narrowed(np.diff(offsets(values)))), "bytes": data}
    elif values.type in _WIDE_NUMBERS:
        numbers, name = _as_integers(values), str(values.type)
        if values.type == pa.float64() and (cents := _in_hundredths(numbers)) is not None:
            numbers, name = cents, _HUNDREDTHS
        parts = {name: _planes(numbers), "rows": pa.nulls(len(values))}
    elif mark := mark_of(values.type):
        digits, places = _as_integers(values.flatten()[0]), from_numpy(to_numpy(values.field(1), np.int8))
        parts = {"int64": _planes(digits), "rows": pa.nulls(len(values)), mark: places}
    if "values" not in parts and values.null_count:
        parts["known"] = values.is_valid()
    lists = [
        pa.LargeListArray.from_arrays(from_numpy(np.array([0, len(each)])), each) for each in parts.values()
    ]
    return pa.StructArray.from_arrays(lists, names=list(parts))


def _as_integers(values: pa.Array) -> Array:
    """Give whole numbers, or the bits of floats, with zeros for nulls."""
    numbers = to_numpy(values, np.int64)
    return np.where(to_mask(values.is_valid()), numbers, 0) if values.null_count else numbers


def _in_hundredths(bits: Array) -> Array | None:
    """Give floats as counts of hundredths if that loses nothing, as with money. They pack to under half."""
    for some in (bits[:_PROBED_FLOATS], bits):
        with np.errstate(all="ignore"):
            hundredths = np.rint(some.view(np.float64) * 100).astype(np.int64)
        if not np.array_equal((hundredths / 100).view(np.int64), some):
            return None
    return hundredths


def _planes(numbers: Array) -> pa.Array:
    """Give all the numbers' first bytes, then their second, and so on, as similar bytes compress well."""
    narrow = _narrowed(numbers)
    return from_numpy(narrow.view(np.uint8).reshape(len(narrow), narrow.itemsize).T.ravel())


def _narrowed(whole: Array) -> Array:
    reach = max(int(whole.max(initial=0)), -int(whole.min(initial=0)) - 1)
    return whole.astype(np.min_scalar_type(-reach - 1), copy=False)


def _unpacked(packed: pa.Array, rows: slice) -> pa.Array:
    parts = {field.name: packed.field(at).values for at, field in enumerate(packed.type)}
    if "values" in parts:
        return parts["values"][rows]
    # Concatenating moves the first of the sliced bits to the start of a buffer.
    known = pa.concat_arrays([parts["known"][rows]]).buffers()[1] if "known" in parts else None
    for name, kind in _STORED_NUMBERS.items():
        if (packed_planes := parts.get(name)) is not None:
            stored = len(parts["rows"])
            planes = to_numpy(packed_planes, np.uint8).reshape(-1 if stored else 1, stored)[:, rows]
            numbers = np.empty(planes.shape[::-1], np.uint8)
            for place, plane in enumerate(planes):
                numbers[:, place] = plane
            wide = numbers.view(f"i{len(planes)}").astype(np.int64, copy=False)
            data = pa.py_buffer(wide / 100 if name == _HUNDREDTHS else wide)
            column = pa.Array.from_buffers(kind, len(wide), [known, data])
            mark = next((mark for mark in DECIMAL_TYPES if mark in parts), None)
            return decimals(column, to_numpy(parts[mark], np.int8)[rows], mark) if mark else column
    every = to_numpy(parts["lengths"].cast(pa.int32()), np.int32)
    lengths = every[rows]
    ends = np.zeros(len(lengths) + 1, np.int32)
    np.cumsum(lengths, dtype=np.int32, out=ends[1:])
    data = (parts["bytes"].buffers()[1] or pa.py_buffer(b""))[int(every[: rows.start or 0].sum()) :]
    return pa.Array.from_buffers(pa.string(), len(lengths), [known, pa.py_buffer(ends), data])
