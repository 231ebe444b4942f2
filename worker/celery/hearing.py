"""Noticing that a worker no longer takes its messages, although its process and its heartbeat live.

Celery's connection to the broker can hang without raising an error. We call such a worker *deaf*. Its
heartbeat goes to the database, not the broker, so the scheduler would go on giving it tasks that never start.

A deaf worker therefore tells the ledger that it accepts no tasks. As nobody else then sends it anything, it
sends itself test messages, and has recovered once one arrives. If the broker accepts them and still none
arrives, the worker exits, so that its supervisor starts it again with a new connection.
"""

from dataclasses import dataclass

# Celery waits up to about 30 seconds between two tries to reconnect, so this leaves time for two tries.
LEAST_SECONDS_TO_GIVE_UP = 60


@dataclass
class Hearing:
    """A worker is deaf once a task has waited for it for a whole lease, and until it next takes a message."""

    lease_seconds: float
    task_timeout: float
    deaf: bool = False
    _messages_taken: int = 0
    _waiting_since: float | None = None
    _tests_sent_since: float | None = None

    def observe(self, messages_taken: int, task_waiting: bool, now: float) -> None:
        """Update `deaf`. Call this at each heartbeat.

        `messages_taken` counts all that the worker's processes have begun on since it started.
        `task_waiting` says that the ledger has sent it a task which it has not yet claimed.
        """
        if messages_taken != self._messages_taken or not (task_waiting or self.deaf):
            self.deaf, self._messages_taken = False, messages_taken
            self._waiting_since = self._tests_sent_since = None
        elif self._waiting_since is None:
            self._waiting_since = now
        elif now - self._waiting_since > self.lease_seconds:
            self.deaf = True

    def should_give_up(self, test_sent: bool, now: float) -> bool:
        """Say whether to exit. Call this after each test message, with whether the broker accepted it.

        While the broker is down a restart would not help, so a failure to send starts the wait afresh.
        The wait outlasts the longest task, because a worker whose processes are all busy takes nothing.
        """
        if not test_sent or self._tests_sent_since is None:
            self._tests_sent_since = now if test_sent else None
            return False
        patience_seconds = max(LEAST_SECONDS_TO_GIVE_UP, self.task_timeout + self.lease_seconds)
        return now - self._tests_sent_since > patience_seconds
