"""Where the pieces of a large input are kept, and the chunks that tasks make of them."""

from sqlalchemy import exists, select, update
from sqlalchemy.orm import Session

from svmq.core.records import Json
from svmq.core.specs.reading import Layout
from svmq.core.specs.states import ACTIVE_TASK, TaskState
from svmq.store.db.tables import Dataset, Job, Piece, Task
from svmq.store.storage.files import PassingFile

PARSE, SETTLE = "parse", "settle"


def pieces_folder(dataset_id: str) -> str:
    return f"datasets/{dataset_id}"


def chunks_folder(piece: PassingFile) -> str:
    """Name the folder of a piece's chunks after the piece's content.

    Sending a file again then mends its chunks, and pruning finds those of a job that ended early.
    """
    return f"datasets/{piece.xxh3}"


def get_piece(session: Session, dataset_id: str, position: int) -> Piece:
    return session.get_one(Piece, (dataset_id, position))


def pieces_of(session: Session, dataset_id: str) -> list[Piece]:
    return list(session.scalars(select(Piece).filter_by(dataset_id=dataset_id).order_by(Piece.position)))


def record_hash(session: Session, dataset: Dataset) -> None:
    """Store the hash and the size of a data set that has arrived whole."""
    session.execute(update(Dataset).filter_by(id=dataset.id).values(sha256=dataset.sha256, size=dataset.size))


def record_rows(session: Session, dataset: Dataset, layout: Layout, chunks: list[Json]) -> None:
    """Complete a data set from its parsed pieces. That depends on them alone, so any attempt may do it."""
    assert chunks[-1]["stop"] == layout.rows, "Every row that was read must be stored."
    whole = {"rows": layout.rows, "layout": layout.model_dump(mode="json"), "chunks": chunks, "unread": False}
    session.execute(update(Dataset).filter_by(id=dataset.id).values(whole))
    for name, value in whole.items():
        setattr(dataset, name, value)


def is_being_read(session: Session, dataset_id: str) -> bool:
    """Say whether some job may still parse the data set's pieces, as a schedule's shadow job does too."""
    settling = (Task.step == SETTLE, Task.state.in_((*ACTIVE_TASK, TaskState.WAITING, TaskState.DEAD)))
    jobs = select(Job.id).filter_by(dataset_id=dataset_id)
    return bool(session.scalar(select(exists().where(Task.job_id.in_(jobs), *settling))))
