"""Random tables with columns of many types, held alike in PostgreSQL, SQLite and DuckDB."""

from typing import NamedTuple

import numpy as np

DIALECTS = ("postgresql", "sqlite", "duckdb")
RARE_NAME = "Sole Employer Ltd"
_POSTGRESQL_TYPES = (
    "CREATE DOMAIN code AS NUMERIC(8, 3); CREATE DOMAIN ratio AS REAL;"
    "CREATE TYPE tier AS ENUM ('Gold', 'silver', 'TIN', 'lead')"
)


class Column(NamedTuple):
    """Values are drawn from the `usual` ones, and in a later book also from the `new` ones.

    `types` gives its type in each of the `DIALECTS`, or one type for all of them.
    """

    types: str
    usual: list
    new: tuple = ()

    def type_in(self, dialect):
        types = self.types.split(" | ")
        return types[DIALECTS.index(dialect) % len(types)]


def random_columns(rng):
    def amounts(low, high, decimals=2, count=40):
        return [f"{each:.{decimals}f}" for each in rng.uniform(low, high, count)]

    fifths = [f"{fifth / 5:.1f}" for fifth in range(1, 12)]
    places = ["Ärztin", "ÄRZTIN", "ärZtin", "ΟΔΟΣ", "οδος", "Οδοσ", "İzmir", "Straße", "STRASSE", "мОсКва"]
    places += ["Cafe\u0301", "Café", "信用\xa0", "New  York", "new york", "  O'Brien\\  ", "100%", "N/A", ""]
    return {
        "double": Column("DOUBLE PRECISION", [*amounts(-1, 1, 12), "-999", None], ("1e9", "NaN", "-0.0")),
        # The new values lie on the edges between the usual ones.
        "real": Column("REAL", [*fifths, "999.99", "999.99", "-9.9"], ("0.3", "0.7", "1.1", "1.7", None)),
        "real domain": Column("ratio | REAL | REAL", [*amounts(0, 9), "-0.1", "-0.1"]),
        "decimal": Column("NUMERIC(12, 2)", amounts(0, 1e6), ("-5", None)),
        "money": Column("MONEY | NUMERIC | DECIMAL(12, 2)", [*amounts(-3000, 5000), None], ("1234567.89",)),
        "integer": Column("SMALLINT", [*amounts(18, 80, 0), "-999"], ("0", "999")),
        "days": Column("INTERVAL | REAL | INTERVAL", amounts(1, 300, 0), ("2",)),
        "digit": Column("INTEGER", ["0", "1"], ("7",)),
        "amount as text": Column("TEXT", [*amounts(0, 50), " 7 ", "1e1", "n/a", "None"], ("12 kg", "NULL")),
        "dollars": Column("TEXT", [f"${float(each):,.2f}" for each in amounts(0, 5000)], ("-$3.00",)),
        "percent": Column("TEXT", [f"{each}%" for each in amounts(5, 30, 1)]),
        "words": Column(
            "TEXT", [*amounts(0, 20, 1, 25), *[">20", "never", "NEVER", "Нет", None] * 2], ("nEver", "x")
        ),
        "boolean": Column("BOOLEAN", ["true", "false", "false", None]),
        "letter": Column("CHAR(1)", ["t", "f"], ("T", "x")),
        "name": Column("TEXT", [*places, None], ("äRZTIN", "οδοσ".upper(), "never seen", RARE_NAME)),
        "padded": Column("CHAR(8)", ["own", "rent   ", "other"], ("RENT", None)),
        "enum": Column(
            "tier | TEXT | ENUM('Gold', 'silver', 'TIN', 'lead')", ["Gold", "silver", "TIN"], ("lead",)
        ),
        "decimal code": Column("NUMERIC(6, 2)", ["10", "20", "1.5", "0", "-3", "100.25"], ("40",)),
        "domain code": Column("code | NUMERIC | DECIMAL(8, 3)", ["10", "0.5", "1000"], ("1",)),
        "term code": Column("INTERVAL | REAL | REAL", ["360", "1.5", "90"]),
        "array": Column("INTEGER[] | TEXT | TEXT", ["[1, 2]", "[3]", "[2, 1]"]),
        "real code": Column("REAL", ["1", "2.1", "3000000"], ("2.2",)),
        "text code": Column("TEXT", ["1.1", "1.10", "007", "A7", "-1"], ("7", "00007", "7.0", "-1.0", "1.2")),
        "postcode": Column(
            "TEXT", [f"{code:05}" for code in rng.choice(30_000, 60, replace=False)], ("99999",)
        ),
    }


def random_book(columns, rng, rows, later=False):
    """Rows of text, by column. Every column moves the risk, so a value that is misread changes a margin."""
    book, risk = {"id": [f"L{row:04}" for row in range(rows)]}, rng.logistic(size=rows)
    for name, column in columns.items():
        picks = rng.integers(len(column.usual), size=rows)
        risk += np.sin(picks * 2.0 if len(column.usual) < 20 else picks / 7)
        book[name] = [column.usual[pick] for pick in picks]
        if later:
            for row, value in zip(rng.permutation(rows), column.new * 3, strict=False):
                book[name][row] = value
    if not later:
        book["name"][0] = RARE_NAME
    return book | {"bad": [str(int(each)) for each in risk > np.quantile(risk, 0.7)]}


def prepare(connection, dialect):
    if dialect == "postgresql":
        connection.execute(_POSTGRESQL_TYPES)


def load(connection, dialect, table, columns, book):
    """The database itself turns each text into the column's type."""
    types = {name: columns[name].type_in(dialect) if name in columns else "TEXT" for name in book}
    connection.execute(f"""CREATE TABLE {table} ({", ".join(f'"{name}" {types[name]}' for name in book)})""")

    def literal(text, kind):
        if text is None:
            return "NULL"
        if (dialect, kind) == ("sqlite", "BOOLEAN"):
            return text
        if kind.endswith("[]"):
            return f"ARRAY{text}"
        return "'" + text.replace("'", "''") + (" days'" if kind == "INTERVAL" else "'")

    rows = (", ".join(map(literal, row, types.values())) for row in zip(*book.values(), strict=True))
    connection.execute(f"INSERT INTO {table} VALUES ({'), ('.join(rows)})")
