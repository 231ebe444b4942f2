"""`sql://dw/risk.book`, a table or a view, or `sql://dw` with a query.

SQLAlchemy and Arrow are imported only once it is used, since every command looks at the kinds of place.
"""

import hashlib
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Self

from svmq.core.errors import UsageError
from svmq.core.records import Json
from svmq.core.specs.reading import ScoreColumns
from svmq.host.settings import connection_url
from svmq.store.exchange.place import Destination, Origin, OutgoingScores, OutputKind, Snapshot
from svmq.store.exchange.received import receiving_in
from svmq.store.exchange.sql.names import Selection, SqlName


@dataclass(frozen=True)
class SqlPlace(Origin, Destination):
    query: str | None = None
    day: date | None = None

    prefix = "sql://"
    needs_keys = True
    accumulates = True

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

    def is_known_whole(self) -> bool:
        """It is read from one snapshot."""
        return True

    def fingerprint(self) -> str | None:
        """Its rows cannot be watched cheaply, so this says only that there are some."""
        from svmq.store.exchange.sql.reading import has_rows

        return "rows" if has_rows(self._selection()) else None

    def changed_at(self) -> float | None:
        return 0.0 if self.fingerprint() else None

    def sha256(self) -> str:
        digest = hashlib.sha256()
        for _ in self._stream(digest.update):
            pass
        return digest.hexdigest()

    def pieces(self) -> Generator[bytes, None, None]:
        return self._stream(None)

    @contextmanager
    def snapshot(self, scratch: Path) -> Iterator[Snapshot]:
        digest = hashlib.sha256()
        with receiving_in(scratch, self.name) as received, closing(self._stream(digest.update)) as pieces:
            for piece in pieces:
                received.write(piece)
            yield replace(received.whole(), checksum=digest.hexdigest())

    def check_takes_scores(self) -> None:
        if self._named.table is None:
            raise UsageError(f"{self} names no table: write it as sql://dw/risk.scores.")
        connection_url(self._named.connection)

    def check_fits(self, columns: ScoreColumns) -> None:
        from svmq.store.exchange.sql.writing import check_fits

        check_fits(self._named, columns)

    def holds_something_else(self, kind: OutputKind) -> bool:
        if kind.manifest is None:
            raise UsageError(f"A {kind.name} cannot be written to a database.")
        return False  # Rows are only ever added.

    def manifest(self) -> Json | None:
        return None

    def deliver(
        self, scores: OutgoingScores, manifest: Json, last_check: Callable[[], None] = lambda: None
    ) -> None:
        from svmq.store.exchange.sql.writing import add_scores

        add_scores(self._named, scores, manifest, last_check)

    @property
    def _named(self) -> SqlName:
        return SqlName.parse(self.address.removeprefix(self.prefix))

    def _selection(self) -> Selection:
        return Selection.of(self._named, self.query, self.day)

    def _stream(self, take_content_hash: Callable[[bytes], None] | None) -> Generator[bytes, None, None]:
        from svmq.store.exchange.sql.reading import as_parquet

        return as_parquet(self._selection(), take_content_hash)
