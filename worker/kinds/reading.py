"""The steps with which a job of any kind reads a large input: parse each piece, then settle the whole.

The job was planned on its first rows, and is planned again once the data set is complete. A kind may also
work ahead on each piece while its cells are at hand. That work assumes the number of the piece's first row
and how ambiguous cells are read, and it is kept only where both turn out to be right.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import Any

from svmq.core.errors import InputError, UnreachableError
from svmq.core.limits import RowLimit
from svmq.core.records import Json, Record
from svmq.store.db.tables import Dataset, Job, Piece
from svmq.store.formats.cells.columns import stack_rows
from svmq.store.formats.readers.cutting import Span
from svmq.store.formats.readers.pieces import (
    Assumptions,
    Findings,
    Head,
    PieceReader,
    whole_layout,
    wrong_assumptions,
)
from svmq.store.formats.threads import in_threads
from svmq.store.ledger.outcomes import Done, NewTask, Outcome, Replanned, Stage
from svmq.store.rows.chunks import as_chunks
from svmq.store.storage.datasets import Chunk, input_of, save_table
from svmq.store.storage.files import Files, PassingFile, StoredFile, job_folder
from svmq.store.storage.pieces import (
    PARSE,
    SETTLE,
    chunks_folder,
    get_piece,
    is_being_read,
    pieces_folder,
    pieces_of,
    record_rows,
)
from svmq.store.store import Store
from svmq.worker.context import TaskContext
from svmq.worker.kinds.kind import DoneAhead, Work, refusing_as_the_request_would

SETTLING = NewTask(SETTLE, "settle how the input is read")
_DISCARDING = NewTask("discard", "discard the input's pieces")
_REMOVALS_AT_ONCE = 16
_FIELDS_OF_FILES = [kind.model_fields.keys() for kind in (StoredFile, PassingFile)]


class ParsedPiece(Record):
    """One piece's result. Its chunks count rows from the piece's own start.

    Findings that quote some lines are kept in a file, which is pruned with the job, and not in the ledger.
    """

    findings: Findings | StoredFile
    chunks: list[Chunk]
    ahead: list[DoneAhead]


def with_reading(work: Work, limit: RowLimit | None) -> Work:
    """Add these steps to a kind's own."""
    steps = {
        PARSE: refusing_as_the_request_would(partial(_parse, work, limit)),
        SETTLE: refusing_as_the_request_would(partial(_settle, work)),
        _DISCARDING.step: _discard,
    }
    return replace(work, plan_again=partial(_plan_again, work), steps={**work.steps, **steps})


def parse_task(position: int, assumed: StoredFile | None = None) -> NewTask:
    args = {"piece": position, "assumed": assumed and assumed.as_json()}
    return NewTask(PARSE, f"read piece {position + 1}{' again' if assumed else ''}", args)


def reading_stage(pieces: int) -> Stage:
    return Stage([parse_task(position) for position in range(pieces)], SETTLING)


def _plan_again(work: Work, store: Store, job: Job, dataset: Dataset) -> Stage:
    if not dataset.unread:
        return work.plan_again(store, job, dataset)
    with store.database.read() as session:
        return reading_stage(len(pieces_of(session, dataset.id)))


def _parse(work: Work, limit: RowLimit | None, context: TaskContext) -> Outcome:
    files, assumed = context.store.files, Assumptions()
    if corrected := context.task.args["assumed"]:
        assumed = Assumptions.model_validate_json(files.get(StoredFile(**corrected)))
    with context.store.database.read() as session:
        head = Head.model_validate(input_of(session, context.job).head)
        piece = get_piece(session, context.job.dataset_id, context.task.args["piece"])
    stored, spans = PassingFile(**piece.file), _spans_of(piece)
    reader = PieceReader(head, spans, files.get(stored), assumed)
    if limit is not None:
        _check_rows_so_far(context, head, limit, piece.likely_start)
    start_is_likely = head.regular and assumed == Assumptions() and all(span.format for span in spans)
    worth_it = start_is_likely and work.ahead and work.ahead.suits(context, sum(span.rows for span in spans))
    chunks, tables, count, ahead = [], [], 0, []
    with files.writing_behind():
        for table in as_chunks(reader.batches()):
            file = save_table(files, chunks_folder(stored), table)
            chunks.append(Chunk(start=count, stop=(count := count + len(table)), file=file))
            tables += [table] if worth_it else []
        findings = reader.findings()
        if work.ahead and tables and not findings.later_columns:
            with suppress(InputError):  # Later rows may settle a cell that the first ones leave in doubt.
                ahead = work.ahead.run(
                    context, stack_rows(tables, len(head.layout.columns)), piece.likely_start
                )
    kept = _save(context, findings) if findings.unfinished or assumed.unfinished else findings
    return Done(ParsedPiece(findings=kept, chunks=chunks, ahead=ahead).as_json())


