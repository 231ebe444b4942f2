"""Tables, views and queries as inputs, and tables as outputs, on real PostgreSQL and SQLite."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

from svmq import InputError, UnreachableError, UsageError
from svmq.core.specs.score_columns import ScoreLayout
from svmq.store.exchange.places import origin_at
from svmq.store.schedules.timetable import doomed_schedules
from tests.support.data import blobs, loans, read_rows, save
from tests.support.nights import Night
from tests.support.servers import free_port
from tests.support.warehouse import Warehouse

AWKWARD = 'a "b"; DROP TABLE book; --%s :x'


@pytest.fixture(params=["sqlite", "postgresql"])
def dw(request, tmp_path, monkeypatch):
    url = f"sqlite:///{tmp_path}/dw.db"
    if request.param == "postgresql":
        url = request.getfixturevalue("postgres").new_database()
    monkeypatch.setenv("SVMQ_CONNECTION_DW", url)
    warehouse = Warehouse(url)
    warehouse.put("book", loans(500, seed=3))
    return warehouse


def scores(client, data, **options):
    return client.score("credit", data, **options).wait().to_frame()


def test_a_table_a_view_and_a_query_give_the_scores_of_the_file(client, credit, dw, tmp_path):
    expected = scores(client, save(loans(500, seed=3), tmp_path / "book.csv"))
    dw.run("CREATE VIEW seen AS SELECT * FROM book")
    (tmp_path / "book.sql").write_text("\ufeffSELECT *, '5% at 10:30 :date' AS memo\r\nFROM book; -- all\r\n")

    for data, query in (
        ("sql://dw/book", None),
        ("sql://DW/seen", None),
        ("sql://dw", f"@{tmp_path}/book.sql"),
    ):
        assert scores(client, data, query=query).equals(expected)


@pytest.mark.parametrize("dated", ["", " AND :date IS NOT NULL"])
def test_a_per_cent_sign_in_a_query_is_one(client, credit, dw, dated):
    query = f"SELECT *, '5%' AS memo FROM book WHERE 7 % 4 = 3{dated}"

    assert set(scores(client, "sql://dw", query=query, keep="memo", as_of="2026-01-01")["memo"]) == {"5%"}


def test_a_database_that_could_show_a_part_of_a_run_takes_no_scores(svmq, credit, monkeypatch):
    monkeypatch.setenv("SVMQ_CONNECTION_DW", f"mysql://127.0.0.1:{free_port()}/dw")

    assert "only to PostgreSQL" in svmq(
        "score", "credit", save(loans(), "in.csv"), "-o", "sql://dw/s", expect=2
    )


def test_a_model_trains_and_is_tested_on_a_table(client, dw, name):
    trained = (
        client.train("sql://dw/book", "outcome", name=name, id="id", cv=2, kernel="linear").wait().result
    )
    client.score(name, "sql://dw/book").wait()

    tested = client.backtest(name, "sql://dw", query="SELECT id, outcome FROM book").wait().result

    assert trained["columns"] == {"income": "number", "debt": "number", "region": "category"}
    assert (trained["data"]["name"], tested["matched"]) == ("sql://dw/book", 500)


def test_postgresqls_types_keep_their_meaning(client, credit, postgres, monkeypatch):
    monkeypatch.setenv("SVMQ_CONNECTION_DW", postgres.new_database())
    query = """
        SELECT 12345678901234567890::numeric(30, 10) AS id, 41000.500::numeric(12, 3) AS income,
            0.1::real AS debt, 'north'::char(8) AS region, true AS flag, DATE '9999-12-31' AS day,
            TIMESTAMP '2024-01-02' AS moment, E'two\\nlines, "quoted"' AS memo, NULL::int AS gap,
            '{1,2}'::int[] AS list, 'infinity'::timestamp AS never
    """
    kept = ["income", "debt", "flag", "day", "moment", "memo", "gap"]

    (row,) = scores(client, "sql://dw", query=query, keep=kept, decimal=",").to_dict("records")

    same = client.predict("credit", {"income": 41000.5, "debt": 0.1, "region": "north"})["predictions"][0]
    assert [row[name] for name in ("id", *kept)] == [
        "12345678901234567890",
        "41000.5",
        "0.1",
        "true",
        "9999-12-31",
        "2024-01-02",
        'two\nlines, "quoted"',
        "",
    ]
    assert row["margin"] == same["margin"]


def test_the_date_is_bound(client, credit, dw):
    dw.run("CREATE TABLE days (day date)", "INSERT INTO days VALUES ('2025-01-01'), ('2025-01-02')")
    query = "SELECT * FROM book, days WHERE day = :date"

    assert set(scores(client, "sql://dw", query=query, as_of="2025-01-02", keep="day").day) == {"2025-01-02"}
    with pytest.raises(UsageError, match="only a schedule or"):
        client.score("credit", "sql://dw", query=query)


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM book",
        "SELECT 1) AS q; COMMIT; DELETE FROM book; COMMIT; SELECT * FROM (SELECT 1",
        "WITH gone AS (DELETE FROM book RETURNING *) SELECT * FROM gone",
        "SELECT wipe()",
    ],
)
def test_a_query_can_change_nothing(client, credit, dw, query):
    if dw.is_postgresql:
        dw.run("CREATE FUNCTION wipe() RETURNS int AS 'DELETE FROM book; SELECT 1' LANGUAGE sql")

    with pytest.raises(InputError, match="sql://dw cannot be read"):
        client.score("credit", "sql://dw", query=query)

    assert len(dw.frame("SELECT * FROM book")) == 500


def test_a_failure_deep_in_a_query_fails_the_whole_input(client, credit, postgres, monkeypatch):
    monkeypatch.setenv("SVMQ_CONNECTION_DW", postgres.new_database())
    query = "SELECT 1 / (300000 - n) AS income, 0.5 AS debt, 'north' AS region FROM generate_series(1, 3e5) n"

    with pytest.raises(InputError, match="division by zero"):
        client.score("credit", "sql://dw", query=query)


def test_a_runs_rows_are_added_once_with_its_job_and_manifest(svmq, client, credit, dw, tmp_path):
    frame = loans(500, seed=3).assign(**{AWKWARD: "=1+1", "gap": None})
    frame.loc[7, "income"] = None
    options = ("--keep", AWKWARD, "--keep", "gap", "--reasons", "all")
    first = json.loads(
        svmq("score", "credit", save(frame, "book.csv"), *options, "-o", "sql://dw/My scores", "--json")
    )
    second = json.loads(svmq("score", "credit", "book.csv", *options, "--detach", "--json"))
    client.jobs.get(second["id"]).wait()

    with ThreadPoolExecutor(4) as pool:
        list(
            pool.map(
                lambda job: client.jobs.get(job["id"]).download("sql://dw/My scores"), [first, second] * 2
            )
        )

    written, expected = dw.frame('SELECT * FROM "My scores"'), client.jobs.get(first["id"]).to_frame()
    assert written.job.value_counts().to_dict() == {first["id"]: 500, second["id"]: 500}
    assert written.gap.isna().all()
    pd.testing.assert_frame_equal(
        written[:500].dropna(axis=1, how="all").drop(columns=["job", "as_of"]),
        expected.dropna(axis=1, how="all").drop(columns="gap"),
        check_dtype=False,
    )
    manifests = dw.frame("SELECT * FROM svmq_manifests")
    assert [json.loads(each)["job"] for each in manifests.manifest] == [first["id"], second["id"]]


def test_a_table_of_ones_own_may_have_other_types_and_more_columns(client, credit, dw):
    serial = "bigserial" if dw.is_postgresql else "integer"
    dw.run(
        f"CREATE TABLE scores (key {serial} PRIMARY KEY, loaded date NOT NULL DEFAULT '2025-01-01', "
        'other text, "ROW" int, id bigint, status varchar(10), note text, '
        "prediction text, p_good real, p_bad numeric, "
        "margin double precision, points numeric(6, 2), model_version smallint, job varchar(32))"
    )

    client.score("credit", loans(20).assign(id=range(20)), "sql://dw/scores").wait()

    assert dw.frame("SELECT id FROM scores ORDER BY key").id.tolist() == list(range(20))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (("p_bad real, ", ""), 'lacks the columns "p_bad"'),
        (("id text, ", ""), 'lacks the columns "id"'),
        (("margin real", "margin integer"), 'wrong type for "margin"'),
        (("job text", "job text, branch text NOT NULL"), 'needs a value in "branch"'),
    ],
)
def test_a_table_that_does_not_fit_is_refused_before_any_job_and_left_alone(
    client, credit, dw, change, cause
):
    columns = (
        '"row" int, id text, status text, note text, prediction text, p_good real, p_bad real, margin real, '
    )
    dw.run(f"CREATE TABLE scores ({(columns + 'points real, model_version int, job text').replace(*change)})")
    before = client.jobs.list(1)

    with pytest.raises(UsageError, match=cause):
        client.score("credit", "sql://dw/book", "sql://dw/scores", overwrite=True)

    assert (client.jobs.list(1), dw.tables()) == (before, {"book", "scores"})


def test_a_delivery_that_fails_midway_leaves_no_row(client, credit, dw):
    client.score("credit", loans(5, seed=8), "sql://dw/scores").wait()
    dw.run("CREATE UNIQUE INDEX once ON scores (id)")

    with pytest.raises(InputError, match="sql://dw/scores cannot be written"):
        client.score("credit", pd.concat([loans(400, seed=9), loans(5, seed=8)]), "sql://dw/scores").wait()

    assert len(dw.frame("SELECT * FROM scores")) == 5


@pytest.mark.parametrize(
    ("classes", "options"),
    [
        (2, {"cv": 0}),
        (3, {"cv": 2}),
        (
            2,
            {
                "cv": 2,
                "grades": [{"grade": "A", "max_probability": 1}],
                "reason_codes": [{"column": c, "code": c, "text": c} for c in "xy"],
            },
        ),
    ],
)
def test_the_columns_that_a_table_is_checked_for_are_those_of_the_scores(client, name, classes, options):
    client.train(blobs(classes=classes), "label", name=name, kernel="linear", **options).wait()
    layout = ScoreLayout.model_validate(client.models.get(name)["score_layout"])

    for reasons in (None, "all"):
        frame = client.score(name, blobs(classes=classes), keep="label", reasons=reasons).wait().to_frame()
        assert list(layout.columns(["label"], bool(reasons))) == list(frame)


def test_the_contents_hash_ignores_the_order_of_rows_and_nothing_else(dw):
    def hash_of(query):
        return origin_at("sql://dw").asking(f"SELECT id, debt FROM {query}", None).sha256()

    assert hash_of("book ORDER BY debt") == hash_of("book ORDER BY id DESC")
    assert (
        len({hash_of("book"), hash_of("book LIMIT 499"), hash_of("book, (SELECT 1 UNION SELECT 2) AS twice")})
        == 3
    )


def test_no_message_holds_a_password(svmq, credit, monkeypatch, tmp_path):
    Path("dw.url").write_text(f"postgresql://risk:hunter2@127.0.0.1:{free_port()}/dw\n")
    monkeypatch.setenv("SVMQ_CONNECTION_DW_FILE", "dw.url")
    monkeypatch.setenv("SVMQ_CONNECTION_BAD", "hunter2")
    monkeypatch.setenv("SVMQ_CONNECTION_AT", f"postgresql://risk:a@127.0.0.1:{free_port()}/hunter2@host/dw")

    said = [
        svmq("score", "credit", data, "-o", "out.csv", expect=code)
        for data, code in (
            ("sql://dw/book", 6),
            ("sql://bad/book", 2),
            ("sql://at/book", 2),
            ("sql://me:hunter2@host/book", 2),
            ("sql://none/book", 2),
        )
    ]

    assert "hunter2" not in "".join(said)
    assert "set SVMQ_CONNECTION_NONE" in said[-1]


def test_a_missing_sqlite_file_is_not_created(client, credit, monkeypatch, tmp_path):
    monkeypatch.setenv("SVMQ_CONNECTION_DW", f"sqlite:///{tmp_path}/gone.db")

    with pytest.raises(UnreachableError, match="does not exist"):
        client.score("credit", "sql://dw/book")

    assert not (tmp_path / "gone.db").exists()


def test_a_version_whose_scores_have_more_columns_than_a_schedules_table_needs_force(client, dw, name):
    client.train(loans(), "outcome", name=name, id="id", cv=2).wait()
    client.schedules.add(name, name, cron="0 0 1 1 *", input="sql://dw/book", output="sql://dw/scores")
    for policy in ({"cutoff": 0.3}, {"grades": [{"grade": "A", "max_probability": 1}]}):
        client.models.adjust(f"{name}:1", **policy).wait()

    client.models.promote(f"{name}:2")
    with pytest.raises(
        UsageError, match=r'needs --force.*add the columns "grade", which sql://dw/scores must'
    ):
        client.models.promote(f"{name}:3")
    client.schedules.remove(name)


def test_a_schedule_whose_connection_is_not_named_here_is_doomed(site, dw, monkeypatch):
    client, store = site.client(), site.store()
    client.train(loans(), "outcome", name="m", id="id", cv=2).wait()
    client.schedules.add("nightly", "m", cron="0 0 1 1 *", input="sql://dw/book", output="sql://dw/scores")

    with store.database.read() as session:
        assert doomed_schedules(session, store.settings) == {}
        monkeypatch.delenv("SVMQ_CONNECTION_DW")
        assert "SVMQ_CONNECTION_DW" in doomed_schedules(session, store.settings)["nightly"]


def test_a_schedule_goes_from_query_to_table_through_its_gates(site, dw, client, credit, tmp_path):
    client.models.export("credit", tmp_path / "credit.json")
    site.start_worker()
    site.start("scheduler")
    remote = site.client(url=site.start_api().url, api_key=site.key())
    remote.models.import_file(tmp_path / "credit.json")
    night = Night(remote, "nightly", tmp_path, SimpleNamespace(url=None))
    dw.run("ALTER TABLE book RENAME TO later", "CREATE TABLE book AS SELECT * FROM later WHERE 1 = 0")
    night.add(
        input="sql://dw",
        query="SELECT * FROM book WHERE :date > '2020-01-01' ORDER BY random()",
        output="sql://dw/scores",
        settle_seconds=2,
    )

    first = night.wait_until(remote.schedules.run("nightly")["id"], error="has not arrived")
    dw.run("INSERT INTO book SELECT * FROM later")
    night.wait_until(first["id"], state="published")
    night.pass_a_day(site.store())
    repeat = night.run(None, "held")
    dw.put("book", loans(500, seed=4))
    night.pass_a_day(site.store())
    night.run(None, "published")
    remote.jobs.get(repeat["job_id"]).release("The book stood still")
    night.wait_until(repeat["id"], state="published")
    dw.run("ALTER TABLE scores DROP COLUMN points")
    misfit = night.run(None, "failed")

    assert "identical" in repeat["error"]
    assert dw.frame("SELECT job FROM scores").job.value_counts().tolist() == [500] * 3
    assert [each["matches"] for each in remote.audit("credit", "L3-000007")] == [True, True]
    assert (misfit["job_id"], 'lacks the columns "points"' in misfit["error"]) == (None, True)


def test_a_csv_file_can_have_semicolons_and_decimal_commas(svmq, credit, http):
    save(loans(50).assign(memo="a;b 1.5"), "book.csv")
    plain = json.loads(svmq("score", "credit", "book.csv", "--keep", "memo", "-o", "plain.csv", "--json"))
    for _ in range(2):
        svmq("score", "credit", "book.csv", "--keep", "memo", "-o", "comma.csv", "--decimal-comma")

    served = http.get(f"/v1/jobs/{plain['id']}/scores?decimal_comma=true").content

    assert pd.read_csv("comma.csv", sep=";", decimal=",").equals(pd.read_csv("plain.csv"))
    assert (served, read_rows("plain.csv")[0]["memo"]) == (Path("comma.csv").read_bytes(), "a;b 1.5")
