"""Kombu's Redis transport, changed to drop malformed messages and never to requeue unacknowledged ones."""

from typing import Any

import structlog
from kombu.transport import redis

from svmq.worker.celery.junk import Vetting

log = structlog.get_logger()


class Channel(redis.Channel):  # type: ignore[misc]
    # The ledger resends unclaimed tasks itself. Kombu's own requeueing stops the worker if the connection
    # drops.
    ack_emulation = do_restore = False

    def _brpop_read(self, **options: Any) -> Any:
        try:
            return super()._brpop_read(**options)
        except (TypeError, ValueError, RecursionError):  # The message was not valid JSON.
            log.warning("junk_dropped")
            return True


class Transport(Vetting, redis.Transport):  # type: ignore[misc]
    Channel = Channel
