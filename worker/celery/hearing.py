"""Noticing that a worker no longer takes its messages, although its process and its heartbeat live."""

from dataclasses import dataclass

# Celery waits up to about half of this between two tries to reconnect.
LEAST_SECONDS_TO_GIVE_UP = 60


@dataclass
class Hearing:
    """A worker is deaf once it has been owed a message for a lease, and until it takes one."""

    lease_seconds: float
    task_timeout: float
    deaf: bool = False
    _taken: int = 0
    _owed_since: float | None = None
    _rung_since: float | None = None

    def listen(self, taken: int, owed: bool, now: float) -> None:
        """`taken` counts the messages that its children have ever begun on."""
        if taken != self._taken or not (owed or self.deaf):
            self.deaf, self._taken, self._owed_since, self._rung_since = False, taken, None, None
        elif self._owed_since is None:
            self._owed_since = now
        elif now - self._owed_since > self.lease_seconds:
            self.deaf = True

    def is_hopeless(self, rung: bool, now: float) -> bool:
        """Whether the broker has taken its test messages for longer than any task can keep a child busy."""
        if not rung or self._rung_since is None:
            self._rung_since = now if rung else None
            return False
        return now - self._rung_since > max(LEAST_SECONDS_TO_GIVE_UP, self.task_timeout + self.lease_seconds)
