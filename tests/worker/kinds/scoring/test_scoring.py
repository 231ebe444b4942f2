import hashlib
import json
import threading

import pandas as pd
import pytest

from svmq import HeldError, InputError, UsageError
from tests.support.data import loans, read_rows, save

pytestmark = pytest.mark.usefixtures("credit")

VALUES = ["prediction", "p_good", "p_bad", "margin", "points"]


def score(client, data, **options):
    return client.score("credit", data, **options).wait().to_frame()


def test_the_scores_file_has_a_row_for_each_input_row_and_a_manifest(client, tmp_path):
    tonight = save(loans(300, seed=1), tmp_path / "tonight.csv")

    job = client.score("credit", tonight, tmp_path / "scores.csv", keep="region").wait()

    rows = read_rows(tmp_path / "scores.csv")
    assert list(rows[0]) == ["row", "id", "region", "status", "note", *VALUES, "model_version"]
    assert [(row["row"], row["id"]) for row in rows] == [(str(n + 1), f"L1-{n:06}") for n in range(300)]
    by_risk = sorted(rows, key=lambda row: float(row["margin"]))
    assert float(by_risk[0]["p_bad"]) < 0.05 < 0.95 < float(by_risk[-1]["p_bad"])
    assert float(by_risk[0]["points"]) > float(by_risk[-1]["points"])
    manifest = json.loads((tmp_path / "scores.csv.manifest.json").read_text())
    assert (manifest["job"], manifest["rows"], manifest["scored"], manifest["model_version"]) == (
        job.id,
        300,
        300,
        1,
    )
    assert manifest["input"]["sha256"] == hashlib.sha256(tonight.read_bytes()).hexdigest()
    assert not any(drift["flagged"] for drift in manifest["drift"]["columns"].values())


@pytest.mark.parametrize("ending", ["csv", "parquet", "jsonl"])
def test_the_file_is_the_same_for_any_shard_size(service, tmp_path, ending):
    files = []
    for shard_rows in (100_000, 997, 64):
        path = tmp_path / f"{shard_rows}.{ending}"
        job = service.client(shard_rows=shard_rows).score("credit", loans(1100, seed=1), path).wait()
        files.append(path.read_bytes())

    assert job.data["tasks"]["total"] == 18 + 1
    assert files[0] == files[1] == files[2]


def test_one_row_alone_scores_as_it_does_in_a_large_file(client):
    book = loans(100_000, seed=2)

    alone, among = score(client, book[77_777:77_778]), score(client, book)

    assert alone[VALUES].iloc[0].tolist() == among[VALUES].iloc[77_777].tolist()


def test_columns_match_by_name_in_any_order_and_case(client):
    frame = loans(50, seed=1)
    shuffled = frame[["region", "debt", "id", "income"]].assign(extra=1).rename(columns=str.upper)

    assert score(client, shuffled.assign(REGION=frame.region.str.title()))[VALUES].equals(
        score(client, frame)[VALUES]
    )


@pytest.mark.parametrize(
    ("columns", "options", "error", "message"),
    [
        (["income", "region"], {}, InputError, 'no column "debt"'),
        (["income", "debt", "debt", "region"], {}, InputError, '2 columns named "debt"'),
        (["income", "debt", "region"], {"id": "id"}, InputError, 'no column "id"'),
        (["income", "debt", "region", "Status"], {"keep": "status"}, UsageError, '"Status" cannot be kept'),
    ],
)
def test_a_missing_doubled_or_clashing_column_is_refused_by_name(
    client, tmp_path, columns, options, error, message
):
    with pytest.raises(error, match=message):
        client.score("credit", save(loans(5).assign(Status=1)[columns], tmp_path / "in.csv"), **options)


def test_ids_come_back_unchanged_and_a_formula_stays_text(client, tmp_path):
    ids = ["00417", "417", "4E2", "NA", "12345678901234567890", "-1", "=1+1"]
    job = client.score("credit", save(loans(7).assign(id=ids), tmp_path / "in.csv")).wait()

    job.download(tmp_path / "out.csv")
    job.download(tmp_path / "out.jsonl")

    assert [row["id"] for row in read_rows(tmp_path / "out.csv")] == [*ids[:-1], "'=1+1"]
    assert [json.loads(line)["id"] for line in (tmp_path / "out.jsonl").read_text().splitlines()] == ids
    assert job.to_frame()["id"].tolist() == ids


