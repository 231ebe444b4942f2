"""Writing a scheduled job's scores to their output.

A *delivery* is the record of where the scores go and whether they arrived. A scheduler claims it for a while,
which is its *turn*, and hands it back with a time before which nobody tries again, which is its *rest*.
The delivery holds all that is needed, so it goes on even if its schedule and run have been removed.
"""

from contextlib import suppress

import structlog

from svmq.core.errors import ConflictError, SvmqError
from svmq.core.specs.schedules import ScheduleSpec
from svmq.core.specs.states import DeliveryState, RunState
from svmq.store.access.allowed import require_allowed_place
from svmq.store.db import leases
from svmq.store.db.database import DatabaseOutageError, Session
from svmq.store.db.tables import Delivery, Run
from svmq.store.exchange.manifests import SupersededError, refuse_if_newer
from svmq.store.exchange.overwriting import SCORES, check_replaceable
from svmq.store.exchange.place import BrokenOffError, Destination
from svmq.store.exchange.places import destination_at
from svmq.store.ledger import deliveries, jobs
from svmq.store.registry.versions import lock_model
from svmq.store.rows.encoded import drop_encoded
from svmq.store.schedules import nights, runs
from svmq.store.schedules.alerts import raise_alert
from svmq.store.schedules.timetable import get_schedule
from svmq.store.storage.files import StorageOutageError
from svmq.store.store import Store
from svmq.worker.kinds.scoring.manifest import build_manifest
from svmq.worker.kinds.scoring.stored_scores import StoredScores
from svmq.worker.schedules.turn import REST_AFTER_BUG_SECONDS, REST_SECONDS, describe_bug, log_change

# A write that failed is tried again after this many times SVMQ_RETRY_SECONDS.
RETRY_FACTOR = 30

log = structlog.get_logger()


class _TurnOverError(SvmqError):
    """This scheduler has released or lost its lease on the delivery, so it must not write."""


class _WithdrawnMidwayError(SvmqError):
    """An earlier turn may have written these scores, and a rollback forbids writing them now."""


def publish(store: Store, delivery: Delivery) -> None:
    # If the database is down, the turn's lease runs out and the delivery is claimed again.
    with suppress(DatabaseOutageError, _TurnOverError):
        try:
            _write(store, delivery)
        except (DatabaseOutageError, _TurnOverError):
            raise
        except StorageOutageError:
            with store.database.write() as session:
                leases.hand_back(session, delivery, REST_SECONDS)
        except SupersededError as error:
            _record_superseded(store, delivery, error)
        except _WithdrawnMidwayError as error:
            _record_unknown(store, delivery, str(error))
        except SvmqError as error:
            rest, broke_off = RETRY_FACTOR * store.settings.retry_seconds, isinstance(error, BrokenOffError)
            _record_failure(store, delivery, error.summary, rest, broke_off, error.detail)
        except Exception as error:
            log.exception("delivery_failed", schedule=delivery.schedule, job=delivery.job_id)
            _record_failure(store, delivery, describe_bug(error), REST_AFTER_BUG_SECONDS)
        else:
            store.database.write_through_outages(lambda session: _record_arrival(session, delivery))
            drop_encoded(store.files, delivery.job_id)


def give_way_if_superseded(store: Store, job_id: str) -> None:
    """Mark a delivery as superseded if its output already holds a newer job's scores.

    A scheduler would find that out in a moment, but whoever releases a held run should be told at once.
    """
    with store.database.read() as session:
        if (delivery := deliveries.delivery_of(session, job_id)) is None:
            return
        manifest = build_manifest(session, jobs.get_job(session, job_id))
        later_job = deliveries.later_job_at(session, delivery.output, delivery.slot)
    try:
        _refuse_if_replaced(store, delivery)
        if output := _within_sight(store, delivery):
            refuse_if_newer(delivery.output, output.manifest(), manifest)
        elif later_job:
            raise SupersededError(delivery.output, job_id, later_job)
    except SupersededError as error:
        _record_superseded(store, delivery, error)
    except SvmqError:
        pass  # The scheduler meets the same trouble, and reports it.


def _refuse_if_replaced(store: Store, delivery: Delivery) -> None:
    with store.database.read() as session:
        if later_job := nights.later_job(session, delivery):
            raise SupersededError(delivery.output, delivery.job_id, later_job)


def _within_sight(store: Store, delivery: Delivery) -> Destination | None:
    """Return the output, if this process can inspect it as a scheduler would.

    The API may lack the scheduler's S3 or database keys, its mounted shares, or its allowed roots.
    """
    with suppress(SvmqError):
        if not (output := _allowed_output(store, delivery)).needs_keys:
            output.check_writable()
            return output
    return None


def _allowed_output(store: Store, delivery: Delivery) -> Destination:
    if delivery.confined:
        require_allowed_place(store.settings, delivery.output)
    return destination_at(delivery.output)


