"""A job's scores, as the service sends them."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from svmq.client.connection import Connection, route
from svmq.core.specs.reading import OutputFormat

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass(frozen=True)
class ServedScores:
    connection: Connection
    job_id: str

    def encoded(self, format: OutputFormat) -> Iterator[bytes]:
        return self.connection.download(route("jobs", self.job_id, "scores"), format=format)

    def tables(self) -> Iterator["pa.Table"]:
        import pyarrow.parquet as pq

        file = pq.ParquetFile(io.BytesIO(b"".join(self.encoded("parquet"))))
        return map(file.read_row_group, range(file.num_row_groups))
