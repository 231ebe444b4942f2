"""Data sets: a user's file, read once and kept as chunks of text that tasks can fetch by row range."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Self

import pyarrow as pa
from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from svmq.core.errors import ForbiddenError, NotFoundError
from svmq.core.records import Record
from svmq.core.specs.reading import Layout, ReadOptions
from svmq.core.specs.roles import Role
from svmq.store.access.keys import Caller
from svmq.store.db.paging import Part, fetch_part, newest_first
from svmq.store.db.tables import Dataset, Job
from svmq.store.db.tables.base import new_id
from svmq.store.exchange.place import Snapshot
from svmq.store.exchange.received import Received, receiving_in
from svmq.store.formats.cells.cells import Cells
from svmq.store.storage.files import Files, StoredFile
from svmq.store.store import Store

CHUNK_ROWS = 25_000
CHUNK_BYTES = 16_000_000


class Chunk(Record):
    start: int
    stop: int
    file: StoredFile


class RowRange(Record):
    """Rows from `start` up to `stop`, counted from 0, and the chunks that hold them."""

    start: int
    stop: int
    chunks: tuple[Chunk, ...]

    @classmethod
    def whole(cls, dataset: Dataset) -> Self:
        return cls(start=0, stop=dataset.rows, chunks=dataset.chunks)

    def split(self, rows: int) -> Iterator[Self]:
        return (
            self.part(start, min(start + rows, self.stop)) for start in range(self.start, self.stop, rows)
        )

    def part(self, start: int, stop: int) -> Self:
        first = bisect_right(self.chunks, start, key=lambda chunk: chunk.stop)
        last = bisect_left(self.chunks, stop, key=lambda chunk: chunk.stop)
        return type(self)(start=start, stop=stop, chunks=self.chunks[first : last + 1])

    def cells(self, files: Files, layout: Layout, name: str, missing: tuple[str, ...]) -> Cells:
        table = pa.concat_tables(load_table(files, chunk.file) for chunk in self.chunks)
        return Cells(
            table.slice(self.start - self.chunks[0].start, self.stop - self.start), layout, name, missing
        )


def scratch_folder(store: Store) -> Path:
    return store.settings.home_folder("uploads")


def receiving(store: Store, name: str) -> AbstractContextManager[Received]:
    return receiving_in(scratch_folder(store), name)


def add_dataset(store: Store, snapshot: Snapshot, options: ReadOptions, actor: str) -> Dataset:
    """Read the rows through, in flat memory. Sending the same file again also repairs its chunks."""
    store.mark_storage()
    saving: list[tuple[int, Future[StoredFile]]] = []
    with snapshot.open_table(options) as reader, ThreadPoolExecutor(1) as pool:
        for table in _regrouped(reader.batches()):
            if saving:
                saving[-1][1].result()  # One chunk is stored while the next is read, and no more.
            saving.append((len(table), pool.submit(save_table, store.files, "datasets", table)))
        layout = reader.layout()
    chunks, start = [], 0
    for rows, saved in saving:
        chunks.append(Chunk(start=start, stop=start + rows, file=saved.result()).as_json())
        start += rows
    assert start == layout.rows, "Every row that was read must be stored."
    dataset = Dataset(
        name=snapshot.name,
        sha256=snapshot.sha256(),
        size=snapshot.size(),
        rows=layout.rows,
        layout=layout.model_dump(mode="json"),
        chunks=chunks,
        uploaded_by=actor,
    )
    with store.database.write() as session:
        session.add(dataset)
    return dataset


def no_file(actor: str) -> Dataset:
    """The input of a job that needs none. It counts as pruned, so it is never listed or used again."""
    layout = Layout(format="csv", columns=()).model_dump(mode="json")
    return Dataset(
        id=new_id(),
        name="No file",
        sha256="",
        size=0,
        rows=0,
        layout=layout,
        chunks=[],
        uploaded_by=actor,
        pruned_at=0,
    )


def get_dataset(session: Session, dataset_id: str, lock: bool = False) -> Dataset:
    dataset = session.get(Dataset, dataset_id, with_for_update={"read": True} if lock else None)
    if dataset is None:
        raise NotFoundError(f'There is no data set "{dataset_id}".')
    if dataset.pruned_at is not None:
        raise NotFoundError(f'Data set "{dataset_id}" was pruned: send {dataset.name} again.')
    return dataset


def input_of(session: Session, job: Job) -> Dataset:
    """Its record stays when its rows are pruned."""
    return session.get_one(Dataset, job.dataset_id)


def list_datasets(session: Session, caller: Caller, limit: int, after: str | None = None) -> Part[Dataset]:
    """Newest first."""
    return fetch_part(session, newest_first(_usable_by(caller), Dataset, after), limit)


def is_usable(session: Session, dataset_id: str, caller: Caller) -> bool:
    return (
        session.scalar(_usable_by(caller).filter_by(id=dataset_id).with_only_columns(Dataset.id)) is not None
    )


def _usable_by(caller: Caller) -> Select[Dataset]:
    """Scoring can copy any column out, so a key that may only score is kept to the files that it sent."""
    kept = select(Dataset).filter_by(pruned_at=None)
    return kept if caller.role.includes(Role.TRAIN) else kept.filter_by(uploaded_by=caller.name)


def get_usable_dataset(session: Session, dataset_id: str, caller: Caller) -> Dataset:
    dataset = get_dataset(session, dataset_id)
    if not is_usable(session, dataset_id, caller):
        raise ForbiddenError(
            f'Data set "{dataset_id}" was sent by another key, so using it needs the train role.'
        )
    return dataset


def save_table(files: Files, folder: str, table: pa.Table) -> StoredFile:
    sink = pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
    with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
        writer.write_table(table)
    return files.put(folder, memoryview(sink.getvalue()))


def load_table(files: Files, stored: StoredFile) -> pa.Table:
    return pa.ipc.open_stream(files.get(stored), options=pa.ipc.IpcReadOptions(use_threads=False)).read_all()


def _regrouped(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    held: list[pa.RecordBatch] = []
    rows = size = 0
    for batch in batches:
        while len(batch):
            piece, batch = batch[: CHUNK_ROWS - rows], batch[CHUNK_ROWS - rows :]
            held.append(piece)
            rows, size = rows + len(piece), size + piece.nbytes
            if rows == CHUNK_ROWS or size >= CHUNK_BYTES:
                yield pa.Table.from_batches(held)
                held, rows, size = [], 0, 0
    if held:
        yield pa.Table.from_batches(held)