def _check_rows_so_far(context: TaskContext, head: Head, limit: RowLimit, likely_rows: int) -> None:
    """Refuse an input once its finished pieces pass the limit. They are counted only when that is likely."""
    columns = len(head.layout.columns) - 1
    try:
        limit.check(head.name, likely_rows, columns)
    except InputError:
        chunks = {task.args["piece"]: task.result["chunks"] for task in context.finished(PARSE)}
        limit.check(
            head.name, sum(each[-1]["stop"] for each in chunks.values() if each), columns, whole=False
        )


def _settle(work: Work, context: TaskContext) -> Outcome:
    store, job, finished = context.store, context.job, context.finished(PARSE)
    with store.database.read() as session:
        dataset, pieces = input_of(session, job), pieces_of(session, job.dataset_id)
    head = Head.model_validate(dataset.head)
    latest = {task.args["piece"]: task.result for task in finished}
    parsed = [ParsedPiece.model_validate(latest[piece.position]) for piece in pieces]
    found = [
        Findings.model_validate_json(store.files.get(kept)) if isinstance(kept, StoredFile) else kept
        for kept in (each.findings for each in parsed)
    ]
    if wrong := wrong_assumptions(head, list(map(_spans_of, pieces)), found):
        return Done(
            {}, Stage([parse_task(at, _save(context, right)) for at, right in wrong.items()], SETTLING)
        )

    starts = list(accumulate((each.rows for each in found), initial=0))
    layout = whole_layout(head, found)
    chunks = [
        Chunk(start=start + chunk.start, stop=start + chunk.stop, file=chunk.file).as_json()
        for each, start in zip(parsed, starts, strict=False)
        for chunk in each.chunks
    ]
    with store.database.write() as session:
        record_rows(session, dataset, layout, chunks)
    kept = [
        done
        for piece, each, start in zip(pieces, parsed, starts, strict=False)
        for done in each.ahead
        if piece.likely_start == start
    ]
    stage = work.ahead.plan(store, job, dataset, kept) if work.ahead else work.plan_again(store, job, dataset)
    in_use = set(_keys_in([task.result for task in stage.tasks]))
    unused = set(_keys_in([task.result["ahead"] for task in finished])) - in_use
    _remove(store.files, unused)
    return Done({}, Stage([*stage.tasks, _DISCARDING], stage.closing), Replanned(job.spec, job.plan))


def _discard(context: TaskContext) -> Outcome:
    files, folder = context.store.files, pieces_folder(context.job.dataset_id)
    with context.store.database.read() as session:
        if is_being_read(session, context.job.dataset_id):
            return Done({})
    _remove(files, files.sizes(folder))
    files.drop_empty_folders(folder)
    return Done({})


def _remove(files: Files, keys: Iterable[str]) -> None:
    """Remove files. A storage that forbids it must not fail the job, so they are then left for pruning."""
    try:
        list(in_threads(files.remove, keys, _REMOVALS_AT_ONCE))
    except UnreachableError:
        files.require_present()


def _save(context: TaskContext, record: Record) -> StoredFile:
    return context.store.files.put(job_folder(context.job.id), record.model_dump_json().encode())


def _spans_of(piece: Piece) -> list[Span]:
    return list(map(Span.model_validate, piece.spans))


def _keys_in(document: Json | list[Any] | None) -> Iterator[str]:
    """Yield the key of every stored file that a task's result names."""
    if isinstance(document, dict) and document.keys() in _FIELDS_OF_FILES:
        yield document["key"]
    elif isinstance(document, dict | list):
        for value in document.values() if isinstance(document, dict) else document:
            yield from _keys_in(value)
