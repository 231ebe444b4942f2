"""Sending an alert."""

import httpx
import structlog

from svmq.core.errors import ForbiddenError
from svmq.core.specs.schedules import ScheduleSpec
from svmq.store.access.allowed import require_allowed_webhook
from svmq.store.db.tables import Alert, Schedule
from svmq.store.schedules.alerts import give_up_sending, record_sending
from svmq.store.store import Store
from svmq.worker.schedules.alert_shapes import shape_for, shaped

TIMEOUT_SECONDS = 10

log = structlog.get_logger()


def send_alert(store: Store, alert: Alert, schedule: Schedule) -> None:
    """Post an alert to its webhook, following no redirect. The URL may be a secret, so it is not logged."""
    spec = ScheduleSpec.model_validate(schedule.spec)
    if (url := spec.webhook) is None:  # It was taken off the schedule meanwhile.
        store.database.write_through_outages(lambda session: give_up_sending(session, alert))
        return
    body = shaped({"id": alert.id, **alert.body}, spec.webhook_format or shape_for(url))
    try:
        if schedule.confined:
            require_allowed_webhook(store.settings, url)
        headers, trust = {"Idempotency-Key": alert.id}, httpx.create_ssl_context()
        trust.load_default_certs()  # A company's own authority is among the system's.
        with httpx.stream(
            "POST", url, json=body, headers=headers, timeout=TIMEOUT_SECONDS, verify=trust
        ) as answer:
            failure = None if answer.is_success else f"status {answer.status_code}"
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError, OSError, ForbiddenError) as error:
        failure = type(error).__name__
    store.database.write_through_outages(
        lambda session: record_sending(session, alert, failure is None, store.settings.retry_seconds)
    )
    if failure:
        log.warning(
            "alert_not_delivered", schedule=schedule.name, run=alert.run_id, tries=alert.tries, error=failure
        )
