"""The SQL expressions that differ between PostgreSQL, DuckDB and SQLite.

A query is written without knowing its table, so each expression must be valid for a column of any type, and
asks for that type as it runs. In the templates, `{0}` is the column and `{text}` is the column cast to text.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from string import ascii_lowercase, ascii_uppercase
from typing import ClassVar

from svmq.core.specs.exports import Dialect
from svmq.store.exports.formula import Line
from svmq.store.exports.inputs import PLAIN_NUMBER
from svmq.store.formats.readers.source import PADDING

_PADDING = sorted(set(map(ord, PADDING)) - {0})
_SECONDS_IN_A_DAY = 86_400
_POSTGRESQL_DAYS = f"CAST(EXTRACT(EPOCH FROM CAST({{text}} AS INTERVAL)) AS FLOAT8) / {_SECONDS_IN_A_DAY}"
# Up to this many texts are compared one by one.
_FEW_TEXTS = 40


def quoted_name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def double(value: float) -> str:
    """Write a number with an exponent, or DuckDB would take it for a decimal of fixed width."""
    text = repr(float(value))
    text += "" if "e" in text else "e0"
    return f"({text})" if text.startswith("-") else text


def by_halving(value: str, edges: Sequence[str], answers: Sequence[str]) -> str:
    """Write a binary search that gives `answers[i]`, where i of the ascending `edges` are below the value."""
    if not edges:
        return answers[0]
    middle = len(edges) // 2
    low = by_halving(value, edges[:middle], answers[: middle + 1])
    high = by_halving(value, edges[middle + 1 :], answers[middle + 1 :])
    return f"CASE WHEN {value} <= {edges[middle]} THEN {low} ELSE {high} END"


class Database(ABC):
    # An optimisation fence: it stops the planner from inlining a CTE and recomputing each value many times.
    fence: ClassVar[str]
    infinity: ClassVar[str]
    # These `WHEN` clauses read each type of number as svmq does. A 4-byte 999.99 is 999.99, for example.
    typed_numbers: ClassVar[str]
    # This gives the text that svmq reads from a value of any type. A decimal loses its trailing zeros.
    typed_text: ClassVar[str]

    def quoted(self, text: str) -> str:
        return "'" + text.replace("'", "''") + "'"

    def other_cases(self, texts: Sequence[str]) -> dict[str, str]:
        """Map each capital letter that `lowered` must convert to its case-folded form, as svmq folds it."""
        letters = sorted({*ascii_uppercase, *"".join(texts)})
        return {each: folded for each in letters if len(folded := each.casefold()) == 1 and folded != each}

    def lowered(self, text: str, other_cases: Mapping[str, str]) -> str:
        """Fold a text's case. LOWER depends on the locale, and differs from svmq in Greek and Turkish."""
        before, after = (self.quoted("".join(each)) for each in (other_cases, other_cases.values()))
        return f"TRANSLATE({text}, {before}, {after})"

    def count_below(self, value: str, edges: Sequence[float]) -> str:
        return by_halving(value, list(map(double, edges)), list(map(str, range(len(edges) + 1))))

    def height_on(self, line: Line, value: str) -> str:
        pieces = [
            f"{double(slope)} * ({value} - {double(start)}) + {double(height)}" if slope else double(height)
            for slope, start, height in zip(line.slopes, line.starts, line.heights, strict=True)
        ]
        return by_halving(value, list(map(double, line.knots)), pieces)

    @abstractmethod
    def code_of(self, text: str, codes: Mapping[str, int]) -> str:
        """Look up a lowered text's code, or NULL. There may be thousands, so a linear search is too slow."""

    @abstractmethod
    def trimmed(self, text: str) -> str:
        """Remove the spaces and invisible characters that svmq's reader removes."""

    @abstractmethod
    def parsed(self, text: str) -> str:
        """Give the value of a plain number, and NULL for any other text."""

    @abstractmethod
    def element(self, values: Sequence[int], place: str) -> str:
        """Pick the element at `place`, counting from zero, from a constant array of whole numbers."""


def _postgresql_type(*names: str) -> str:
    """Write a test of the column's type. COALESCE turns a domain into its base type."""
    return f"PG_TYPEOF(COALESCE({{0}}, NULL)) = ANY(CAST('{{{{{','.join(names)}}}}}' AS REGTYPE[]))"


def _doubles(values: Iterable[float]) -> str:
    return f"CAST('{{{','.join(repr(float(each)) for each in values)}}}' AS DOUBLE PRECISION[])"


