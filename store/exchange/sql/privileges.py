"""Checking the user's PostgreSQL privileges on a table before any work starts. SQLite has no privileges."""

from collections.abc import Collection
from dataclasses import dataclass

import sqlalchemy as sa

from svmq.core.errors import UsageError
from svmq.store.exchange.sql.names import SqlName
from svmq.store.exchange.sql.postgresql import table_id

_POLICY_LETTERS = {"SELECT": "r", "INSERT": "a", "DELETE": "d"}
_ASK = sa.text("""
    SELECT
        (SELECT bool_and(has_column_privilege(c.oid, k, 'SELECT')) FROM unnest(CAST(:read AS text[])) k),
        (SELECT bool_and(has_column_privilege(c.oid, k, 'INSERT')) FROM unnest(CAST(:filled AS text[])) k),
        has_table_privilege(c.oid, 'DELETE'),
        row_security_active(c.oid),
        ARRAY(
            SELECT CAST(polcmd AS text) FROM pg_policy, unnest(polroles) role
            WHERE polrelid = c.oid AND polpermissive
                AND CASE WHEN role = 0 THEN true ELSE pg_has_role(role, 'USAGE') END
        ),
        ARRAY(
            SELECT CAST(CAST(s.oid AS regclass) AS text) FROM pg_attrdef d
            JOIN pg_depend ON classid = CAST('pg_attrdef' AS regclass) AND objid = d.oid
            JOIN pg_class s ON s.oid = refobjid
            WHERE d.adrelid = c.oid
                AND CASE WHEN s.relkind = 'S' THEN NOT has_sequence_privilege(s.oid, 'USAGE, UPDATE') END
        ),
        c.relreplident <> 'f' AND pg_get_replica_identity_index(c.oid) IS NULL AND EXISTS (
            SELECT FROM pg_publication_tables JOIN pg_publication USING (pubname)
            WHERE pubdelete AND schemaname = n.nspname AND tablename = c.relname
        ),
        pg_has_role(c.relowner, 'USAGE')
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.oid = :table
""")
_MAY_CREATE = sa.text("SELECT has_schema_privilege(coalesce(:schema, current_schema()), 'CREATE')")


@dataclass(frozen=True)
class Privileges:
    """What this user may do with one table. The defaults allow everything.

    `lacks_replica_identity` means that the table is published for logical replication but has no replica
    identity, so PostgreSQL refuses to delete from it.
    """

    name: SqlName
    may_select: bool = True
    may_insert: bool = True
    may_delete: bool = True
    has_row_security: bool = False
    policies: Collection[str] = ()
    forbidden_sequences: Collection[str] = ()
    lacks_replica_identity: bool = False
    is_owner: bool = True

    def require(self, *commands: str) -> None:
        granted = {"SELECT": self.may_select, "INSERT": self.may_insert, "DELETE": self.may_delete}
        lacks = [f"the {command} privilege" for command in commands if not granted[command]]
        if self.has_row_security and "*" not in self.policies:
            unmet = (command for command in commands if _POLICY_LETTERS[command] not in self.policies)
            lacks += [f"a row-level security policy for {command}" for command in unmet]
        if "INSERT" in commands:
            lacks += [f"USAGE on the sequence {sequence}" for sequence in self.forbidden_sequences]
        if lacks:
            raise UsageError(
                f"{self.name} cannot be written, as this user lacks {', and '.join(lacks)}. Ask its owner "
                "to grant that: svmq reads a table to add each run once, and deletes what a rerun replaces."
            )
        if "DELETE" in commands and self.lacks_replica_identity and not self.is_owner:
            raise UsageError(
                f"{self.name} is replicated and has no key, so a rerun cannot replace its rows: ask its "
                'owner to add PRIMARY KEY (job, "row"), or to set REPLICA IDENTITY FULL.'
            )


def privileges_on(
    connection: sa.Connection, name: SqlName, read: Collection[str], filled: Collection[str]
) -> Privileges:
    """Ask about a table that exists, and about the columns that svmq reads and fills in it."""
    if connection.dialect.name != "postgresql":
        return Privileges(name)
    table = table_id(connection, name.schema, str(name.table))
    answers = connection.execute(_ASK, {"table": table, "read": list(read), "filled": list(filled)})
    return Privileges(name, *answers.one())


def may_create_tables(connection: sa.Connection, schema: str | None) -> bool:
    return connection.dialect.name != "postgresql" or bool(connection.scalar(_MAY_CREATE, {"schema": schema}))
