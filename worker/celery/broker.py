"""The Celery app, and telling a worker through it that a task is waiting.

A message holds a task's id and title and nothing else. Each worker has a queue of its own, because the
ledger has already chosen the worker. There is no result backend and no Celery retry.
"""

import re
import ssl
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

import structlog
from celery import Celery
from kombu import Queue

from svmq.core.errors import UsageError
from svmq.host.settings import Settings
from svmq.store.ledger.dispatch import Message

TASK_NAME = "svmq.task"
QUEUE_PREFIX = "svmq."
SOCKET_SECONDS = 3
VERIFIED = {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_check_hostname": True}

log = structlog.get_logger()


class TaskFailedError(Exception):
    """Marks a task as failed in Celery and Flower. It holds only the summary, never the private detail."""


def create_app(settings: Settings) -> Celery:
    app = Celery("svmq", set_as_current=False, fixups=[])
    app.conf.update(
        **_transport(settings),
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        broker_connection_timeout=SOCKET_SECONDS,
        task_ignore_result=True,
        task_publish_retry=False,
        # No prefetch limit is needed: the ledger sends a worker no more tasks than it has free processes.
        worker_prefetch_multiplier=0,
        worker_lost_wait=1,
        worker_hijack_root_logger=False,
        worker_redirect_stdouts=False,
    )
    return app


def _transport(settings: Settings) -> dict[str, Any]:
    # Set all three URLs, because CELERY_BROKER_URL in the environment would override `broker_url` alone.
    url = settings.broker_url.get_secret_value() if settings.broker_url else "filesystem://localhost"
    tls = _tls_options(url)
    if tls:  # Strip the URL's ssl_* parameters, which kombu would use in place of our TLS options.
        url = re.sub(r"(?<=[?&])ssl_[^&]*&?", "", url).rstrip("?&")
    urls = {"broker_url": url, "broker_read_url": url, "broker_write_url": url, "broker_use_ssl": tls}
    if not settings.embedded:
        timeouts = {"socket_timeout": SOCKET_SECONDS, "socket_connect_timeout": SOCKET_SECONDS}
        # A publisher that waited for Redis to return would hold up heartbeats and rescues.
        return urls | {"broker_transport_options": {**timeouts, "socket_keepalive": True, "max_retries": 0}}
    messages, control = (str(settings.home_folder(f"broker/{name}")) for name in ("messages", "control"))
    folders = {"data_folder_in": messages, "data_folder_out": messages, "control_folder": control}
    return urls | {
        "broker_transport": "svmq.worker.celery.filesystem:Transport",
        "broker_transport_options": folders,
    }


def _tls_options(url: str) -> dict[str, Any] | None:
    """Return TLS options that verify Redis's certificate, as kombu by itself would trust any.

    Flower's own connection takes these options too.
    """
    given = {name: value for name, value in parse_qsl(url.partition("?")[2]) if name.startswith("ssl_")}
    if not given and not url.startswith("rediss://"):
        return None
    for name, value in given.items():
        if name in VERIFIED and value.lower() not in ("required", "cert_required", "true"):
            raise UsageError(
                f"SVMQ_BROKER_URL cannot turn off the check of Redis's certificate: remove {name}, "
                "and name a private authority with ?ssl_ca_certs=/path/to/ca.pem."
            )
        if name in ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile") and not Path(value).is_file():
            raise UsageError(f"{name} in SVMQ_BROKER_URL names {value}, which is no file.")
    return {**given, **VERIFIED}


def queue_of(worker: str) -> Queue:
    # An undeclared queue needs no binding, which a flush could lose or a dead worker leave behind.
    return Queue(QUEUE_PREFIX + worker, routing_key=QUEUE_PREFIX + worker, no_declare=True)


class _Obstacle(NamedTuple):
    event: str
    advice: str


class Broker:
    """Sends messages to workers. A failure is only logged, as the ledger sends an unclaimed task again."""

    def __init__(self, app: Celery) -> None:
        self._app = app

    def publish(self, messages: Iterable[Message]) -> bool:
        with _tolerating_outage():
            for message in messages:
                queue = queue_of(message.worker)
                self._app.send_task(
                    TASK_NAME, [message.task_id], queue=queue, shadow=message.title, ignore_result=True
                )
            return True
        return False

    def answers(self) -> bool:
        with _tolerating_outage():
            self.depth("probe")
            return True
        return False

    def require_usable(self) -> None:
        """Raise UsageError if the broker is set up so that it can never work. An outage is no error."""
        if obstacle := self._obstacle(needs_channels=True):
            raise UsageError(obstacle.advice)

    def warn_if_unusable(self) -> None:
        if obstacle := self._obstacle(needs_channels=False):
            log.error(obstacle.event, error=obstacle.advice)

    def _obstacle(self, needs_channels: bool) -> _Obstacle | None:
        if not self._app.conf.broker_url.startswith("redis"):
            return None
        from svmq.worker.celery import redis_checks  # Imported late: embedded mode needs no Redis client.

        try:
            with self._channel() as channel:
                redis_checks.try_keys(channel, queue_of("probe").name)
                if needs_channels:
                    redis_checks.try_channels(channel, SOCKET_SECONDS)
        except Exception as error:
            if distrust := _failed_verification(error):
                return _Obstacle("broker_untrusted", distrust)
            for need in filter(None, map(redis_checks.what_is_needed, _with_causes(error))):
                return _Obstacle("broker_unusable", need)
        return None

    def depth(self, worker: str) -> int:
        with self._channel() as channel:
            return int(channel.queue_declare(queue_of(worker).name).message_count)

    def drop_queue(self, worker: str) -> None:
        with _tolerating_outage(), self._channel() as channel:
            channel.queue_purge(queue_of(worker).name)

    @contextmanager
    def _channel(self) -> Iterator[Any]:
        with self._app.connection_for_write() as connection:
            connection.ensure_connection(max_retries=0)
            yield connection.default_channel


@contextmanager
def _tolerating_outage() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Kombu passes on each transport's own errors, and they share no base.
        if distrust := _failed_verification(error):
            log.error("broker_untrusted", error=distrust)
        else:
            log.warning("broker_unavailable", error=type(error).__name__)


def _failed_verification(error: BaseException) -> str | None:
    for cause in _with_causes(error):
        if isinstance(cause, ssl.SSLCertVerificationError):
            return (
                "Redis's certificate cannot be trusted, so no password was sent: "
                f"{cause.verify_message.rstrip('.')}. Check the host in SVMQ_BROKER_URL, "
                "or name a private authority there with ?ssl_ca_certs=/path/to/ca.pem."
            )
    return None


def _with_causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__
