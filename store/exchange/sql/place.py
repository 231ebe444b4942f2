"""A place in a database: a table or view such as `sql://dw/risk.book`, or `sql://dw` with a query.

SQLAlchemy and Arrow are imported lazily, because every command imports this module.
"""

import hashlib
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, replace
from datetime import date, tzinfo
from typing import Self

from svmq.core.errors import UsageError
from svmq.core.records import Json
from svmq.core.specs.reading import ScoreColumns
from svmq.host.settings import connection_url
from svmq.store.exchange.place import Destination, Mark, Origin, OutgoingScores, OutputKind
from svmq.store.exchange.sql.names import Selection, SqlName

# A scheduler waits only briefly for a lock: it can poll again, and must not block behind a long bulk load.
BRIEF_LOCK_SECONDS = 2


@dataclass(frozen=True)
class SqlPlace(Origin, Destination):
    query: str | None = None
    day: date | None = None
    replaces: tuple[str, ...] = ()

    prefix = "sql://"
    needs_keys = True
    accumulates = True
    copies_atomically = True

    @property
    def name(self) -> str:
        return str(self._named)

    def identity(self) -> str:
        named = self._named
        return repr((named.connection, named.schema, named.table))

    def is_the_operators_own(self) -> bool:
        return bool(connection_url(self._named.connection))

    def _is_under(self, root: Self) -> bool:
        return self.is_same(root)

    def asking(self, query: str | None, day: date | None) -> Self:
        place = replace(self, query=query, day=day)
        connection_url(place._selection().name.connection)
        return place

    def fingerprint(self) -> str | None:
        """A database has no cheap sign of change, so this reads the rows."""
        from svmq.store.exchange.sql.looking import fingerprint

        return fingerprint(self._selection(), BRIEF_LOCK_SECONDS)

    def changed_at(self) -> float | None:
        return None

    def as_marker(self, zone: tzinfo) -> Mark | None:
        from svmq.store.exchange.sql.looking import read_marker

        return read_marker(self._selection(), zone, BRIEF_LOCK_SECONDS)

    def sha256(self) -> str:
        blocks, content_hash = self.scheduled_read()
        for _ in blocks:
            pass
        return content_hash()

    def pieces(self) -> Generator[bytes, None, None]:
        return self._stream(None, None)

    def scheduled_read(self) -> tuple[Generator[bytes, None, None], Callable[[], str]]:
        digest = hashlib.sha256()
        return self._stream(digest.update, BRIEF_LOCK_SECONDS), digest.hexdigest

    def check_takes_scores(self) -> None:
        if self._named.table is None:
            raise UsageError(f"{self} names no table: write it as sql://dw/risk.scores.")
        connection_url(self._named.connection)

    def replacing(self, jobs: Sequence[str]) -> Self:
        return replace(self, replaces=tuple(jobs))

    def check_fits(self, columns: ScoreColumns, patient: bool = True) -> None:
        from svmq.store.exchange.sql.writing import check_fits

        check_fits(self._named, columns, self.replaces, None if patient else BRIEF_LOCK_SECONDS)

    def holds_something_else(self, kind: OutputKind) -> bool:
        if kind.manifest is None:
            raise UsageError(f"A {kind.name} cannot be written to a database.")
        return False  # Only rows that svmq added are ever deleted.

    def manifest(self) -> Json | None:
        return None

    def deliver(
        self, scores: OutgoingScores, manifest: Json, last_check: Callable[[], None] = lambda: None
    ) -> None:
        from svmq.store.exchange.sql.writing import put_scores

        put_scores(self._named, scores, manifest, self.replaces, last_check)

    @property
    def _named(self) -> SqlName:
        return SqlName.parse(self.address.removeprefix(self.prefix))

    def _selection(self) -> Selection:
        return Selection.of(self._named, self.query, self.day)

    def _stream(
        self, take_content_hash: Callable[[bytes], None] | None, lock_seconds: int | None
    ) -> Generator[bytes, None, None]:
        from svmq.store.exchange.sql.reading import as_parts

        return as_parts(self._selection(), take_content_hash, lock_seconds)