class PostgreSQL(Database):
    fence = " OFFSET 0"
    infinity = "CAST('Infinity' AS DOUBLE PRECISION)"
    typed_numbers = (
        f"WHEN {_postgresql_type('float8', 'float4', 'numeric', 'int8', 'int4', 'int2')} "
        "THEN NULLIF(CAST({text} AS DOUBLE PRECISION), 'NaN') "
        f"WHEN {_postgresql_type('money')} THEN CAST(CAST({{text}} AS MONEY) AS NUMERIC) "
        f"WHEN {_postgresql_type('interval')} THEN {_POSTGRESQL_DAYS}"
    )
    typed_text = (
        f"CASE WHEN {_postgresql_type('text', 'varchar', 'bpchar', 'int8', 'int4', 'int2')} THEN {{text}} "
        f"WHEN {_postgresql_type('float8', 'float4', 'numeric')} "
        "THEN CAST(TRIM_SCALE(CAST({text} AS NUMERIC)) AS TEXT) "
        f"WHEN {_postgresql_type('money')} "
        "THEN CAST(TRIM_SCALE(CAST(CAST({text} AS MONEY) AS NUMERIC)) AS TEXT) "
        f"WHEN {_postgresql_type('interval')} THEN CAST({_POSTGRESQL_DAYS} AS TEXT) "
        "WHEN CAST(PG_TYPEOF(COALESCE({0}, NULL)) AS TEXT) LIKE '%[]' THEN CAST(TO_JSONB({0}) AS TEXT) "
        f"WHEN {_postgresql_type('timestamp')} THEN REPLACE({{text}} COLLATE \"C\", ' 00:00:00', '') "
        f"WHEN {_postgresql_type('time')} THEN TO_CHAR(CAST({{text}} AS TIME), 'HH24:MI:SS.US') "
        "ELSE {text} END"
    )

    def quoted(self, text: str) -> str:
        """Quote a text. In an E'...' string, a backslash means the same under any server setting."""
        return "E" + super().quoted(text.replace("\\", "\\\\")) if "\\" in text else super().quoted(text)

    def count_below(self, value: str, edges: Sequence[float]) -> str:
        """Count the edges below a value with WIDTH_BUCKET.

        Over a large table PostgreSQL compiles the query, which takes minutes if each edge is a branch.
        WIDTH_BUCKET also counts the edges that equal the value, so it is given both with their signs changed.
        """
        return f"({len(edges)} - WIDTH_BUCKET(-{value}, {_doubles(-each for each in reversed(edges))}))"

    def height_on(self, line: Line, value: str) -> str:
        piece = self.count_below(value, line.knots.tolist())
        slope, start, height = (
            f"({_doubles(each)})[1 + {piece}]" for each in (line.slopes, line.starts, line.heights)
        )
        return f"{slope} * ({value} - {start}) + {height}"

    def code_of(self, text: str, codes: Mapping[str, int]) -> str:
        known = self.quoted(json.dumps(codes, ensure_ascii=False, separators=(",", ":")))
        return f"CAST(CAST({known} AS JSONB) ->> {text} AS INTEGER)"

    def trimmed(self, text: str) -> str:
        padding = "".join(f"\\u{code:04x}" for code in _PADDING)
        return (
            f"""REGEXP_REPLACE({text} COLLATE "C", {self.quoted(f"^[{padding}]+|[{padding}]+$")}, '', 'g')"""
        )

    def parsed(self, text: str) -> str:
        return f"CAST(SUBSTRING({text} FROM '{PLAIN_NUMBER}') AS DOUBLE PRECISION)"

    def element(self, values: Sequence[int], place: str) -> str:
        return f"(CAST('{{{','.join(map(str, values))}}}' AS BIGINT[]))[1 + {place}]"


