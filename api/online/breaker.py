"""A circuit breaker for one model version. Callers' mistakes and storage outages do not count against it."""

import math
from collections import deque

LEAST_SUCCESS_RATE = 0.95
WINDOW = 100
PROBES_PER_PATIENCE = 10
SUCCESSES_TO_CLOSE = 5


class Breaker:
    """A breaker opens once the success rate has stayed too low for `patience_seconds`.

    While it is open, it lets a request through now and then as a probe, and enough good probes in a row close
    it.
    """

    def __init__(self, patience_seconds: float) -> None:
        self.is_open = False
        self._patience = patience_seconds
        self._recent: deque[bool] = deque(maxlen=WINDOW)
        self._last_outcome_at = self._next_probe_at = -math.inf
        self._low_since: float | None = None
        self._good_probes = 0

    def allows(self, now: float) -> bool:
        if not self.is_open:
            return True
        if now < self._next_probe_at:
            return False
        self._next_probe_at = now + self._patience / PROBES_PER_PATIENCE
        return True

    def record(self, succeeded: bool, now: float) -> None:
        if self.is_open:
            self._record_probe(succeeded, now)
            return
        if now - self._last_outcome_at > self._patience:  # Results from before an idle spell are stale.
            self._forget()
        self._last_outcome_at = now
        self._recent.append(succeeded)
        if sum(self._recent) >= LEAST_SUCCESS_RATE * len(self._recent):
            self._low_since = None
        elif self._low_since is None:
            self._low_since = now
        elif not succeeded and now - self._low_since >= self._patience:
            self.is_open, self._good_probes = True, 0
            self._next_probe_at = now + self._patience / PROBES_PER_PATIENCE

    def _record_probe(self, succeeded: bool, now: float) -> None:
        self._good_probes = self._good_probes + 1 if succeeded else 0
        if succeeded:
            self._next_probe_at = now
        if self._good_probes >= SUCCESSES_TO_CLOSE:
            self.is_open = False
            self._forget()

    def _forget(self) -> None:
        self._recent.clear()
        self._low_since = None
