"""A job's scores, as the service sends them."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from svmq.client.connection import Connection, route
from svmq.core.specs.reading import DownloadFormat
from svmq.store.formats.streams import Inlet

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass(frozen=True)
class ServedScores:
    connection: Connection
    job_id: str
    decimal_comma: bool | None = None

    def encoded(self, format: DownloadFormat) -> Iterator[bytes]:
        path = route("jobs", self.job_id, "scores")
        return self.connection.download(path, format=format, decimal_comma=self.decimal_comma)

    def tables(self) -> Iterator["pa.Table"]:
        import pyarrow as pa

        for batch in pa.ipc.open_stream(io.BufferedReader(Inlet(self.encoded("arrow")))):
            yield pa.Table.from_batches([batch])