class DuckDB(Database):
    fence = ""
    infinity = "CAST('Infinity' AS DOUBLE)"
    typed_numbers = (
        "WHEN TYPEOF({0}) SIMILAR TO 'DOUBLE|[A-Z]+INT|U?INTEGER' "
        "THEN NULLIF(TRY_CAST({0} AS DOUBLE), CAST('NaN' AS DOUBLE)) "
        "WHEN TYPEOF({0}) SIMILAR TO 'FLOAT|DECIMAL[(0-9,)]+' "
        "THEN NULLIF(TRY_CAST({text} AS DOUBLE), CAST('NaN' AS DOUBLE)) "
        f"WHEN TYPEOF({{0}}) = 'INTERVAL' THEN EPOCH(TRY_CAST({{0}} AS INTERVAL)) / {_SECONDS_IN_A_DAY}"
    )
    typed_text = (
        "CASE WHEN TYPEOF({0}) SIMILAR TO 'DOUBLE|FLOAT|DECIMAL[(0-9,)]+' "
        r"THEN REGEXP_REPLACE(REGEXP_REPLACE({text}, '^(-?)[.]', '\10.'), "
        r"'[.]0*$|([.][0-9]*[1-9])0+$', '\1') "
        "WHEN TYPEOF({0}) LIKE 'TIMESTAMP%' THEN REPLACE({text}, ' 00:00:00', '') "
        "WHEN TYPEOF({0}) = 'TIME' THEN STRFTIME(DATE '2000-01-01' + TRY_CAST({0} AS TIME), '%H:%M:%S.%f') "
        "ELSE {text} END"
    )

    def code_of(self, text: str, codes: Mapping[str, int]) -> str:
        """Search a list for a few texts. For many, use a subquery, which becomes a faster hash join."""
        if len(codes) <= _FEW_TEXTS:
            place = f"LIST_POSITION([{','.join(map(self.quoted, codes))}], {text})"
            return self.element(list(codes.values()), f"{place} - 1")
        rows = ",".join(f"({self.quoted(key)},{code})" for key, code in codes.items())
        return (
            f"(SELECT ANY_VALUE(code) FROM (VALUES {rows}) AS known(spelling, code) WHERE spelling = {text})"
        )

    def trimmed(self, text: str) -> str:
        padding = "".join(f"\\x{{{code:x}}}" for code in _PADDING)
        return f"REGEXP_REPLACE({text}, '^[{padding}]+|[{padding}]+$', '', 'g')"

    def parsed(self, text: str) -> str:
        return f"TRY_CAST(REGEXP_EXTRACT({text}, '{PLAIN_NUMBER}') AS DOUBLE)"

    def element(self, values: Sequence[int], place: str) -> str:
        return f"(CAST('[{','.join(map(str, values))}]' AS BIGINT[]))[1 + {place}]"


class SQLite(Database):
    fence = " LIMIT -1 OFFSET 0"
    infinity = "9e999"
    typed_numbers = "WHEN TYPEOF({0}) IN ('real', 'integer') THEN CAST({0} AS REAL)"
    typed_text = (
        "CASE WHEN TYPEOF({0}) = 'real' AND {0} = CAST({0} AS INTEGER) "
        "THEN CAST(CAST({0} AS INTEGER) AS TEXT) ELSE {text} END"
    )

    def other_cases(self, texts: Sequence[str]) -> dict[str, str]:
        """Map only the ASCII letters, as SQLite has no TRANSLATE and its LOWER knows no others."""
        return dict(zip(ascii_uppercase, ascii_lowercase, strict=True))

    def lowered(self, text: str, other_cases: Mapping[str, str]) -> str:
        return f"LOWER({text})"

    def code_of(self, text: str, codes: Mapping[str, int]) -> str:
        """Binary-search for a group of texts, and then find the text within that group with INSTR.

        A group is one string of `<code>A<text>Z` entries. The texts are lower case, so A and Z are safe
        delimiters. With a separate constant for each text, SQLite would take minutes to prepare the query.
        """
        keys, width = sorted(codes), len(str(max(codes.values())))
        groups = [keys[at : at + _FEW_TEXTS] for at in range(0, len(keys), _FEW_TEXTS)]
        lists = [self.quoted("".join(f"{codes[key]:0{width}}A{key}Z" for key in group)) for group in groups]
        found = [
            f"SUBSTR({each}, NULLIF(INSTR({each}, 'A' || {text} || 'Z'), 0), -{width})" for each in lists
        ]
        return (
            f"CAST({by_halving(text, [self.quoted(group[-1]) for group in groups[:-1]], found)} AS INTEGER)"
        )

    def trimmed(self, text: str) -> str:
        return f"TRIM({text}, CHAR({','.join(map(str, _PADDING))}))"

    def parsed(self, text: str) -> str:
        """Check the text with a comparison first, since CAST alone would read "12abc" as 12."""
        return f"CASE WHEN CAST({text} AS NUMERIC) = {text} THEN CAST({text} AS REAL) END"

    def element(self, values: Sequence[int], place: str) -> str:
        """Cut the element from a blob of fixed-width numbers, as SQLite has no arrays."""
        width = max(len(str(value)) for value in values)
        digits = "".join(str(value).rjust(width) for value in values)
        return f"CAST(SUBSTR(CAST('{digits}' AS BLOB), 1 + {width} * ({place}), {width}) AS INTEGER)"


DATABASES: dict[Dialect, Database] = {"postgresql": PostgreSQL(), "duckdb": DuckDB(), "sqlite": SQLite()}
