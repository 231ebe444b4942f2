"""Checking at start-up whether a Redis server is set up so that it could never serve as the broker."""

from contextlib import closing
from typing import Any

from redis import exceptions

_CLUSTER = (exceptions.ClusterDownError, exceptions.ClusterCrossSlotError, exceptions.AskError)


def try_keys(channel: Any, queue: str) -> None:
    """Try a command with several keys, which a worker needs and a Redis Cluster refuses."""
    channel.client.llen(queue)
    try:
        channel.client.exists(queue, f"{queue}.other")
    except exceptions.NoPermissionError:
        return  # This user is limited to the commands that Celery needs.


def try_channels(channel: Any, timeout_seconds: float) -> None:
    """Try to subscribe to a channel, as a worker does to hear from Flower."""
    with closing(channel.client.pubsub()) as listener:
        listener.psubscribe(f"{channel.keyprefix_fanout}celery.pidbox")
        listener.get_message(timeout=timeout_seconds)


def what_is_needed(error: BaseException) -> str | None:
    """Say what the operator must change, or return None for an error that may pass, such as an outage."""
    if isinstance(error, _CLUSTER) or (
        isinstance(error, exceptions.ResponseError) and "cluster mode" in str(error)
    ):
        return "SVMQ_BROKER_URL names a Redis Cluster, which Celery cannot use: name a single Redis server."
    if isinstance(error, exceptions.NoPermissionError):
        return (
            f"Redis refused the user in SVMQ_BROKER_URL ({str(error).rstrip('.')}): "
            "allow it with `ACL SETUSER name allkeys allchannels +@all -@dangerous`."
        )
    if isinstance(error, exceptions.AuthenticationError):
        return "Redis refused the login: check the user and password in SVMQ_BROKER_URL."
    return None
