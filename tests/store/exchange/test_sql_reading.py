"""What a table or a query gives, and what is said when it gives nothing."""

import io
import zipfile
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from urllib.parse import quote
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import sqlalchemy as sa

from svmq.core.errors import InputError, SvmqError
from svmq.core.specs.reading import ReadOptions
from svmq.store.exchange.places import origin_at
from svmq.store.formats.cells.cells import Cells
from svmq.store.formats.readers.opening import open_table

MOMENTS = [datetime.fromisoformat(f"2024-01-02 {at}") for at in ("00:00", "03:04:05", "03:04:05.12")]
KEY = UUID("a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11")
# For each type: some values as PostgreSQL takes them, and the same values in Arrow.
TWINS = {
    "money": (["-1436.06", "1234567", "0.5"], [Decimal("-1436.06"), Decimal(1234567), Decimal("0.5")]),
    "numeric(12, 3)": (["1.234", "100", "0"], [Decimal("1.234"), Decimal(100), Decimal(0)]),
    "numeric": (["1e20", "0.00001", "NaN"], [Decimal(10**20), Decimal("0.00001"), None]),
    "real": (["999.99", "1e-7", "16777216"], pa.array([999.99, 1e-7, 16777216], pa.float32())),
    "float8": (["0.1", "Infinity", "NaN"], [0.1, np.inf, np.nan]),
    "smallint": (["-1", "0", "7"], [-1, 0, 7]),
    "bigint": (["9007199254740993", "0", "7"], [9007199254740993, 0, 7]),
    "oid": (["4294967295", "0", "7"], pa.array([4294967295, 0, 7], pa.uint32())),
    "boolean": (["t", "f", "t"], [True, False, True]),
    "interval": (
        ["1 mon 2 days", "-36:00:00", "0.1 seconds"],
        [timedelta(32), timedelta(hours=-36), timedelta(seconds=0.1)],
    ),
    "uuid": ([str(KEY).upper()] * 3, pa.array([KEY.bytes] * 3, pa.uuid())),
    "band": (["1", "2", "1"], pa.array(["1", "2", "1"]).dictionary_encode()),
    "cents": (["1.5", "2", "3"], [Decimal("1.5"), Decimal(2), Decimal(3)]),
    "flag": (["t", "f", "t"], [True, False, True]),
    "char(6)": (["ab", "12", ""], ["ab", "12", ""]),
    "text": (['a,"b"\nc', "\\.", "Müller"], ['a,"b"\nc', "\\.", "Müller"]),
    "int[]": (["{1,2}", "{}", "{NULL}"], [[1, 2], [], [None]]),
    "text[]": (["{a b,ü}", "{}", "{c}"], [["a b", "ü"], [], ["c"]]),
    "pair": (["(1,x)", "(2,)", "(3,z)"], [{"a": 1, "b": "x"}, {"a": 2, "b": None}, {"a": 3, "b": "z"}]),
    "jsonb": (['{"a": 1}', "[]", "2"], ['{"a": 1}', "[]", "2"]),
    "bytea": (["ab", "\\xe9", ""], [b"ab", b"\xe9", b""]),
    "inet": (["10.0.0.1"] * 3, ["10.0.0.1"] * 3),
    "date": (["2024-01-02", "9999-12-31", "0001-01-01"], [date(2024, 1, 2), date.max, date.min]),
    "time": (["00:00", "03:04:05", "03:04:05.12"], [time(), time(3, 4, 5), time(3, 4, 5, 120000)]),
    "timestamp": (list(map(str, MOMENTS)), MOMENTS),
    "timestamptz": ([f"{each}Z" for each in MOMENTS], [each.replace(tzinfo=UTC) for each in MOMENTS]),
}


def bins_of(origin, tmp_path):
    (path := tmp_path / "copy.parquet").write_bytes(b"".join(origin.pieces()))
    with open_table(path, "book", ReadOptions()) as reader:
        return Cells(reader.read_all(), reader.layout(), "book")


def rows_of(query):
    content = b"".join(origin_at("sql://dw").asking(query, None).pieces())
    return pq.read_table(
        io.BytesIO(zipfile.ZipFile(io.BytesIO(content)).read("part-00000000.parquet"))
    ).to_pydict()


