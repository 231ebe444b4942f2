"""Waiting for a slot's input to be complete, and submitting it."""

from contextlib import closing, suppress
from threading import Semaphore
from typing import Any

from svmq.core.errors import InputError, SvmqError, UnreachableError
from svmq.core.model.card import ModelCard
from svmq.core.monitoring.gates import Gates
from svmq.core.specs.jobs import ScoreOptions, ScoreSpec
from svmq.core.specs.states import RunState
from svmq.store.db.database import DatabaseOutageError
from svmq.store.db.tables import Dataset, Job
from svmq.store.exchange.place import Origin
from svmq.store.exchange.places import destination_at
from svmq.store.exchange.received import Incoming, has_changed
from svmq.store.ledger import deliveries
from svmq.store.ledger.jobs import add_job
from svmq.store.ledger.outcomes import Stage
from svmq.store.ledger.published import last_published_input
from svmq.store.registry import versions
from svmq.store.schedules import history, nights, runs
from svmq.store.schedules.inputs import begin_watch
from svmq.store.schedules.runs import submitter
from svmq.store.schedules.timetable import get_schedule, origin_of
from svmq.store.storage.datasets import add_dataset, copying
from svmq.store.storage.files import StorageOutageError
from svmq.worker.arrival import Arrived, arriving
from svmq.worker.kinds.reading import reading_stage
from svmq.worker.kinds.scoring.job import plan_scoring
from svmq.worker.schedules.markers import MarkerState, look_at_marker
from svmq.worker.schedules.turn import REST_AFTER_OUTAGE_SECONDS, Turn
from svmq.worker.submission import new_job

# Many runs may wait for their inputs at once, but reading a copy takes this host's memory and cores.
_READERS = Semaphore(4)
_LACKS_OF_A_MARKER = {
    MarkerState.ABSENT: "The marker {} has not arrived.",
    MarkerState.STALE: "The marker {} is stale: it holds only what an earlier load wrote.",
}


def take_file(turn: Turn) -> None:
    try:
        turn.require_allowed()
        _look(turn)
    except (DatabaseOutageError, StorageOutageError):
        raise
    except UnreachableError as error:
        _keep_waiting(turn, error.summary, least_pause=REST_AFTER_OUTAGE_SECONDS, detail=error.detail)
    except SvmqError as error:
        turn.end_with_alert(RunState.FAILED, error.summary, turn.retry_command, detail=error.detail)


def _look(turn: Turn) -> None:
    spec, run = turn.spec, turn.run
    origin, standing, marker_seen = origin_of(spec, run.input, run.slot), MarkerState.UNPROVEN, None
    if marker := spec.marker and spec.path(spec.marker, run.slot):
        standing, marker_seen = look_at_marker(turn, marker, origin)
        if standing in _LACKS_OF_A_MARKER:  # Until it comes, the input is not worth reading.
            _keep_waiting(turn, _LACKS_OF_A_MARKER[standing].format(marker), marker_seen=marker_seen)
            return
    seen = origin.fingerprint()
    # Time how long we have seen the input unchanged. Its modification time is unreliable, as a copy may keep
    # it.
    since = run.seen_since if seen == run.seen and run.seen_since is not None else turn.now
    if seen is None:
        lack = f"{run.input} has not arrived."
    elif standing != MarkerState.FRESH and turn.now - since < spec.settle_seconds:
        lack = f"{run.input} may still be growing."
    else:
        _check_output(turn)
        if _submit_if_unchanged(turn, origin, seen, marker_seen):
            return
        lack = f"{run.input} changed while it was read."
    # The input may have arrived while no scheduler was running. So an input that is present counts as late
    # only if we see it change after the deadline.
    still_changing = seen != run.seen and (run.seen_since or 0) > run.deadline
    in_time = seen is not None and not still_changing
    _keep_waiting(turn, lack, in_time, seen=seen, seen_since=since, marker_seen=marker_seen)


def _check_output(turn: Turn) -> None:
    with turn.store.database.read() as session:
        card = ModelCard.model_validate(versions.resolve(session, turn.spec.model).card)
        earlier = nights.jobs_to_replace(session, turn.spec, turn.run)
    output = destination_at(turn.run.output).replacing(earlier)
    with suppress(UnreachableError):  # If the output is down, the delivery retries and checks it then.
        output.check_fits(turn.spec.score_columns(card.score_layout), patient=False)


def _keep_waiting(
    turn: Turn, lack: str, in_time: bool = False, least_pause: float = 0, **changes: object
) -> None:
    changes, seconds_left = {"detail": None} | changes, turn.run.deadline - turn.now
    if seconds_left < 0 and not in_time:
        _stop_waiting(turn, f"The deadline passed. {lack}", changes)
        return
    pause = max(turn.spec.pause_after_look(turn.seconds_taken), least_pause)
    if seconds_left >= 0:  # The deadline must not pass unnoticed during a long pause.
        pause = min(pause, max(seconds_left, least_pause))
    turn.end(pause, error=lack, **changes)


