"""A job's scores, as the service sends them."""

import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from svmq.client.connection import Connection, route
from svmq.core.specs.outputs import DownloadFormat
from svmq.store.exchange.place import ScoresPart
from svmq.store.formats.streams import Inlet

if TYPE_CHECKING:
    import pyarrow as pa

_PIECE_BYTES = 1 << 21


@dataclass(frozen=True)
class ServedScores:
    connection: Connection
    job_id: str
    decimal_comma: bool | None = None

    def encoded(self, format: DownloadFormat) -> Iterator[bytes]:
        path = route("jobs", self.job_id, "scores")
        return _gathered(self.connection.download(path, format=format, decimal_comma=self.decimal_comma))

    def parts(self) -> list[ScoresPart]:
        return [
            ScoresPart(part["first_row"], part["rows"], partial(self._read_part, part["first_row"]))
            for part in self.connection.items(route("jobs", self.job_id, "parts"))
        ]

    def _read_part(self, first_row: int) -> bytes:
        return b"".join(self.connection.download(route("jobs", self.job_id, "parts", first_row)))

    def tables(self) -> Iterator["pa.Table"]:
        import pyarrow as pa

        for batch in pa.ipc.open_stream(io.BufferedReader(Inlet(self.encoded("arrow")))):
            yield pa.Table.from_batches([batch])


def _gathered(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Join the network's small pieces into ones that are worth handing to another thread."""
    held, size = [], 0
    for piece in pieces:
        held.append(piece)
        if (size := size + len(piece)) >= _PIECE_BYTES:
            yield b"".join(held)
            held, size = [], 0
    yield b"".join(held)
