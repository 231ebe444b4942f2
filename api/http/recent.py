"""A short-lived cache of database queries, so that a prediction seldom waits for one."""

import asyncio
import math
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from starlette.concurrency import run_in_threadpool

from svmq.store.db.database import Database, DatabaseOutageError, Session

T = TypeVar("T")

FRESH_SECONDS = 0.25
# Serve stale entries for this long in an outage. No key can be revoked or version promoted meanwhile.
OUTAGE_SECONDS = 300
OUTAGE_RETRY_SECONDS = 5
# A hung database takes a long time to raise an error, so wait only this long before serving a stale entry.
PATIENCE_SECONDS = 0.5
MOST_ENTRIES = 10_000


@dataclass(frozen=True)
class _Entry:
    value: Any
    read_at: float
    fresh_until: float


def _ignore_failure(reading: asyncio.Task[Any]) -> None:
    """Retrieve a read's exception, which asyncio would otherwise log as a bug if nobody awaits it."""
    if not reading.cancelled():
        reading.exception()


class Recent:
    """A short-lived cache of queries, which goes on giving its last answers while the database is down."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._entries: dict[Hashable, _Entry] = {}
        self._reading: dict[Hashable, asyncio.Task[Any]] = {}
        # All requests share this deadline for a hung database. Once it passes, none waits until it is reset.
        self._patience_ends = math.inf
        self._failed_at = -math.inf

    async def get(self, query: Callable[[Session, str], T], argument: str) -> T:
        key = (query, argument)
        value: T
        if (entry := self._entries.get(key)) and time.monotonic() < entry.fresh_until:
            value = entry.value
            return value
        if not self._reading and time.monotonic() - self._failed_at > 2 * OUTAGE_RETRY_SECONDS:
            self._patience_ends = math.inf  # The outage may be long over, and a key revoked since.
        if key not in self._reading:
            self._reading[key] = asyncio.create_task(
                self._read(query, argument, self._entries, self._reading)
            )
            self._reading[key].add_done_callback(_ignore_failure)
        reading = self._reading[key]
        if entry and time.monotonic() - entry.read_at < OUTAGE_SECONDS:
            self._patience_ends = min(self._patience_ends, time.monotonic() + PATIENCE_SECONDS)
            await asyncio.wait([reading], timeout=max(0, self._patience_ends - time.monotonic()))
            if not reading.done():
                value = entry.value
                return value
        value = await asyncio.shield(reading)
        return value

    def forget(self) -> None:
        """Mark every entry as stale, so it is served only in an outage, and ignore queries in flight."""
        self._entries = {key: replace(entry, fresh_until=0) for key, entry in self._entries.items()}
        self._reading, self._patience_ends = {}, math.inf

    async def _read(
        self,
        query: Callable[[Session, str], T],
        argument: str,
        entries: dict[Hashable, _Entry],
        reading: dict[Hashable, Any],
    ) -> Any:
        def ask() -> T:
            with self._database.read() as session:
                return query(session, argument)

        key, started = (query, argument), time.monotonic()
        old = entries.get(key)
        try:
            entry = _Entry(await run_in_threadpool(ask), started, time.monotonic() + FRESH_SECONDS)
            self._patience_ends = math.inf
        except DatabaseOutageError:
            self._failed_at = time.monotonic()
            if old is None or started - old.read_at > OUTAGE_SECONDS:
                raise
            entry = _Entry(old.value, old.read_at, time.monotonic() + OUTAGE_RETRY_SECONDS)
        except Exception:  # An error such as "there is no such alias" means that the database answered.
            self._patience_ends = math.inf
            entries.pop(key, None)
            raise
        finally:
            del reading[key]
        entries.pop(key, None)
        if entry.value is not None and len(entries) < MOST_ENTRIES:
            entries[key] = entry
        return entry.value