@pytest.mark.parametrize("zone", ["UTC", "Asia/Kolkata", "America/New_York"])
def test_every_postgresql_type_reads_as_its_parquet_twin(pg, tmp_path, zone):
    def literal(value):
        return "'" + value.replace("'", "''") + "'"

    rows = (", ".join(map(literal, row)) for row in zip(*(given for given, _ in TWINS.values()), strict=True))
    columns = ", ".join(f'"{kind}" {kind}' for kind in TWINS)
    pg.run(
        "CREATE TYPE band AS ENUM ('1', '2'); CREATE TYPE pair AS (a int, b text)",
        "CREATE DOMAIN cents AS money; CREATE DOMAIN flag AS boolean",
        f"CREATE TABLE book ({columns})",
        f"INSERT INTO book VALUES ({'), ('.join(rows)}); INSERT INTO book DEFAULT VALUES",
        *(
            f"ALTER DATABASE {pg.engine.url.database} SET {setting}"
            for setting in (f"TimeZone = '{zone}'", "IntervalStyle = iso_8601", "DateStyle = German")
        ),
    )
    arrays = {kind: pa.array(values) for kind, (_, values) in TWINS.items()}
    arrays["timestamptz"] = arrays["timestamptz"].cast(pa.timestamp("us", zone))
    gapped = {kind: pa.concat_arrays([each, pa.nulls(1, each.type)]) for kind, each in arrays.items()}
    pq.write_table(pa.table(gapped), tmp_path / "twin.parquet")

    table, twin = (bins_of(origin_at(at), tmp_path) for at in ("sql://dw/book", tmp_path / "twin.parquet"))

    assert table.layout.category_columns == twin.layout.category_columns == ("band",)
    for kind in TWINS:
        assert table.categories(kind).names == twin.categories(kind).names, kind
        np.testing.assert_array_equal(table.numbers(kind)[0].values, twin.numbers(kind)[0].values, kind)


@pytest.mark.parametrize("name", ["Loan Book", 'a "b"', "a.b", "5% :date %s", "é" * 40])
def test_tables_and_columns_go_by_their_names_as_the_server_stores_them(pg, tmp_path, name):
    quoted = '"' + name.replace('"', '""') + '"'
    pg.run(f"CREATE SCHEMA {quoted}", f"CREATE TABLE {quoted}.{quoted} AS SELECT 1.5::money AS {quoted}")
    part = quote(name).replace(".", "%2E")
    origin = origin_at(f"sql://dw/{part}.{part}")

    cells = bins_of(origin, tmp_path)

    assert cells.layout.columns == (name.encode()[:63].decode(errors="ignore"),)
    assert cells.text(cells.layout.columns[0]).to_pylist() == ["1.5"]
    assert origin.fingerprint() is not None


def test_a_query_is_sent_as_it_was_written(lite):
    lite.run("CREATE TABLE book AS SELECT 1 AS id UNION SELECT 2")
    query, sent = "-- Newest first.\nSELECT * FROM book a JOIN book b ON a.id = b.id ORDER BY 1 DESC", []

    def note(connection, cursor, statement, *_):
        sent.append(statement)

    sa.event.listen(sa.Engine, "before_cursor_execute", note)
    try:
        rows = rows_of(f"{query}; /* The end. */")
    finally:
        sa.event.remove(sa.Engine, "before_cursor_execute", note)

    assert (sent[-1], rows) == (query, {"id": ["2", "1"], "id:1": ["2", "1"]})


@pytest.mark.parametrize("query", ["select", "", "-- nothing", "DROP TABLE book", "SELECT 1; SELECT 2"])
def test_what_is_not_one_select_with_columns_is_refused_in_a_sentence(dw, query):
    dw.run("CREATE TABLE book (id int)")

    with pytest.raises(InputError, match=r"^sql://dw [^\n]+\.$"):
        rows_of(query)


def test_text_that_is_not_utf_8_is_a_fault_of_the_input_and_is_never_quoted(lite):
    latin_1 = "Müller 4711".encode("latin-1").hex()
    lite.run(f"CREATE TABLE book AS SELECT CAST(x'{latin_1}' AS text) AS holder")

    with pytest.raises(InputError, match='column "holder" holds text that is not UTF-8') as refusal:
        rows_of("SELECT * FROM book")

    assert "4711" not in f"{refusal.value} {refusal.value.summary}"


@pytest.mark.parametrize("state", ["P0001", "22003", "42501", "57014", "08006", "XX000"])
def test_no_summary_holds_a_word_of_the_driver(pg, state):
    body = f"BEGIN RAISE 'Miller 4711' USING ERRCODE = '{state}'; END"
    pg.run(f"CREATE FUNCTION fail() RETURNS int AS $${body}$$ LANGUAGE plpgsql")

    with pytest.raises(SvmqError, match="Miller 4711") as failure:
        rows_of("SELECT fail()")

    assert "4711" not in failure.value.summary
