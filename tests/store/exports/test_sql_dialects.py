"""The lookup of a category among thousands, on each database."""

import sqlite3
from contextlib import closing

import duckdb
import psycopg
import pytest

from svmq.store.exports.sql_dialects import DATABASES


@pytest.mark.parametrize("dialect", DATABASES)
def test_each_of_thousands_of_levels_is_found_and_no_piece_of_one_is(request, dialect):
    levels = ["", "o'brien\\", '"', *(f"{start}{at}" for at in range(2000) for start in ("", "é ", "𠮷"))]
    codes, others = {level: at for at, level in enumerate(levels)}, ["é", " 1", "00", "o'", "𠮸", "2000"]
    connect = {
        "postgresql": lambda: psycopg.connect(request.getfixturevalue("postgres").new_database()),
        "sqlite": lambda: sqlite3.connect(":memory:"),
        "duckdb": duckdb.connect,
    }
    database = DATABASES[dialect]
    rows = ", ".join(f"({database.quoted(text)})" for text in (*levels, *others))

    with closing(connect[dialect]()) as connection:
        connection.execute("CREATE TABLE book (x TEXT)")
        connection.execute(f"INSERT INTO book VALUES {rows}")
        found = dict(connection.execute(f"SELECT x, {database.code_of('x', codes)} FROM book").fetchall())

    assert found == codes | dict.fromkeys(others)
