"""Things that are not svmq's messages, and a way to put them in a worker's queue."""

import base64
import json
import time
import uuid

import redis

from svmq.worker.celery.broker import TASK_NAME, queue_of


def envelope(body=([2**40], {}, {}), properties=(), content_type="application/json", **headers):
    text = body if isinstance(body, bytes) else json.dumps(body).encode()
    delivery = {"delivery_tag": uuid.uuid4().hex, "delivery_info": {"exchange": "", "routing_key": "junk"}}
    message = {
        "body": base64.b64encode(text).decode(),
        "content-encoding": "utf-8",
        "content-type": content_type,
        "headers": {"task": TASK_NAME, "id": uuid.uuid4().hex, **headers},
        "properties": {"body_encoding": "base64", **delivery, **dict(properties)},
    }
    return json.dumps(message).encode()


def every_junk():
    return [
        b"",
        b"\xff\xfe not text",
        b"not JSON",
        b"42",
        b"{}",
        b'{"body": "", "properties": {}}',
        envelope()[:-40],
        envelope(),
        envelope(b"not JSON"),
        envelope(7),
        envelope([[], {}, {}]),
        envelope([["seven"], {}, {}]),
        envelope([[-1], {"more": 1}, None]),
        envelope([None, None, None]),
        envelope(content_type="application/x-python-serialize"),
        envelope(properties={"body_encoding": "runes"}),
        envelope(properties={"delivery_info": None}),
        envelope(task="another.application"),
        envelope(task=["a", "list"]),
        envelope(id=None),
        envelope(eta="teatime"),
        envelope(expires=3),
        envelope(timelimit="long"),
        envelope(compression="runes"),
    ]


def push(settings, worker, data):
    queue = queue_of(worker).name
    if settings.embedded:
        draft = settings.home_folder("broker/messages") / f"{time.time_ns()}_{uuid.uuid4().hex}"
        draft.write_bytes(data)
        draft.rename(f"{draft}.{queue}.msg")
    else:
        with redis.Redis.from_url(settings.broker_url.get_secret_value()) as client:
            client.lpush(queue, data)
