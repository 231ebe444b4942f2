"""Cutting a file's rows into chunks, which are stored, and into shards, which one task reads."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa

from svmq.store.formats.readers.source import BATCH_ROWS

CHUNK_ROWS = BATCH_ROWS
CHUNK_BYTES = 32_000_000
# A shard must fit in modest memory, yet have enough rows to repay the fixed cost of each of its columns. A
# chunk is bounded in bytes, so the second limit covers long cells.
CELLS_PER_SHARD = 10_000_000
CHUNKS_PER_SHARD = 5


def as_chunks(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    held: list[pa.RecordBatch] = []
    rows = size = 0
    for batch in batches:
        if held and batch.schema != held[0].schema:
            yield pa.Table.from_batches(held)
            held, rows, size = [], 0, 0
        while len(batch):
            piece, batch = batch[: CHUNK_ROWS - rows], batch[CHUNK_ROWS - rows :]
            held.append(piece)
            rows, size = rows + len(piece), size + piece.nbytes
            if rows == CHUNK_ROWS or size >= CHUNK_BYTES:
                yield pa.Table.from_batches(held)
                held, rows, size = [], 0, 0
    if held:
        yield pa.Table.from_batches(held)


def cut_shards(rows: range, chunk_stops: Sequence[int], most_rows: int) -> Iterator[range]:
    """Cut these rows into shards that have no more than `most_rows` and span only a few chunks."""
    start = rows.start
    while start < rows.stop:
        first = bisect_right(chunk_stops, start)
        stop = min(start + most_rows, rows.stop, chunk_stops[first : first + CHUNKS_PER_SHARD][-1])
        yield range(start, stop)
        start = stop
