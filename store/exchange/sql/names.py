"""Parsing `sql://` addresses and the queries that go with them."""

import re
from datetime import date
from typing import NamedTuple, Self
from urllib.parse import unquote

from svmq.core.errors import UsageError

_ADDRESS = re.compile(
    r"(?P<connection>[A-Za-z]\w*)(?:/(?:(?:(?P<schema>[^./]+)\.)?(?P<table>[^./]+))?)?", re.ASCII
)
# A colon matters only outside strings, quoted names, comments and casts.
_TOKEN = re.compile(r"""'[^']*'|"[^"]*"|--[^\n]*|/\*.*?\*/|::+|(?P<date>:date\b)|:""", re.DOTALL)
_COMMENT = r"--[^\n]*+|/\*(?>.*?\*/)"
_SELECT = re.compile(rf"(?:[\s(]|{_COMMENT})*+(?:SELECT|WITH|VALUES|TABLE|FROM)\b", re.DOTALL | re.IGNORECASE)
_CLOSING_SEMICOLON = re.compile(rf";(?:[\s;]|{_COMMENT})*+$", re.DOTALL)


class SqlName(NamedTuple):
    connection: str
    schema: str | None
    table: str | None

    @classmethod
    def parse(cls, text: str) -> Self:
        """Parse an address such as `dw/risk.book`. A dot or a slash within a name is written %2E or %2F."""
        if not (found := _ADDRESS.fullmatch(text)) or "\0" in unquote(text):
            # The address is not quoted, in case someone has put a password there.
            raise UsageError(
                "A database is written as sql://dw/risk.book, where SVMQ_CONNECTION_DW holds its URL."
            )
        schema, table = (found[part] and unquote(found[part]) for part in ("schema", "table"))
        return cls(found["connection"].lower(), schema, table)

    def __str__(self) -> str:
        path = ".".join(filter(None, (self.schema, self.table)))
        return f"sql://{self.connection}{'/' if path else ''}{path}"


class Selection(NamedTuple):
    """A table or a query to read. `query` is escaped for SQLAlchemy's `text`, and `day` is its `:date`."""

    name: SqlName
    query: str | None
    day: date | None

    @classmethod
    def of(cls, name: SqlName, query: str | None, day: date | None) -> Self:
        if query is None and name.table is None:
            raise UsageError(f"{name} names no table: add one, as in {name}/risk.book, or give --query.")
        if query is None:
            return cls(name, None, None)
        if name.table is not None:
            raise UsageError(f"With --query, name only the connection: sql://{name.connection}.")
        dated = any(token["date"] for token in _TOKEN.finditer(query))
        if dated and day is None:
            raise UsageError(
                "The query has :date, which only a schedule or `svmq score --as-of` can fill in."
            )
        text = _TOKEN.sub(lambda token: "(:date)" if token["date"] else token[0].replace(":", "\\:"), query)
        return cls(name, _CLOSING_SEMICOLON.sub("", text), day if dated else None)

    @property
    def is_a_select(self) -> bool:
        """Say whether the query only reads. Some databases commit a DROP at once, beyond any rollback."""
        return self.query is None or bool(_SELECT.match(self.query))
