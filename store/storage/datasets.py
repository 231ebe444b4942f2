"""Data sets: a user's file, read once and kept as chunks of cells that tasks can fetch by row range."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Self

import pyarrow as pa
from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from svmq.core.data.names import column_key
from svmq.core.errors import ConflictError, ForbiddenError, NotFoundError
from svmq.core.limits import RowLimit
from svmq.core.records import Record
from svmq.core.specs.reading import Layout, ReadOptions
from svmq.core.specs.roles import Role
from svmq.store.access.keys import Caller
from svmq.store.db.paging import Part, fetch_part, newest_first
from svmq.store.db.tables import Dataset, Job
from svmq.store.db.tables.base import new_id
from svmq.store.exchange.received import Copy, WholeCopy, copying_in
from svmq.store.formats.cells.cells import Cells
from svmq.store.formats.cells.columns import stack_rows
from svmq.store.formats.packing import pack_table, unpack_table
from svmq.store.formats.readers.opening import open_table
from svmq.store.formats.threads import in_threads
from svmq.store.rows.chunks import as_chunks, cut_shards
from svmq.store.storage.files import Files, StoredFile
from svmq.store.store import Store

_WRITES_AT_ONCE = 6  # Writes mostly wait for the disk.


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
        return cls(start=0, stop=dataset.chunks[-1]["stop"], chunks=dataset.chunks)

    def split(self, rows: int) -> Iterator[Self]:
        """Cut the range into shards of so many rows, or of fewer where their cells are long."""
        shards = cut_shards(range(self.start, self.stop), [chunk.stop for chunk in self.chunks], rows)
        return (self.part(shard.start, shard.stop) for shard in shards)

    def part(self, start: int, stop: int) -> Self:
        first = bisect_right(self.chunks, start, key=lambda chunk: chunk.stop)
        last = bisect_left(self.chunks, stop, key=lambda chunk: chunk.stop)
        return type(self)(start=start, stop=stop, chunks=self.chunks[first : last + 1])

    def cells(
        self,
        files: Files,
        layout: Layout,
        name: str,
        missing: tuple[str, ...],
        only: Iterable[str] | None = None,
    ) -> Cells:
        """Load the range's cells. With `only`, no other column is loaded, so none may be asked for."""
        keys = None if only is None else set(map(column_key, only))
        wanted = (
            None
            if keys is None
            else {at for at, each in enumerate(layout.columns) if column_key(each) in keys}
        )
        parts = [
            unpack_table(
                files.get(chunk.file),
                wanted,
                slice(max(0, self.start - chunk.start), self.stop - chunk.start),
            )
            for chunk in self.chunks
        ]
        return Cells(stack_rows(parts, len(layout.columns)), layout, name, missing)


def scratch_folder(store: Store) -> Path:
    return store.settings.home_folder("uploads")


def copying(store: Store, name: str) -> AbstractContextManager[Copy]:
    return copying_in(scratch_folder(store), name)


def add_dataset(
    store: Store, copy: WholeCopy, options: ReadOptions, actor: str, limit: RowLimit | None = None
) -> Dataset:
    """Read a file in constant memory and store it as a data set. Sending it again repairs damaged chunks.

    Chunks are spooled to a temporary file until all rows are read, so a refused file leaves nothing stored.
    """
    store.mark_storage()
    ends, sizes = [0], []
    with copying(store, copy.name) as spare:
        spool = spare.file
        with open_table(copy.path, copy.name, options) as reader:
            for table, packed in in_threads(
                lambda each: (each, pack_table(each)), as_chunks(reader.batches())
            ):
                ends.append(ends[-1] + len(table))
                sizes.append(spool.write(packed))
                if limit is not None:
                    limit.check(copy.name, ends[-1], table.num_columns - 1, whole=False)
            layout = reader.layout()
        spool.seek(0)
        stored = in_threads(partial(store.files.put, "datasets"), map(spool.read, sizes), _WRITES_AT_ONCE)
        chunks = [
            Chunk(start=start, stop=stop, file=file).as_json()
            for (start, stop), file in zip(pairwise(ends), stored, strict=True)
        ]
    assert ends[-1] == layout.rows, "Every row that was read must be stored."
    dataset = Dataset(
        name=copy.name,
        sha256=copy.sha256,
        size=copy.path.stat().st_size,
        rows=layout.rows,
        layout=layout.model_dump(mode="json"),
        chunks=chunks,
        uploaded_by=actor,
    )
    with store.database.write() as session:
        session.add(dataset)
    return dataset


def no_file(actor: str) -> Dataset:
    """Make a placeholder data set for a job with no input.

    It is marked as pruned, so it is never listed or reused.
    """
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
    """Give the record of a job's input, which stays when its rows are pruned."""
    return session.get_one(Dataset, job.dataset_id)


def list_datasets(session: Session, caller: Caller, limit: int, after: str | None = None) -> Part[Dataset]:
    """List the data sets that the caller may use, newest first."""
    return fetch_part(session, newest_first(_usable_by(caller), Dataset, after), limit)


def is_usable(session: Session, dataset_id: str, caller: Caller) -> bool:
    return (
        session.scalar(_usable_by(caller).filter_by(id=dataset_id).with_only_columns(Dataset.id)) is not None
    )


def _usable_by(caller: Caller) -> Select[Dataset]:
    """Select the data sets that a caller may use.

    A scoring job can copy any input column to its output, so a key without the train role may use only the
    files that it uploaded.
    """
    kept = select(Dataset).filter_by(pruned_at=None, unread=False)
    return kept if caller.role.includes(Role.TRAIN) else kept.filter_by(uploaded_by=caller.name)


def get_usable_dataset(session: Session, dataset_id: str, caller: Caller) -> Dataset:
    dataset = get_dataset(session, dataset_id)
    if dataset.unread:
        raise ConflictError(
            f'Data set "{dataset_id}" has not been read to its end, so no other job can use it.'
        )
    if not is_usable(session, dataset_id, caller):
        raise ForbiddenError(
            f'Data set "{dataset_id}" was sent by another key, so using it needs the train role.'
        )
    return dataset


def save_table(files: Files, folder: str, table: pa.Table) -> StoredFile:
    return files.put(folder, memoryview(pack_table(table)))


def load_table(files: Files, stored: StoredFile) -> pa.Table:
    return unpack_table(files.get(stored))
