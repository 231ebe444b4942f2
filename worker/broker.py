"""The Celery app, and ringing a worker's doorbell through it.

A message holds a task's id and title and nothing else. Each worker has a queue of its own, because the
ledger has already chosen the worker. There is no result backend and no Celery retry.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import structlog
from celery import Celery
from kombu import Queue

from svmq.store.ledger.dispatch import Message
from svmq.store.settings import Settings

TASK_NAME = "svmq.task"
QUEUE_PREFIX = "svmq."
SOCKET_SECONDS = 3

log = structlog.get_logger()


def create_app(settings: Settings) -> Celery:
    app = Celery("svmq", set_as_current=False, fixups=[])
    app.conf.update(
        **_transport(settings),
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        broker_connection_timeout=SOCKET_SECONDS,
        task_ignore_result=True,
        task_publish_retry=False,
        # The ledger sends no more than there are slots, so the worker need hold nothing back.
        worker_prefetch_multiplier=0,
        worker_lost_wait=1,
        worker_hijack_root_logger=False,
        worker_redirect_stdouts=False,
    )
    return app


def _transport(settings: Settings) -> dict[str, Any]:
    # All three URLs are set, as CELERY_BROKER_URL in the environment would outrank the plain one.
    url = settings.broker_url.get_secret_value() if settings.broker_url else "filesystem://localhost"
    urls = {"broker_url": url, "broker_read_url": url, "broker_write_url": url}
    if not settings.embedded:
        timeouts = {"socket_timeout": SOCKET_SECONDS, "socket_connect_timeout": SOCKET_SECONDS}
        # A publisher that waited for Redis to return would hold up heartbeats and rescues.
        return urls | {"broker_transport_options": {**timeouts, "socket_keepalive": True, "max_retries": 0}}
    messages, control = (str(settings.home_folder(f"broker/{name}")) for name in ("messages", "control"))
    folders = {"data_folder_in": messages, "data_folder_out": messages, "control_folder": control}
    return urls | {
        "broker_transport": "svmq.worker.filesystem:Transport",
        "broker_transport_options": folders,
    }


def queue_of(worker: str) -> Queue:
    # Undeclared, it needs no binding in the broker that a flush could lose or a dead worker leave behind.
    return Queue(QUEUE_PREFIX + worker, routing_key=QUEUE_PREFIX + worker, no_declare=True)


class Broker:
    """Its failures are logged and otherwise harmless: the ledger sends an unclaimed task again."""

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

    def depth(self, worker: str) -> int:
        with self._channel() as channel:
            return int(channel._size(queue_of(worker).name))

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
        log.warning("broker_unavailable", error=type(error).__name__)
