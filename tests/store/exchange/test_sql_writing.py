"""Putting scores into tables that users made, or that their roles may only partly use."""

import json
import secrets
from types import SimpleNamespace

import pyarrow as pa
import pytest

from svmq.core.errors import UsageError
from svmq.store.exchange.manifests import SupersededError
from svmq.store.exchange.places import destination_at
from svmq.store.formats.writers import render

MEMO = 'a "b" 5% :x'
COLUMNS = {"row": "whole", "id": "id", MEMO: "anything", "p_1": "number", "margin": "number"}
TYPES = {"row": "bigint", "id": "text", MEMO: "text", "p_1": "float8", "margin": "float8", "job": "text"}
OLD_MANIFESTS = "CREATE TABLE svmq_manifests (job text, scores_table text, as_of text, manifest text)"


def create_scores(dw, **changes):
    """With no changes, the table has no key and no `as_of`, as release 0.2.0 made it."""
    quote = dw.engine.dialect.identifier_preparer.quote_identifier
    columns = ", ".join(f"{quote(name)} {kind}" for name, kind in (TYPES | changes).items())
    dw.run(f"CREATE TABLE scores ({columns.replace('%%', '%')})")


def check(*replaces):
    destination_at("sql://dw/scores").replacing(replaces).check_fits(COLUMNS)


def deliver(job, *replaces, ids=("1", "2"), memo="3.5", last_check=lambda: None):
    figures = {"p_1": [0.0049, 0.5], "margin": [-5.3, 0.0]}
    rows = pa.table({"row": [1, 2], "id": list(ids), MEMO: [memo, ""], **figures})
    manifest = {"job": job, "as_of": "2027-03-01T23:30:00+00:00", "day": "2027-03-02", "id_column": "id"}
    scores = SimpleNamespace(tables=lambda: iter([rows]), encoded=lambda kind: render([rows], kind))
    destination_at("sql://dw/scores").replacing(replaces).deliver(scores, manifest | {"rows": 2}, last_check)


def jobs_in(dw, table="scores"):
    return sorted(dw.frame(f"SELECT job FROM {table}").job)


@pytest.fixture
def grant(pg, monkeypatch):
    """Connect svmq as a role that has only what the given statements grant to `{role}`."""
    role = f"writer_{secrets.token_hex(4)}"
    pg.run(f"CREATE ROLE {role} LOGIN", "REVOKE CREATE ON SCHEMA public FROM PUBLIC")
    monkeypatch.setenv("SVMQ_CONNECTION_DW", pg.url.replace("svmq@", f"{role}@"))
    return lambda *statements: pg.run(*(each.format(role=role) for each in statements))


def test_a_rerun_replaces_only_the_jobs_that_it_names_and_all_at_once(dw):
    def fail():
        raise UsageError("Stop.")

    for job in ("first", "other"):
        deliver(job)
    with pytest.raises(UsageError, match="Stop"):
        deliver("rerun", "first", last_check=fail)
    assert jobs_in(dw) == ["first", "first", "other", "other"]

    for _ in range(2):
        deliver("rerun", "first")

    assert jobs_in(dw) == ["other", "other", "rerun", "rerun"]
    assert set(dw.frame("SELECT as_of FROM scores").as_of.astype(str)) == {"2027-03-02"}
    manifests = dw.frame("SELECT manifest FROM svmq_manifests").manifest
    assert [json.loads(each)["replaces"] for each in manifests] == [[], [], ["first"]]
    with pytest.raises(SupersededError, match="a newer job, rerun"):
        deliver("first")


@pytest.mark.parametrize("made_by_0_2_0", [False, True])
def test_replicated_tables_take_a_run_and_its_rerun(pg, made_by_0_2_0):
    pg.run("CREATE PUBLICATION everything FOR ALL TABLES")
    if made_by_0_2_0:
        create_scores(pg)
        pg.run(OLD_MANIFESTS)

    deliver("first")
    deliver("rerun", "first")

    assert (jobs_in(pg), jobs_in(pg, "svmq_manifests")) == (["rerun"] * 2, ["first", "rerun"])


@pytest.mark.parametrize(
    ("column", "kind"),
    [
        ("p_1", "numeric(5, 2)"),
        ("p_1", "numeric(6, 6)"),
        ("p_1", "cents"),
        ("p_1", "money"),
        ("margin", "numeric(9)"),
        ("id", "real"),
        ("id", "double precision"),
        ("job", "varchar(8)"),
    ],
)
def test_a_type_that_would_lose_values_is_refused_first_and_again_on_delivery(pg, column, kind):
    pg.run("CREATE DOMAIN cents AS numeric(12, 2)")
    create_scores(pg, **{column: kind})

    for step in (check, lambda: deliver("first")):
        with pytest.raises(UsageError, match=f'wrong type for "{column}"'):
            step()


