#!/usr/bin/env python
"""A container's health check: `health.py worker`, `health.py scheduler` or `health.py URL`."""

import socket
import sys
from urllib.request import ProxyHandler, build_opener


def problem_at(url: str) -> str | None:
    try:
        build_opener(ProxyHandler({})).open(url, timeout=5).close()
    except OSError as error:
        return f"{url} does not answer: {error}."
    return None


def problem_in_ledger(part: str) -> str | None:
    """Workers and schedulers have no port, so their heartbeats are the sign of life."""
    from sqlalchemy import select

    from svmq.core.errors import SvmqError
    from svmq.host.settings import Settings
    from svmq.store.db.database import Database, Now
    from svmq.store.db.tables import Worker
    from svmq.store.ledger import heartbeats

    try:
        with Database(Settings.load()).read() as session:
            if part == "scheduler":
                alive = heartbeats.is_beating(session, heartbeats.SCHEDULES)
            else:
                names = session.scalars(select(Worker.name).where(Worker.alive_until > Now()))
                alive = any(name.endswith(f"@{socket.gethostname()}") for name in names)
    except SvmqError as error:
        return str(error)
    return None if alive else f"The {part} has no recent heartbeat."


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["worker" | "scheduler" as part]:
            sys.exit(problem_in_ledger(part))
        case [url] if url.startswith("http"):
            sys.exit(problem_at(url))
    sys.exit(__doc__)
