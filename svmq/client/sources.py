"""Whatever a caller gives as data, as a name and a stream of bytes."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, TypeAlias

from svmq.core.errors import InputError, UsageError

if TYPE_CHECKING:
    from pandas import DataFrame

Data: TypeAlias = "str | os.PathLike[str] | IO[bytes] | DataFrame"

PIECE_BYTES = 1 << 20


def path_of(data: Data) -> Path | None:
    return Path(data).expanduser() if isinstance(data, str | os.PathLike) else None


@contextmanager
def open_source(data: Data) -> Iterator[tuple[str, Iterator[bytes]]]:
    if (path := path_of(data)) is None:
        stream = data if isinstance(data, io.IOBase) else io.BytesIO(_as_parquet(data))
        name = str(getattr(stream, "name", "the data frame" if stream is not data else "the input"))
        yield ("standard input" if name == "<stdin>" else Path(name).name), _pieces(stream)
        return
    try:
        file = path.open("rb")
    except OSError as error:
        raise InputError(f"{path} cannot be read: {(error.strerror or 'unknown error').lower()}.") from error
    with file:
        yield path.name.encode(errors="replace").decode(), _pieces(file)


def _pieces(stream: Any) -> Iterator[bytes]:
    while piece := stream.read(PIECE_BYTES):
        yield piece.encode() if isinstance(piece, str) else piece


def as_arrow(frame: Any) -> Any:
    """A pandas, Polars or Arrow table. A named pandas index becomes a column; an unnamed one is dropped."""
    import pyarrow as pa

    if hasattr(frame, "reset_index"):
        frame = frame.reset_index(
            drop=all(name is None or name in frame.columns for name in frame.index.names)
        )
        # A column of mixed Python objects has no Arrow type, and goes as the text that a file would hold.
        mixed = {name: "string" for name, kind in frame.dtypes.items() if kind == "object"}
        frame = frame.astype(mixed)
        columns = [pa.array(frame.iloc[:, place]) for place in range(frame.shape[1])]
        return pa.Table.from_arrays(columns, names=[str(name) for name in frame.columns])
    try:
        return pa.table(frame)
    except (TypeError, ValueError) as error:
        raise UsageError(
            f"Data is a path, an open file or a data frame, not {type(frame).__name__}."
        ) from error


def _as_parquet(frame: Any) -> bytes:
    import pyarrow.parquet as pq

    buffer = io.BytesIO()
    pq.write_table(as_arrow(frame), buffer)
    return buffer.getvalue()
