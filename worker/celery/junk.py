"""Dropping malformed messages before Celery sees them, since one would stop its consumer permanently."""

import base64
import json
import uuid
from typing import Annotated, Any

import structlog
from kombu import transport
from pydantic import Field, StrictInt, TypeAdapter

from svmq.worker.celery.broker import QUEUE_PREFIX, TASK_NAME

_TASK_ID: TypeAdapter[int] = TypeAdapter(Annotated[StrictInt, Field(gt=0, lt=2**63)])
_MESSAGE_ID: TypeAdapter[str] = TypeAdapter(Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")])

log = structlog.get_logger()


def vetted(message: Any, queue: str) -> dict[str, Any] | None:
    """Rebuild a message from its ids and title, so that nothing else is trusted. Return None for junk."""
    try:
        headers = message["headers"]
        message_id = _MESSAGE_ID.validate_python(headers["id"])
        (task_id,) = json.loads(base64.b64decode(message["body"]))[0]
        body = json.dumps([[_TASK_ID.validate_python(task_id)], {}, {}])
        if headers["task"] != TASK_NAME:
            return None
    except (LookupError, TypeError, ValueError, RecursionError):
        return None
    shown = {
        "shadow": str(headers.get("shadow") or TASK_NAME),
        "argsrepr": f"[{task_id}]",
        "kwargsrepr": "{}",
    }
    return {
        "body": body,
        "content-type": "application/json",
        "content-encoding": "utf-8",
        "headers": {"task": TASK_NAME, "id": message_id, "ignore_result": True, **shown},
        "properties": {
            "delivery_tag": uuid.uuid4().hex,
            "delivery_info": {"exchange": "", "routing_key": queue},
        },
    }


class Vetting:
    """A mixin that vets a kombu transport's task messages. Events and remote control pass as they are."""

    def _deliver(self, message: Any, queue: str) -> None:
        if queue.startswith(QUEUE_PREFIX) and (message := vetted(message, queue)) is None:
            log.warning("junk_dropped")
        else:
            super()._deliver(message, queue)  # type: ignore[misc]


def vet_redis_messages() -> None:
    """Make kombu use our vetting transport for Redis URLs. Call this before the first connection."""
    transport.TRANSPORT_ALIASES.update(
        dict.fromkeys(("redis", "rediss"), "svmq.worker.celery.redis_transport:Transport")
    )
