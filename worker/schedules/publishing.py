"""Following a run's job to its output, or to an alert."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from svmq.core.errors import SvmqError
from svmq.core.specs.states import AttemptOutcome, JobState, RunState, TaskState
from svmq.store.db.database import DatabaseOutageError
from svmq.store.db.tables import Attempt, Job, Task
from svmq.store.exchange.manifests import SupersededError
from svmq.store.exchange.overwriting import SCORES, check_replaceable
from svmq.store.exchange.places import destination_at
from svmq.store.ledger import workers
from svmq.store.schedules.runs import rival_slots
from svmq.store.storage.files import StorageOutageError
from svmq.worker.kinds.scoring.manifest import build_manifest
from svmq.worker.kinds.scoring.stored_scores import StoredScores
from svmq.worker.schedules.turn import REST_SECONDS, Turn

DELIVERY_RETRY_FACTOR = 30


def follow_job(turn: Turn) -> None:
    with turn.store.database.read() as session:
        job = session.get_one(Job, turn.run.job_id)
        overdue = turn.now > max(turn.run.deadline, job.created_at + turn.store.settings.lease_seconds)
        stranded = overdue and not workers.is_served(session, job)
        dead_letter = _last_error_of_dead_letter(session, job) if job.state == JobState.FAILED else None
        rivals = rival_slots(session, turn.run) if job.state == JobState.SUCCEEDED else []
    if rivals:  # S3 has no lock. If both step back, the later slot returns first.
        turn.end(REST_SECONDS * (1 if turn.run.slot > max(rivals) else 4))
    elif job.state == JobState.SUCCEEDED:
        _deliver(turn, job)
    elif job.state == JobState.HELD:
        command = f'svmq jobs release {job.id} --reason "..."'
        turn.end_with_alert(RunState.HELD, " ".join((job.result or {})["holds"]), command)
    elif dead_letter:
        cause = f"A task is in the dead-letter queue. {dead_letter}"
        turn.end_with_alert(RunState.FAILED, cause, f"svmq dead-letters replay --job {job.id}")
    elif job.state == JobState.FAILED:
        turn.end_with_alert(RunState.FAILED, str(job.error), turn.retry_command)
    elif job.state == JobState.CANCELLED:
        turn.end(state=RunState.CANCELLED, error=job.error)
    elif stranded:
        cause = "The deadline passed, and no worker is running."
        turn.end_with_alert(RunState.MISSED, cause, "svmq worker", state=RunState.RUNNING)
    else:
        turn.store.files.require_present()
        turn.end(state=RunState.RUNNING, error=None)


def _deliver(turn: Turn, job: Job) -> None:
    store, output = turn.store, destination_at(turn.run.output)
    try:
        turn.require_allowed()
        store.files.require_present()  # The output's folder may be on the same share.
        check_replaceable(output, SCORES, store.settings, turn.spec.overwrite)
        with store.database.read() as session:
            scores, manifest = StoredScores(session, store.files, job), build_manifest(session, job)
        output.make_room()
        output.deliver(scores, manifest)
    except (DatabaseOutageError, StorageOutageError):
        raise
    except SupersededError as error:
        turn.end(state=RunState.SUPERSEDED, error=str(error))
    except SvmqError as error:
        cause = f"The scores are ready but not written, which is tried again. {error}"
        rest = DELIVERY_RETRY_FACTOR * store.settings.retry_seconds
        turn.end_with_alert(RunState.FAILED, cause, f"svmq jobs download {job.id} -o scores.csv", rest)
    else:
        turn.end(state=RunState.PUBLISHED, error=None)


def _last_error_of_dead_letter(session: Session, job: Job) -> str | None:
    dead = (Task.job_id == job.id, Task.state == TaskState.DEAD, Attempt.outcome == AttemptOutcome.FAILED)
    return session.scalar(
        select(Attempt.summary).join(Task).where(*dead).order_by(Attempt.ended_at.desc()).limit(1)
    )