def _write(store: Store, delivery: Delivery) -> None:
    _wait_for_rivals(store, delivery)
    _go_on_unless_withdrawn(store, delivery, DeliveryState(delivery.state))
    _refuse_if_replaced(store, delivery)
    output = _allowed_output(store, delivery)
    # If the storage's share is unmounted, an output on that share would land on the local disk instead.
    store.files.require_present()
    check_replaceable(output, SCORES, store.settings, delivery.overwrite)
    with store.database.read() as session:
        job = jobs.get_job(session, delivery.job_id)
        scores, manifest = StoredScores(session, store.files, job), build_manifest(session, job)
        earlier_jobs = nights.earlier_jobs(session, delivery)

    def last_check() -> None:
        _refuse_if_another_schedules(store, delivery, output)
        # Check again, because preparing a large file takes long enough for a rollback to come in between.
        _go_on_unless_withdrawn(store, delivery, DeliveryState.WRITING)

    output.make_room()
    output.replacing(earlier_jobs).deliver(scores, manifest, last_check)


def _wait_for_rivals(store: Store, delivery: Delivery) -> None:
    """End this turn if a *rival*, another delivery to the same output, is under way. S3 has no lock.

    Two rivals may see each other and both step back. The one for the later slot then rests less and so writes
    first, and the other finds newer scores there and gives up.
    """
    with store.database.write() as session:
        if rivals := deliveries.rival_slots(session, delivery):
            leases.hand_back(session, delivery, REST_SECONDS * (1 if delivery.slot > max(rivals) else 4))
    if rivals:
        raise _TurnOverError


def _go_on_unless_withdrawn(store: Store, delivery: Delivery, state: DeliveryState) -> None:
    """Put the delivery in `state`, or end the turn and hold the job if its version has been rolled back.

    A rollback takes the same lock on the model. So either it comes first and nothing is written, or it comes
    second and can see from `state` whether these scores may already be out.
    """
    with store.database.write() as session:
        job = jobs.get_job(session, delivery.job_id, lock=True)
        lock_model(session, job.model)
        # This no-op update checks that we still hold the lease, and locks the row.
        going_on = leases.change(session, delivery, state=delivery.state)
        broke_off = delivery.state == DeliveryState.WRITING
        if going_on and broke_off and (hold := jobs.withdrawal_hold(session, job)):
            # A held job counts as unpublished, which would be untrue if the earlier write arrived.
            raise _WithdrawnMidwayError(hold)
        if going_on and jobs.hold_if_withdrawn(session, job):
            leases.hand_back(session, delivery, 0, error=None)
            going_on = False
        elif going_on:
            leases.change(session, delivery, state=state)
    if not going_on:
        raise _TurnOverError


def _refuse_if_another_schedules(store: Store, delivery: Delivery, output: Destination) -> None:
    if (present := output.manifest()) is None:
        return
    with store.database.read() as session:
        theirs = deliveries.delivery_of(session, str(present.get("job")))
        if theirs and theirs.schedule != delivery.schedule and runs.is_listed(session, theirs):
            raise ConflictError(
                f'{output} holds the scores of schedule "{theirs.schedule}": give one of them another output.'
            )


def _record_arrival(session: Session, delivery: Delivery) -> None:
    run = jobs.run_of(session, delivery.job_id, lock=True)
    deliveries.record_arrival(session, delivery)
    nights.record_replacement(session, delivery)
    if run and run.state == RunState.FAILED:
        run.detail = None
    _tell(session, run, RunState.PUBLISHED, None)


def _record_superseded(store: Store, delivery: Delivery, error: SupersededError) -> None:
    with store.database.write() as session:
        run = jobs.run_of(session, delivery.job_id, lock=True)
        if deliveries.give_up(session, delivery.job_id, str(error), DeliveryState.SUPERSEDED):
            _tell(session, run, RunState.SUPERSEDED, str(error))


def _record_failure(
    store: Store,
    delivery: Delivery,
    trouble: str,
    rest_seconds: float,
    broke_off: bool = False,
    detail: str | None = None,
) -> None:
    """Record a failed write. One that `broke_off` failed so late that the scores may be in place.

    From then on the delivery stays in the state `writing`, which audits and rollbacks count as published.
    """
    state = DeliveryState.WRITING if broke_off else delivery.state
    cause = f"The scores are ready but not written, which is tried again. {trouble}"
    if state == DeliveryState.WRITING:
        cause = f"Writing the scores broke off, and is tried again. {trouble}"
    with store.database.write() as session:
        run = jobs.run_of(session, delivery.job_id, lock=True)
        if leases.hand_back(session, delivery, rest_seconds, state=state, error=cause) and run:
            run.detail = (
                f"The scores are not written yet. {detail}" if detail not in (None, trouble) else None
            )
            _fail(session, run, cause, f"svmq jobs download {delivery.job_id} -o scores.csv")


def _record_unknown(store: Store, delivery: Delivery, hold: str) -> None:
    cause = f"Writing the scores broke off, so they may have arrived, and is not tried again. {hold}"
    with store.database.write() as session:
        run = jobs.run_of(session, delivery.job_id, lock=True)
        if deliveries.give_up(session, delivery.job_id, cause) and run:
            _fail(session, run, cause, run.again_command)


def _fail(session: Session, run: Run, cause: str, command: str) -> None:
    _tell(session, run, RunState.FAILED, cause)
    spec = ScheduleSpec.model_validate(get_schedule(session, run.schedule).spec)
    raise_alert(session, spec, run, RunState.FAILED, cause, command)


def _tell(session: Session, run: Run | None, state: RunState, error: str | None) -> None:
    if run is not None:
        log_change(run, state, error)
        runs.overrule(session, run, state=state, error=error)
