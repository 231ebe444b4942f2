"""Waiting for a slot's file to be complete, and submitting it."""

from sqlalchemy import update

from svmq.core.errors import InputError, SvmqError, UnreachableError
from svmq.core.monitoring.gates import Gates
from svmq.core.specs.jobs import ScoreOptions, ScoreSpec
from svmq.core.specs.states import RunState
from svmq.store.db.database import DatabaseOutageError
from svmq.store.db.tables import Dataset, Job, Run
from svmq.store.exchange.place import Origin
from svmq.store.exchange.places import origin_at
from svmq.store.ledger.jobs import add_job
from svmq.store.ledger.outcomes import Stage
from svmq.store.schedules.inputs import begin_watch
from svmq.store.schedules.runs import previous_input, submitter
from svmq.store.storage.datasets import add_dataset, scratch_folder
from svmq.store.storage.files import StorageOutageError
from svmq.worker.kinds.scoring.job import plan_scoring
from svmq.worker.schedules.turn import Turn
from svmq.worker.submission import new_job


def take_file(turn: Turn) -> None:
    try:
        turn.require_allowed()
        _look(turn)
    except (DatabaseOutageError, StorageOutageError):
        raise
    except UnreachableError as error:
        _keep_waiting(turn, str(error))
    except SvmqError as error:
        cause = error.summary if isinstance(error, InputError) else str(error)
        detail = str(error).replace("\0", "\\0")
        turn.end_with_alert(RunState.FAILED, cause, turn.retry_command, detail=detail)


def _look(turn: Turn) -> None:
    spec, run = turn.spec, turn.run
    origin = origin_at(run.input)
    seen = origin.fingerprint()
    # Only what was observed counts: a copy may carry any time of change.
    since = run.seen_since if seen == run.seen and run.seen_since is not None else turn.now
    marker = spec.marker and spec.path(spec.marker, run.slot)
    marked_at = origin_at(marker).changed_at() if marker else None
    if seen is None:
        lack = f"{run.input} has not arrived."
    elif marker and marked_at is None:
        lack = f"The marker {marker} has not arrived."
    else:
        # A marker from before the file's last change says nothing about it.
        vouched_for = marked_at is not None and marked_at >= (origin.changed_at() or 0)
        settled = turn.now - since >= spec.settle_seconds
        lack = "" if vouched_for or settled else f"{run.input} may still be growing."
    if not lack:
        if dataset := _copy_if_unchanged(turn, origin, seen):
            _submit(turn, dataset, seen)
            return
        lack = f"{run.input} changed while it was read."
    # It may have come while no scheduler watched, so only a change seen after the deadline counts against it.
    still_changing = seen != run.seen and (run.seen_since or 0) > run.deadline
    in_time = seen is not None and not still_changing and (not marker or marked_at is not None)
    _keep_waiting(turn, lack, in_time, seen=seen, seen_since=since)


def _keep_waiting(turn: Turn, lack: str, in_time: bool = False, **changes: object) -> None:
    if turn.now > turn.run.deadline and not in_time:
        turn.end_with_alert(RunState.MISSED, f"The deadline passed. {lack}", turn.retry_command)
    else:
        turn.end(turn.spec.look_seconds, error=lack, **changes)


def _copy_if_unchanged(turn: Turn, origin: Origin, seen: str | None) -> Dataset | None:
    with origin.snapshot(scratch_folder(turn.store)) as snapshot:
        if origin.fingerprint() != seen:
            return None
        return add_dataset(turn.store, snapshot, turn.spec.reading, submitter(turn.spec.name))


def _submit(turn: Turn, dataset: Dataset, seen: str | None) -> None:
    store, spec, run = turn.store, turn.spec, turn.run
    with store.database.read() as session:
        previous = previous_input(session, run)
    gates = Gates(
        max_rejects=spec.max_rejects,
        max_unfamiliar=spec.max_unfamiliar,
        max_psi=spec.max_psi,
        scheduled=True,
        max_fall=spec.max_fall,
        previous_rows=previous.rows if previous else None,
        previous_sha256=previous.sha256 if previous else None,
        previous_last_line_ended=bool(previous and previous.layout.get("last_line_ended")),
    )
    planned = {"job_id": _plan(turn, dataset, gates, output=run.output, max_psi=spec.max_psi)}
    trouble = None
    if spec.shadow:
        try:
            planned["shadow_job_id"] = _plan(turn, dataset, Gates(max_rejects=1), model=spec.shadow)
        except SvmqError as error:  # The challenger must never cost the night's run.
            trouble = f"The shadow run could not start. {getattr(error, 'summary', error)}"
    with store.database.write() as session:
        if turn.end_in(session, state=RunState.RUNNING, error=None, detail=trouble):
            begin_watch(session, spec, run, seen)
            for column, (job, stage) in planned.items():
                job.shadow = column == "shadow_job_id"
                add_job(session, job, stage)
                session.execute(update(Run).filter_by(id=run.id).values({column: job.id}))


def _plan(turn: Turn, dataset: Dataset, gates: Gates, **options: object) -> tuple[Job, Stage]:
    asked = ScoreSpec.model_validate(turn.spec.model_dump(include=set(ScoreOptions.model_fields)) | options)
    job = new_job(asked, dataset, submitter(turn.spec.name))
    return job, plan_scoring(turn.store, job, asked, dataset, gates, turn.run.slot)
