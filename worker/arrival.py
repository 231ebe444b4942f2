"""Starting a job while its input is still arriving. This process only cuts, hashes and stores bytes.

The job is planned on the input's first rows, and gains a task for each piece. It is accepted only once the
whole input has come, and is cancelled if that fails. An input that cannot be cut, or whose first rows do not
suit the job, is instead copied and read here from start to end, which also gives any refusal.
"""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import chain

from svmq.core.errors import InputError, SvmqError, UsageError
from svmq.core.specs.reading import ReadOptions
from svmq.store.db.database import Session
from svmq.store.db.tables import Dataset, Job, Piece
from svmq.store.db.tables.base import new_id
from svmq.store.exchange.received import Incoming
from svmq.store.formats.folders import unzipped
from svmq.store.formats.readers.archive import is_archive, parts_of
from svmq.store.formats.readers.cutting import Cut, Cutter, UncuttableError
from svmq.store.formats.readers.pieces import read_head
from svmq.store.formats.streams import Peekable
from svmq.store.formats.threads import in_threads
from svmq.store.ledger import arrivals
from svmq.store.storage.datasets import Chunk, save_table
from svmq.store.storage.pieces import pieces_folder, record_hash
from svmq.store.store import Store
from svmq.worker.kinds.reading import SETTLING, parse_task

_WRITES_AT_ONCE = 4


@dataclass(frozen=True)
class Arrived:
    """A job whose whole input has come, and whose tasks may have read most of it."""

    job: Job
    dataset: Dataset
    pieces: int

    def accept(self, session: Session) -> Job:
        """Let the job go on to its end, and return its row. Unless this commits, the job is cancelled."""
        record_hash(session, self.dataset)
        return arrivals.finish(session, self.job.id, SETTLING)


@contextmanager
def arriving(
    store: Store,
    incoming: Incoming,
    options: ReadOptions,
    actor: str,
    plan: Callable[[Dataset], Job],
) -> Iterator[Arrived | None]:
    """Receive an input for the job that `plan` makes. Give None, and no job, if it must be read whole."""
    cutter = Cutter(options, store.settings.shard_rows, store.settings.piece_bytes)
    pieces, dataset_id = cutter.pieces(_cuts(cutter, incoming)), new_id()
    job = None
    try:
        with suppress(UncuttableError, StopIteration, InputError, UsageError):
            first = next(pieces)
            dataset = _first_rows(store, dataset_id, first[0], incoming.name, options, actor)
            job = plan(dataset)
    finally:
        if job is None:  # No row will point at the first rows, so pruning would never find them.
            store.files.remove_folder(pieces_folder(dataset_id))
    if job is None:
        yield None
        return
    incoming.stop_copying()
    with store.database.write() as session:
        arrivals.begin(session, job, dataset, store.settings.lease_seconds)
    with _cancelled_unless_accepted(store, job):
        count = _add_pieces(store, job, chain([first], pieces))
        dataset.sha256, dataset.size = incoming.finish()
        yield Arrived(job, dataset, count)


def _cuts(cutter: Cutter, incoming: Incoming) -> Iterator[Cut]:
    stream, name = Peekable(incoming), incoming.name
    if len(stream.peek(cutter.most_bytes + 1)) <= cutter.most_bytes:
        raise UncuttableError  # It is so small that tasks would gain nothing.
    if (parts := unzipped(stream, name)) is not None:
        yield from cutter.cut_parts(parts, name)
    elif stream.peek(2) == b"PK":
        if not is_archive(path := incoming.whole().path):
            raise UncuttableError
        yield from cutter.cut_parts(parts_of(path, name), name)
    elif stream.peek(4) == b"PAR1" and not incoming.footer and cutter.options.format in (None, "parquet"):
        yield from cutter.cut_parquet_copy(incoming.whole().path, name)
    else:
        yield from cutter.cut(stream, name, incoming.footer)


def _first_rows(
    store: Store, dataset_id: str, first: Cut, name: str, options: ReadOptions, actor: str
) -> Dataset:
    head, rows = read_head(first, name, options)
    store.mark_storage()
    chunk = Chunk(start=0, stop=len(rows), file=save_table(store.files, pieces_folder(dataset_id), rows))
    return Dataset(
        id=dataset_id,
        name=name,
        sha256="",
        size=0,
        rows=len(rows) + 1,  # This tells whatever plans the job that more rows will come.
        layout=head.layout.model_dump(mode="json"),
        chunks=[chunk.as_json()],
        uploaded_by=actor,
        unread=True,
        head=head.as_json(),
    )


def _add_pieces(store: Store, job: Job, pieces: Iterable[list[Cut]]) -> int:
    def add(numbered: tuple[Piece, list[Cut]]) -> None:
        piece, cuts = numbered
        data = b"".join(block for cut in cuts for block in cut.blocks)
        piece.file = store.files.put_passing(pieces_folder(job.dataset_id), data).as_json()
        with store.database.write() as session:
            arrivals.add(session, job.id, piece, parse_task(piece.position))

    def numbered() -> Iterator[tuple[Piece, list[Cut]]]:
        rows = 0
        for position, cuts in enumerate(pieces):
            spans = [cut.span.as_json() for cut in cuts]
            yield Piece(dataset_id=job.dataset_id, position=position, spans=spans, likely_start=rows), cuts
            rows += sum(cut.span.rows for cut in cuts)

    return sum(1 for _ in in_threads(add, numbered(), _WRITES_AT_ONCE))


@contextmanager
def _cancelled_unless_accepted(store: Store, job: Job) -> Iterator[None]:
    """Keep the job's lease from a thread, as an input can pause for long."""
    settings, ended, cause = store.settings, threading.Event(), arrivals.BROKEN_OFF

    def keep_renewing() -> None:
        while not ended.wait(settings.heartbeat_seconds):
            with suppress(SvmqError), store.database.write() as session:
                arrivals.renew(session, job.id, settings.lease_seconds)

    threading.Thread(target=keep_renewing, daemon=True).start()
    try:
        yield
    except SvmqError as error:
        cause = f"{cause} {error.summary}"
        raise
    finally:
        ended.set()
        with suppress(SvmqError):  # The lease lapses in any case.
            with store.database.write() as session:
                cancelled = arrivals.cancel(session, job.id, cause)
            if cancelled:
                store.files.remove_folder(pieces_folder(job.dataset_id))
