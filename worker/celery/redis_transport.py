"""Kombu's Redis transport, with junk dropped and no message ever put back."""

from typing import Any

import structlog
from kombu.transport import redis

from svmq.worker.celery.junk import Vetting

log = structlog.get_logger()


class Channel(redis.Channel):  # type: ignore[misc]
    # The ledger sends an unclaimed task again. Kombu's own attempt, on a lost connection, stops the worker.
    ack_emulation = do_restore = False

    def _brpop_read(self, **options: Any) -> Any:
        try:
            return super()._brpop_read(**options)
        except (TypeError, ValueError, RecursionError):  # It was not even JSON.
            log.warning("junk_dropped")
            return True


class Transport(Vetting, redis.Transport):  # type: ignore[misc]
    Channel = Channel