def _stop_waiting(turn: Turn, cause: str, changes: dict[str, Any]) -> None:
    """End a run as missed. If its slot published before, it stays published and only the rerun has failed."""
    with turn.store.database.read() as session:
        job_id = deliveries.delivered_job(session, turn.run)
    if job_id:
        cause = f"It could not be run again, and the scores of job {job_id} stand. {cause}"
        turn.end_with_alert(
            RunState.FAILED, cause, turn.retry_command, state=RunState.PUBLISHED, job_id=job_id, **changes
        )
    else:
        turn.end_with_alert(RunState.MISSED, cause, turn.retry_command, **changes)


def _submit_if_unchanged(turn: Turn, origin: Origin, seen: str, marker_seen: str | None) -> bool:
    store, options, actor = turn.store, turn.spec.reading, submitter(turn.spec.name)
    blocks, content_hash = origin.scheduled_read()
    try:
        with closing(blocks), copying(store, origin.name) as copy:
            incoming = Incoming(blocks, copy, origin.parquet_footer(), content_hash)
            with arriving(store, incoming, options, actor, lambda rows: _plan_main(turn, rows)[0]) as arrived:
                if arrived is not None:
                    if unchanged := not has_changed(origin, seen):
                        _submit(turn, arrived, seen, marker_seen)
                    return unchanged
            whole = incoming.whole()
            if has_changed(origin, seen):
                return False
            with _READERS:
                dataset = add_dataset(store, whole, options, actor)
    except InputError:
        if has_changed(origin, seen):  # A file that is being rewritten can look damaged.
            return False
        raise
    _submit(turn, dataset, seen, marker_seen)
    return True


def _submit(turn: Turn, source: Dataset | Arrived, seen: str, marker_seen: str | None) -> None:
    """Start the run's jobs on a whole data set, or accept the job that began while its input arrived."""
    store, spec, run = turn.store, turn.spec, turn.run
    dataset = source.dataset if isinstance(source, Arrived) else source
    job, stage = (
        (source.job, reading_stage(source.pieces))
        if isinstance(source, Arrived)
        else _plan_main(turn, dataset)
    )
    shadow, trouble = None, None
    if spec.shadow:
        try:
            shadow = _plan(turn, dataset, Gates(max_rejects=1), model=spec.shadow, trial=True)
        except SvmqError as error:  # A shadow model's failure must not stop the main run.
            trouble = f"The shadow run could not start. {error.summary}"
    with store.database.write() as session:
        # Lock, so that the second of two runs for one night sees the first.
        get_schedule(session, spec.name, lock=True)
        replaces = nights.jobs_to_replace(session, spec, run)
        if not turn.end_in(
            session, state=RunState.RUNNING, error=None, detail=trouble, marker_seen=marker_seen
        ):
            return
        begin_watch(session, spec, run, seen)
        if isinstance(source, Arrived):
            job = source.accept(session)
        else:
            add_job(session, job, stage)
        job.plan = job.plan | {"replaces": replaces}
        deliveries.add_delivery(session, job, run, turn.confined, spec.overwrite)
        if shadow:
            shadow[0].shadow = True
            # While the input is unread the shadow job parses it too, so that neither job waits for the other.
            add_job(session, shadow[0], stage if dataset.unread else shadow[1])
        runs.overrule(session, run, job_id=job.id, shadow_job_id=shadow and shadow[0].id)


def _plan_main(turn: Turn, dataset: Dataset) -> tuple[Job, Stage]:
    store, spec, run = turn.store, turn.spec, turn.run
    with store.database.read() as session:
        earlier = last_published_input(session, run)
        # A rerun may use the same file as before, so compare checksums only with earlier slots. To catch a
        # partial file, compare row counts with this slot's own earlier input if there is no other.
        previous = earlier or last_published_input(session, run, or_own=True)
        usual = history.result_of_scoring(session, previous) if previous else None
    gates = Gates(
        max_rejects=spec.max_rejects,
        max_unfamiliar=spec.max_unfamiliar,
        max_psi=spec.max_psi,
        scheduled=True,
        max_fall=spec.max_fall,
        previous_rows=previous.rows if previous else None,
        previous_sha256=earlier.sha256 if earlier else None,
        previous_last_line_ended=bool(previous and previous.layout.get("last_line_ended")),
        previous_rows_per_id=usual.rows_per_id if usual else None,
        previous_copies_per_row=usual.copies_per_row if usual else None,
    )
    return _plan(turn, dataset, gates, output=run.output, max_psi=spec.max_psi, trial=False)


def _plan(turn: Turn, dataset: Dataset, gates: Gates, **options: object) -> tuple[Job, Stage]:
    options["as_of"] = turn.spec.local(turn.run.slot).date()
    asked = ScoreSpec.model_validate(turn.spec.model_dump(include=set(ScoreOptions.model_fields)) | options)
    job = new_job(asked, dataset, submitter(turn.spec.name))
    return job, plan_scoring(turn.store, job, asked, dataset, gates, turn.run.slot)
