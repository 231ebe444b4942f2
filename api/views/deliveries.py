"""What became of a scheduled job's scores, as callers see it."""

from svmq.api.views.job_answers import DeliveryView
from svmq.core.specs.states import DeliveryState, JobState
from svmq.store.db.database import Session
from svmq.store.db.tables import Delivery
from svmq.store.ledger import deliveries, heartbeats
from svmq.store.ledger.jobs import get_job, run_of


def view_delivery(session: Session, delivery: Delivery) -> DeliveryView:
    return DeliveryView(
        job_id=delivery.job_id,
        schedule=delivery.schedule,
        slot=delivery.slot,
        output=delivery.output,
        state=delivery.state,
        delivered_at=delivery.ended_at if delivery.state == DeliveryState.DELIVERED else None,
        replaced_by=delivery.replaced_by,
        message=_describe(session, delivery) + _warn_if_input_changed(session, delivery),
    )


def warn_if_overtaken(session: Session, output: str, slot: float) -> str | None:
    """Return a warning if pending scores will not be written, because a later slot has written `output`."""
    if job_id := deliveries.later_job_at(session, output, slot):
        return f"A newer job, {job_id}, has written {output}, and these scores will not replace its own."
    return None


def _warn_if_input_changed(session: Session, delivery: Delivery) -> str:
    if (run := run_of(session, delivery.job_id)) is None or run.input_changed_at is None:
        return ""
    return (
        f" {run.input} has changed since this job copied it. To score it as it is now, run "
        f"`{run.again_command}`."
    )


def _describe(session: Session, delivery: Delivery) -> str:
    output = delivery.output
    match DeliveryState(delivery.state):
        case DeliveryState.DELIVERED:
            return f"The scores were written to {output}."
        case DeliveryState.UNKNOWN:
            return f"No record says whether the scores reached {output}. {delivery.error or ''}".rstrip()
        case DeliveryState.SUPERSEDED:
            return f"Nothing was published. {delivery.error}"
        case DeliveryState.ABANDONED:
            return f"Nothing was written to {output}. {delivery.error}"
        case DeliveryState.PENDING | DeliveryState.WRITING:
            return delivery.error or _describe_wait(session, delivery)


def _describe_wait(session: Session, delivery: Delivery) -> str:
    output = delivery.output
    if get_job(session, delivery.job_id).state != JobState.SUCCEEDED:
        overtaken = warn_if_overtaken(session, output, delivery.slot)
        return overtaken or f"The scores go to {output} once the job has succeeded."
    if heartbeats.is_beating(session, heartbeats.SCHEDULES):
        return f"A scheduler now writes the scores to {output}."
    return f"No scheduler is running to write the scores to {output}: start `svmq up` or `svmq scheduler`."
