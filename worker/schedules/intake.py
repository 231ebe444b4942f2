"""Waiting for a slot's file to be complete, and submitting it."""

from contextlib import suppress

from svmq.core.errors import InputError, SvmqError, UnreachableError
from svmq.core.model.card import ModelCard
from svmq.core.monitoring.gates import Gates
from svmq.core.specs.jobs import ScoreOptions, ScoreSpec
from svmq.core.specs.states import RunState
from svmq.store.db.database import DatabaseOutageError
from svmq.store.db.tables import Dataset, Job
from svmq.store.exchange.place import Origin
from svmq.store.exchange.places import destination_at, origin_at
from svmq.store.ledger import deliveries
from svmq.store.ledger.jobs import add_job
from svmq.store.ledger.outcomes import Stage
from svmq.store.ledger.published import last_published_input
from svmq.store.registry import versions
from svmq.store.schedules import runs
from svmq.store.schedules.inputs import begin_watch
from svmq.store.schedules.runs import submitter
from svmq.store.schedules.timetable import origin_of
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
        _keep_waiting(turn, error.summary)
    except SvmqError as error:
        cause = error.summary if isinstance(error, InputError) else str(error)
        detail = str(error).replace("\0", "\\0")
        turn.end_with_alert(RunState.FAILED, cause, turn.retry_command, detail=detail)


def _look(turn: Turn) -> None:
    spec, run = turn.spec, turn.run
    origin = origin_of(spec, run.input, run.slot)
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
        settled = origin.is_known_whole() or turn.now - since >= spec.settle_seconds
        lack = "" if vouched_for or settled else f"{run.input} may still be growing."
    if not lack:
        _check_output(turn)
        if dataset := _copy_if_unchanged(turn, origin, seen):
            _submit(turn, dataset, seen)
            return
        lack = f"{run.input} changed while it was read."
    # It may have come while no scheduler watched, so only a change seen after the deadline counts against it.
    still_changing = seen != run.seen and (run.seen_since or 0) > run.deadline
    in_time = seen is not None and not still_changing and (not marker or marked_at is not None)
    _keep_waiting(turn, lack, in_time, seen=seen, seen_since=since)


def _check_output(turn: Turn) -> None:
    with turn.store.database.read() as session:
        card = ModelCard.model_validate(versions.resolve(session, turn.spec.model).card)
    with suppress(UnreachableError):  # The delivery waits for it, and looks again.
        destination_at(turn.run.output).check_fits(turn.spec.score_columns(card.score_layout))


def _keep_waiting(turn: Turn, lack: str, in_time: bool = False, **changes: object) -> None:
    if turn.now > turn.run.deadline and not in_time:
        _stop_waiting(turn, f"The deadline passed. {lack}")
    else:
        turn.end(turn.spec.look_seconds, error=lack, **changes)


def _stop_waiting(turn: Turn, cause: str) -> None:
    """A slot that has published is not missed. It is only the wish to run it again that has failed."""
    with turn.store.database.read() as session:
        job_id = deliveries.delivered_job(session, turn.run)
    if job_id:
        cause = f"It could not be run again, and the scores of job {job_id} stand. {cause}"
        turn.end_with_alert(
            RunState.FAILED, cause, turn.retry_command, state=RunState.PUBLISHED, job_id=job_id
        )
    else:
        turn.end_with_alert(RunState.MISSED, cause, turn.retry_command)


def _copy_if_unchanged(turn: Turn, origin: Origin, seen: str | None) -> Dataset | None:
    with origin.snapshot(scratch_folder(turn.store)) as snapshot:
        if origin.fingerprint() != seen:
            return None
        return add_dataset(turn.store, snapshot, turn.spec.reading, submitter(turn.spec.name))


def _submit(turn: Turn, dataset: Dataset, seen: str | None) -> None:
    store, spec, run = turn.store, turn.spec, turn.run
    with store.database.read() as session:
        earlier = last_published_input(session, run)
        # A slot that is run again may well take the same file, but must not take a part of it.
        previous = earlier or last_published_input(session, run, or_own=True)
    gates = Gates(
        max_rejects=spec.max_rejects,
        max_unfamiliar=spec.max_unfamiliar,
        max_psi=spec.max_psi,
        scheduled=True,
        max_fall=spec.max_fall,
        previous_rows=previous.rows if previous else None,
        previous_sha256=earlier.sha256 if earlier else None,
        previous_last_line_ended=bool(previous and previous.layout.get("last_line_ended")),
    )
    job, stage = _plan(turn, dataset, gates, output=run.output, max_psi=spec.max_psi, trial=False)
    shadow, trouble = None, None
    if spec.shadow:
        try:
            shadow = _plan(turn, dataset, Gates(max_rejects=1), model=spec.shadow, trial=True)
        except SvmqError as error:  # The challenger must never cost the night's run.
            trouble = f"The shadow run could not start. {error.summary}"
    with store.database.write() as session:
        if turn.end_in(session, state=RunState.RUNNING, error=None, detail=trouble):
            begin_watch(session, spec, run, seen)
            add_job(session, job, stage)
            deliveries.add_delivery(session, job, run, turn.confined, spec.overwrite)
            if shadow:
                shadow[0].shadow = True
                add_job(session, *shadow)
            runs.overrule(session, run, job_id=job.id, shadow_job_id=shadow and shadow[0].id)


def _plan(turn: Turn, dataset: Dataset, gates: Gates, **options: object) -> tuple[Job, Stage]:
    options["as_of"] = turn.spec.local(turn.run.slot).date()
    asked = ScoreSpec.model_validate(turn.spec.model_dump(include=set(ScoreOptions.model_fields)) | options)
    job = new_job(asked, dataset, submitter(turn.spec.name))
    return job, plan_scoring(turn.store, job, asked, dataset, gates, turn.run.slot)
