"""`svmq_manifests`, which has a row for each job whose scores were added to a table of its schema.

The table is append-only. So it needs no DELETE privilege, and can be replicated even if it has no primary
key, as is the case where release 0.2.0 created it.
"""

import json
from collections.abc import Sequence

import sqlalchemy as sa

from svmq.core.records import Json
from svmq.store.exchange.sql.names import SqlName
from svmq.store.exchange.sql.privileges import may_create_tables, privileges_on
from svmq.store.exchange.sql.score_tables import table_named

MANIFESTS = "svmq_manifests"
_COLUMNS = ("job", "scores_table", "as_of", "manifest")


class ManifestTable:
    """The manifests in the schema of `scores`. If the table is absent and cannot be made, none are kept."""

    def __init__(self, connection: sa.Connection, scores: SqlName) -> None:
        self._connection, self._scores, self._name = connection, scores, scores._replace(table=MANIFESTS)
        columns = (sa.Column(column, sa.Text, quote=True) for column in _COLUMNS)
        self._table = table_named(self._name, *columns, sa.PrimaryKeyConstraint("job", "scores_table"))

    def require_writable(self) -> None:
        if self._exists():
            privileges_on(self._connection, self._name, _COLUMNS, _COLUMNS).require("SELECT", "INSERT")

    def jobs_that_replaced(self, job: str) -> list[str]:
        if not self._exists():
            return []
        naming = self._of_these_scores().where(self._table.c.manifest.contains(job, autoescape=True))
        rows = self._connection.execute(naming)
        return [row.job for row in rows if job in json.loads(row.manifest).get("replaces", ())]

    def add(self, manifest: Json, replaces: Sequence[str]) -> None:
        if not self._exists():
            if not may_create_tables(self._connection, self._name.schema):
                return
            self._table.create(self._connection)
        if not self._connection.execute(self._of_these_scores().filter_by(job=manifest["job"])).first():
            text = json.dumps(manifest | {"replaces": list(replaces)})
            row = (manifest["job"], self._scores.table, manifest["as_of"], text)
            self._connection.execute(self._table.insert().values(row))

    def _exists(self) -> bool:
        return sa.inspect(self._connection).has_table(MANIFESTS, self._name.schema)

    def _of_these_scores(self) -> sa.Select[str, str]:
        return sa.select(self._table.c.job, self._table.c.manifest).filter_by(scores_table=self._scores.table)
