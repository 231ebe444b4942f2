"""Connecting to PostgreSQL, directly or through a pooler such as PgBouncer."""

import re
from functools import partial
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event, make_url
from sqlalchemy.engine import ExceptionContext

# Force plain index scans. The task queue grows faster than its statistics are updated, so a sequential scan
# planned while it was small must not stay cached. Its indexes also fill with dead entries, which a plain
# index scan clears as it goes and a bitmap scan does not.
_PLANNING = ("enable_seqscan = off", "enable_bitmapscan = off", "jit = off")
# Under this key, a pooled connection's `info` holds the statements that must begin each transaction.
OPENING = "opening"
_READ_ONLY = "25006"
_SEVERAL_HOSTS = re.compile(
    r"(postgresql[\w+]*://(?:[^:/]*(?::[^@]*)?@)?+)([^/?@]*,[^/?@]*)([/?].*)?", re.DOTALL
)
_HOST = re.compile(r"\[?(.+?)\]?(?::(\d+))?")


def parse_url(text: str) -> URL:
    """Parse a database URL. Unlike `make_url`, this accepts several hosts, as in `one:5432,two:5432`."""
    text = text.replace("postgres://", "postgresql://", 1)
    if not (several := _SEVERAL_HOSTS.fullmatch(text)):
        return make_url(text)
    hosts = [_HOST.fullmatch(host) for host in several[2].split(",")]
    return make_url(several[1] + (several[3] or "")).update_query_dict(
        {
            "host": ",".join(host[1] for host in hosts if host),
            "port": ",".join(host[2] or "5432" for host in hosts if host),
        }
    )


def create_postgresql_engine(url: URL, lease_seconds: float, **options: Any) -> Engine:
    # A frozen process must not keep its row locks, and a dead host must not hang a query.
    patience_ms = int(max(lease_seconds / 2, 5) * 1000)
    settings = (*_PLANNING, f"idle_in_transaction_session_timeout = {patience_ms}")
    connect: dict[str, Any] = {"connect_timeout": 5, "tcp_user_timeout": patience_ms}
    if "," in ",".join(url.normalized_query.get("host", ())) and "target_session_attrs" not in url.query:
        connect["target_session_attrs"] = "read-write"  # Otherwise a standby might be chosen.
    engine = create_engine(url.set(drivername="postgresql+psycopg"), connect_args=connect, **options)
    event.listen(engine, "connect", partial(_prepare, settings), insert=True)
    event.listen(engine, "begin", _begin)
    event.listen(engine, "handle_error", _leave_if_read_only)
    return engine


def _prepare(settings: tuple[str, ...], connection: Any, record: Any) -> None:
    if connection.info.parameter_status("client_encoding") == "SQL_ASCII":
        # Such a database keeps whatever bytes it is given, and psycopg would return them undecoded.
        connection.execute("SET client_encoding = 'UTF8'")
    # Detect a pooler: the process id that it reports on connecting is not that of the real backend.
    if connection.execute("SELECT pg_backend_pid()").fetchone()[0] == connection.info.backend_pid:
        connection.execute("; ".join(f"SET {setting}" for setting in settings))
    else:
        # Each transaction may get a different backend, so use no prepared statements or session settings.
        connection.prepare_threshold = None
        record.info[OPENING] = "; ".join(f"SET LOCAL {setting}" for setting in settings)
    connection.commit()


def _begin(connection: Connection) -> None:
    if opening := connection.info.get(OPENING):
        connection.exec_driver_sql(opening)


def _leave_if_read_only(context: ExceptionContext) -> None:
    """Drop a connection that has become read-only, as after a failover only a new one finds the primary."""
    if getattr(context.original_exception, "sqlstate", None) == _READ_ONLY:
        context.is_disconnect = True