@pytest.mark.parametrize(
    ("column", "kind", "fitting", "changed"),
    [
        ("id", "bigint", {"ids": ("7", "9007199254740993")}, {"ids": ("7", "007")}),
        (MEMO, "real", {"memo": "41000.55"}, {"memo": "16777217"}),
        (MEMO, "numeric(9, 2)", {"memo": "0.30000000000000004"}, {"memo": "0.0049"}),
    ],
)
def test_copied_values_that_a_type_would_change_stop_the_delivery(pg, column, kind, fitting, changed):
    create_scores(pg, p_1="numeric(9, 8)", **{column: kind})
    deliver("first", **fitting)

    with pytest.raises(UsageError, match="would round some values or drop their leading zeros"):
        deliver("rerun", "first", **changed)

    assert jobs_in(pg) == ["first"] * 2


def test_sqlite_rounds_nothing_but_would_drop_an_ids_zeros(lite):
    create_scores(lite, id="integer", p_1="numeric(5, 2)")
    deliver("a" * 12)

    with pytest.raises(UsageError, match="leading zeros"):
        deliver("b" * 12, ids=("1", "007"))

    assert lite.frame("SELECT p_1 FROM scores").p_1.tolist() == [0.0049, 0.5]


def test_row_level_security_is_obeyed_and_a_missing_policy_is_named_first(pg, grant):
    create_scores(pg, id="bigint", as_of="date NOT NULL")
    pg.run(OLD_MANIFESTS, "ALTER TABLE scores ENABLE ROW LEVEL SECURITY")
    grant(
        "GRANT SELECT, INSERT, DELETE ON scores TO {role}", "GRANT SELECT, INSERT ON svmq_manifests TO {role}"
    )
    with pytest.raises(UsageError, match=r"policy for SELECT.*policy for INSERT"):
        check()
    grant("CREATE POLICY own ON scores TO {role} USING (id > 1) WITH CHECK (true)")
    with pytest.raises(UsageError, match="hides rows"):
        deliver("first")

    deliver("first", ids=("2", "3"))
    deliver("rerun", "first", ids=("2", "3"))

    assert (jobs_in(pg), jobs_in(pg, "svmq_manifests")) == (["rerun"] * 2, ["first", "rerun"])


def test_each_grant_that_a_role_lacks_is_named_before_any_work(pg, grant):
    def refused_until(words, statement, *replaces):
        with pytest.raises(UsageError, match=words):
            check(*replaces)
        grant(statement)

    with pytest.raises(UsageError, match="may not create it"):
        check()
    create_scores(pg, key="bigserial")
    refused_until("the INSERT privilege", "GRANT INSERT ON scores TO {role}")
    refused_until("the SELECT privilege", "GRANT SELECT (job) ON scores TO {role}")
    refused_until("USAGE on the sequence", "GRANT USAGE ON scores_key_seq TO {role}")
    deliver("first")
    pg.run(OLD_MANIFESTS, "CREATE PUBLICATION everything FOR ALL TABLES")
    refused_until("svmq_manifests cannot be written", "GRANT SELECT, INSERT ON svmq_manifests TO {role}")
    deliver("other")
    refused_until("the DELETE privilege", "GRANT DELETE ON scores TO {role}", "first")
    refused_until("is replicated and has no key", "ALTER TABLE scores ADD PRIMARY KEY (key)", "first")

    deliver("rerun", "first")

    assert (set(jobs_in(pg)), jobs_in(pg, "svmq_manifests")) == ({"other", "rerun"}, ["other", "rerun"])


@pytest.mark.parametrize("id_type", ["text", "bigint"])
def test_text_that_copy_gives_a_meaning_arrives_as_it_was(pg, id_type):
    create_scores(pg, id=id_type, as_of="date")

    deliver("first", memo=(memo := "a\tb\r\n\\.\n\\N \\"))

    found = pg.frame("SELECT * FROM scores ORDER BY 1")
    assert (found[MEMO][0], found[MEMO].isna().tolist()) == (memo, [False, True])
    assert found[["job", "as_of"]].astype(str).to_numpy().tolist() == [["first", "2027-03-02"]] * 2