def test_an_unseen_category_and_a_new_gap_are_scored_noted_and_counted_in_drift(client):
    frame = loans(300, seed=1)
    frame.loc[:99, "region"] = "east"
    frame.loc[200, "debt"] = None

    job = client.score("credit", frame, max_unfamiliar=0.5).wait()

    scores = job.to_frame()
    assert set(scores["status"]) == {"scored"}
    assert scores["note"][0] == 'column "region": "east" was not seen in training, or was too rare to learn'
    assert scores["note"][200].startswith('column "debt": the value is missing')
    assert [name for name, drift in job.result["drift"]["columns"].items() if drift["flagged"]] == ["region"]


def test_bad_rows_are_rejected_alone_wherever_they_stand_in_250_000(client, tmp_path):
    lines = [f"N{row},{20_000 + row % 999},{row % 2},north" for row in range(250_000)]
    lines[50_001] = "decimal,12.7,0,north"
    lines[60_000] = "word,oops,0,north"
    lines[99_999] = '"two\nlines",30000,1,south'
    lines[100_000] = "short,30000"
    lines[249_999] = "empty,,,"
    (tmp_path / "in.csv").write_text("id,income,debt,region\n" + "\n".join(lines))

    job = client.score("credit", tmp_path / "in.csv").wait()

    scores = job.to_frame().set_index("id")
    rejected = scores[scores["status"] == "rejected"]
    assert (job.result["rows"], job.result["scored"], job.data["tasks"]["total"]) == (250_000, 249_997, 4)
    assert rejected["row"].to_dict() == {"word": 60_001, "short": 100_001, "empty": 250_000}
    assert rejected["note"]["word"] == 'column "income": "oops" is not a number'
    assert rejected[VALUES].isna().all(axis=None)
    assert scores["row"]["two\nlines"] == 100_000
    exact = score(client, pd.DataFrame({"income": [12.7], "debt": [0], "region": ["north"]}))
    assert scores["margin"]["decimal"] == exact["margin"][0]


def test_too_many_rejections_hold_the_run_until_someone_releases_it(client, tmp_path):
    frame = loans(100).astype({"debt": object})
    frame.loc[:1, "debt"] = "oops"
    job = client.score("credit", frame, tmp_path / "scores.csv")

    with pytest.raises(HeldError, match=r"2 of 100 rows \(2.0%\) were rejected(?s:.*)svmq jobs release"):
        job.wait()
    with pytest.raises(HeldError):
        job.to_frame()
    assert list(tmp_path.iterdir()) == []

    job.release("Two known test rows").wait()

    assert len(read_rows(tmp_path / "scores.csv")) == 100
    assert (
        json.loads((tmp_path / "scores.csv.manifest.json").read_text())["released"]["reason"]
        == "Two known test rows"
    )


def test_income_in_cents_is_named_as_drift_and_held_when_a_limit_is_set(client):
    cents = loans(500, seed=1).assign(income=lambda frame: frame.income * 100)

    assert (
        client.score("credit", cents, max_unfamiliar=1).wait().result["drift"]["columns"]["income"]["flagged"]
    )
    with pytest.raises(HeldError, match=r'PSI is above 0\.25 in column "income"'):
        client.score("credit", cents, max_unfamiliar=1, max_psi=0.25).wait()


def test_a_repeated_key_gives_the_same_job_unless_the_content_differs(client, name):
    first = client.score("credit", loans(5), idempotency_key=name)

    assert client.score("credit", loans(5), idempotency_key=name).id == first.id
    with pytest.raises(UsageError, match=f"belongs to job {first.id}"):
        client.score("credit", loans(6), idempotency_key=name)


def test_closing_a_client_ends_its_servers_thread(site):
    before = set(threading.enumerate())

    with site.client() as client:
        client.jobs.list()
        (server,) = (thread for thread in set(threading.enumerate()) - before if "_run" in thread.name)

    assert not server.is_alive()


def test_a_frames_types_do_not_change_its_scores(client, name):
    frame = loans(120)
    frame = frame.assign(
        debt=pd.to_timedelta((100 * frame.debt).round(), unit="D").astype("timedelta64[ns]"),
        band=pd.qcut(frame.income, 3),
        flag=frame.region == "north",
        branch=pd.Categorical([10, 20, 30] * 40),
        outcome=frame.outcome == "bad",
    )
    trained = client.train(frame, "outcome", name=name, cv=0).wait().result
    retyped = frame.astype(
        {"debt": "timedelta64[s]", "band": str, "flag": int, "branch": int, "outcome": int}
    )[100:]

    scores = client.score(name, retyped).wait().to_frame()

    assert [trained["columns"][column] for column in ("debt", "band", "branch")] == [
        "number",
        "category",
        "category",
    ]
    assert scores.margin.equals(client.score(name, frame).wait().to_frame().margin[100:])
    assert client.predict(name, frame.iloc[100])["predictions"][0]["margin"] == scores.margin[100]
    assert client.evaluate(name, retyped).wait().result["scored"] == 20
