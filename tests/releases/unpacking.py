"""Setting an archive's installation down in a test's folder, as it was before any upgrade."""

import json
import shutil
import sqlite3
import time
from contextlib import closing
from datetime import datetime

import psycopg


def unpack(archive, folder, webhook, database_url=None):
    """Returns the installation's folder and its facts.

    Only places and times are changed: schedules name this folder and webhook instead of the writer's, the
    online traffic is recent enough to be shown, and whatever waited is due.
    """
    shutil.unpack_archive(archive, folder, filter="data")
    folder /= "postgresql" if database_url else "sqlite"
    text = (folder / "facts.json").read_text()
    then = json.loads(text)
    moves = {then["folder"]: str(folder), then["webhook"]: webhook}
    written = datetime.fromisoformat(then["answers"]["/v1/keys?limit=1000"]["items"][0]["created_at"])
    to_the_present = (
        f"UPDATE traffic SET hour = hour + {int(time.time() - written.timestamp()) // 3600 + 1};"
        "UPDATE tasks SET not_before = 0;"
        "UPDATE runs SET not_before = 0;"
        "UPDATE alerts SET send_at = 0 WHERE send_at IS NOT NULL;"
    )
    if not archive.name.startswith("0.1.0"):
        to_the_present += "UPDATE deliveries SET not_before = 0;"
    if database_url:
        with psycopg.connect(database_url) as connection:
            connection.execute(_moved((folder / "database.sql").read_text(), moves))
            connection.execute(f"RESET search_path; {to_the_present}")
    else:
        with closing(sqlite3.connect(folder / "home" / "svmq.db")) as connection:
            _move_in_sqlite(connection, moves)
            connection.executescript(to_the_present)
    return folder, json.loads(_moved(text, moves))


def _moved(text, moves):
    for old, new in moves.items():
        text = text.replace(old, new)
    return text


def _move_in_sqlite(connection, moves):
    columns = connection.execute(
        "SELECT t.name, c.name FROM sqlite_master AS t, pragma_table_info(t.name) AS c WHERE t.type = 'table'"
    ).fetchall()
    for table, column in columns:
        connection.executemany(
            f'UPDATE {table} SET "{column}" = replace("{column}", :old, :new) WHERE instr("{column}", :old)',
            [{"old": old, "new": new} for old, new in moves.items()],
        )
    connection.commit()
