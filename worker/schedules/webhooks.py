"""Sending an alert."""

import httpx
import structlog

from svmq.core.errors import ForbiddenError
from svmq.store.access.allowed import require_allowed_webhook
from svmq.store.db.tables import Alert, Schedule
from svmq.store.schedules.alerts import record_sending
from svmq.store.store import Store

TIMEOUT_SECONDS = 10

log = structlog.get_logger()


def send_alert(store: Store, alert: Alert, schedule: Schedule) -> None:
    """The URL is often a secret itself, so it is never logged. No redirect is followed."""
    url, body = schedule.spec["webhook"], {"id": alert.id, **alert.body}
    try:
        if schedule.confined:
            require_allowed_webhook(store.settings, url)
        with httpx.stream(
            "POST", url, json=body, headers={"Idempotency-Key": alert.id}, timeout=TIMEOUT_SECONDS
        ) as answer:
            failure = None if answer.is_success else f"status {answer.status_code}"
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError, ForbiddenError) as error:
        failure = type(error).__name__
    store.database.write_through_outages(
        lambda session: record_sending(session, alert, failure is None, store.settings.retry_seconds)
    )
    if failure:
        log.warning(
            "alert_not_delivered", schedule=schedule.name, run=alert.run_id, tries=alert.tries, error=failure
        )
