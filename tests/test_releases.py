"""What each release stored must open, whole, in this one.

The archives in releases/ were written by their release's own commands, and are never written again.
releases/write.py writes a full one and says what it holds. These tests use only what a user can: the command,
the client and HTTP. An answer may gain fields, but what it said must stay.
"""

import hashlib
import io
import math
import shutil
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace

import httpx
import pandas as pd
import pytest

from tests.releases.answers import AUDITED_ID, ask
from tests.releases.policies import BACKTEST, BLEND, NOTICES
from tests.releases.unfinished import TOL
from tests.releases.unpacking import unpack
from tests.releases.warehouse import CONNECTION, warehouse_in
from tests.support.data import loans
from tests.support.site import Site, wait_for_log
from tests.support.waiting import PATIENCE_SECONDS, wait_for
from tests.support.webhook import webhook_receiver

ROOT = Path(__file__).parent.parent
RELEASES = ROOT / "tests" / "releases"
FROZEN = {
    "migrations/versions/0001_initial.py": "e5d58a0a629ad85565f26e99a5b2c563ba1577f3073edfe0c2222bfe243ebdd7",
    "tests/releases/0.1.0.tar.gz": "edc47d96015c4c95145177002639193a2a8cbb697917a26e0f9a68b556d70246",
    "tests/releases/0.1.0-full.tar.xz": "606a33c5ad7a4b4836c29f06130ece669bef81f58661f56a026a7abe819f2bb6",
    "migrations/versions/0002_second_release.py": (
        "17fe0c1d472d96ab0bbfd61498620ac6fd72fb339d4a66a50506990938f26a57"
    ),
    "tests/releases/0.2.0-full.tar.xz": "e28c6d214da2f58a57a8c39d5dd811afe050f23ea466aa546139d79c6712b7fe",
}
TOLERANCE = 1e-4
POINTS_TOLERANCE = 0.011  # Points are rounded to hundredths.

OF_A_BACKTEST = ("matched", "metrics", "overall", "periods", "versions", "grades", "segments")
# Newest first, so that an archive has the same place in both lists, and pytest sets it up only once.
ARCHIVES = sorted(RELEASES.glob("*-full.tar.xz"), reverse=True)
FIRST = RELEASES / "0.1.0-full.tar.xz"
since_0_2_0 = pytest.mark.parametrize(
    "archive", [path for path in ARCHIVES if path != FIRST], indirect=True, ids=lambda path: path.name
)


@pytest.fixture(scope="module", params=ARCHIVES, ids=lambda path: path.name)
def archive(request):
    return request.param


@pytest.fixture(scope="module", params=[pytest.param("sqlite", marks=pytest.mark.server), "postgresql"])
def old(request, archive, tmp_path_factory):
    """The upgraded installation at work. What it showed before any work was done is kept, in `at_first`."""
    database = {}
    if request.param == "postgresql":
        database["database_url"] = request.getfixturevalue("postgres").new_database()
    with webhook_receiver() as receiver, pytest.MonkeyPatch.context() as patch:
        folder, facts = unpack(archive, tmp_path_factory.mktemp("release"), receiver.url, **database)
        patch.setenv(CONNECTION, warehouse_in(folder).url)
        allowed = {"allowed_roots": str(folder / "exchange"), "allowed_webhooks": receiver.url}
        with Site(folder, **database, **allowed) as site:
            site.run("db", "upgrade")
            url, key = site.start_api().url, facts["keys"]["operator"]
            client = site.client(url=url, api_key=key)
            with httpx.Client(
                base_url=url, headers=bearer(key), timeout=PATIENCE_SECONDS, trust_env=False
            ) as http:
                at_first = SimpleNamespace(
                    answers={route: ask(http, route) for route in facts["answers"]},
                    audit=client.audit("credit", AUDITED_ID),
                    pages={page: http.get(page).status_code for page in dashboard_pages(facts)},
                )
                site.start_worker()
                wait_for_log(site.start("scheduler"), "scheduler_ready")
                yield SimpleNamespace(
                    **facts | {"folder": folder},
                    is_first=archive == FIRST,
                    site=site,
                    url=url,
                    client=client,
                    http=http,
                    receiver=receiver,
                    at_first=at_first,
                )


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def listed(answers, things):
    return answers[f"/v1/{things}?limit=1000"]["items"]


def dashboard_pages(facts):
    yield from ("/", "/jobs", "/models", "/schedules", "/dead-letters")
    yield from (f"/jobs/{job['id']}" for job in listed(facts["answers"], "jobs"))
    yield from (f"/models/{ref.replace(':', '?version=')}" for ref in facts["versions"])
    yield from (f"/schedules/{schedule['name']}" for schedule in listed(facts["answers"], "schedules"))


def changes(then, now, tolerance=0.0, place=""):
    """Each place at which `now` no longer says what `then` did."""
    if isinstance(then, dict) and isinstance(now, dict):
        found = [f"{place} {name} is gone" for name in then if name not in now]
        pairs = {name: (then[name], now[name]) for name in then if name in now}
    elif isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        found, pairs = [], dict(enumerate(zip(then, now, strict=True)))
    else:
        numbers = isinstance(then, float) and isinstance(now, int | float)
        same = math.isclose(then, now, abs_tol=tolerance) if numbers else then == now
        return [] if same else [f"{place} was {then!r:.200} and is {now!r:.200}"]
    return found + [c for name, pair in pairs.items() for c in changes(*pair, tolerance, f"{place} {name}")]


def only(fields, *names):
    return {name: fields[name] for name in names if name in fields}


def assert_same_scores(now, then, what="the scores"):
    """A note may gain warnings, and the file may gain columns."""
    then = pd.read_csv(then).drop(columns="note")
    now = pd.read_csv(now)[then.columns]
    for column in then:
        tolerance = POINTS_TOLERANCE if column == "points" else TOLERANCE
        pd.testing.assert_series_equal(
            now[column], then[column], atol=tolerance, rtol=0, obj=f"{what}, {column}"
        )


def download(old, job_id):
    return old.http.get(f"/v1/jobs/{job_id}/scores").raise_for_status().content


def scores_then(old, name):
    return old.folder / "scores" / f"{name}.csv"


def assert_ends_with_scores(old, job, name, what="the scores"):
    job.wait(PATIENCE_SECONDS)
    assert_same_scores(io.BytesIO(download(old, job.id)), scores_then(old, name), what)


def wait_for_output(old, schedule, job_id):
    def published():
        runs = old.client.schedules.runs(schedule)
        return [run for run in runs if (run["job_id"], run["state"]) == (job_id, "published")]

    return Path(wait_for(published, f"{schedule} to publish")[0]["output"])


def test_what_was_released_is_frozen():
    archives = {str(path.relative_to(ROOT)) for path in RELEASES.glob("*.tar.*")}

    assert archives <= FROZEN.keys()
    assert {name: hashlib.sha256((ROOT / name).read_bytes()).hexdigest() for name in FROZEN} == FROZEN


def test_the_first_small_archive_opens_and_scores_the_same(site):
    shutil.unpack_archive(RELEASES / "0.1.0.tar.gz", site.folder, filter="data")
    site.run("db", "upgrade")
    client, then = site.client(), site.folder / "scores.csv"
    (scored,), (trained,) = (client.jobs.list(kind=kind) for kind in ("score", "train"))

    client.jobs.get(scored["id"]).download(site.folder / "stored.csv")
    client.score(
        "credit", site.folder / "tonight.csv", site.folder / "now.csv", reasons="all", max_rejects=0.1
    ).wait()
    client.jobs.get(trained["id"]).save_report(site.folder / "report.html")

    assert (site.folder / "stored.csv").read_bytes() == then.read_bytes()
    assert_same_scores(site.folder / "now.csv", then)
    assert [decision["matches"] for decision in client.audit("credit", "L1-000002")] == [True, True]
    assert [change["action"] for change in client.models.history("credit")] == ["promote"]
    assert client.schedules.get("nightly")["spec"]["timezone"] == "Europe/Berlin"
    assert [key["role"] for key in client.keys.list()] == ["read"]


def test_every_record_reads_as_it_did(old):
    """Jobs, tasks, manifests, dead letters, versions, history, traffic, schedules, runs, alerts and keys."""
    assert changes(old.answers, old.at_first.answers) == []


def test_every_dashboard_page_opens(old):
    assert {page: status for page, status in old.at_first.pages.items() if status != 200} == {}


def test_every_report_renders(old):
    jobs = [j for j in listed(old.answers, "jobs") if j["kind"] != "score" and j["state"] == "succeeded"]

    later_kinds = set() if old.is_first else {"adjust", "backtest"}
    assert {job["kind"] for job in jobs} == {"train", "search", "evaluate"} | later_kinds
    for job in jobs:
        report = old.http.get(f"/v1/jobs/{job['id']}/report")
        assert report.status_code == 200, job
        assert job["model"] in report.text


def test_stored_scores_download_with_the_same_bytes(old):
    jobs = [j["id"] for j in listed(old.answers, "jobs") if (j["kind"], j["state"]) == ("score", "succeeded")]

    assert jobs
    assert [job for job in jobs if download(old, job) != scores_then(old, job).read_bytes()] == []


def test_every_decision_is_audited_as_it_was(old):
    """Scores that never reached their output are no decision, so an audit may leave them out."""
    then = {found["job"]: found for found in old.audit if old.reached.get(found["job"], True)}
    now = {found["job"]: found for found in old.at_first.audit}
    record = ("decided_at", "model", "model_version", "file", "row", "inputs", "stored", "reasons")

    assert then
    assert changes({job: only(found, *record) for job, found in then.items()}, now, TOLERANCE) == []
    assert [found["differences"] for found in now.values() if not found["matches"]] == []


def test_an_audit_tells_what_reached_its_output(old):
    said = {found["job"]: found["delivered"] for found in old.at_first.audit}
    # 0.1.0 forgot a job's fate when its slot was run again or its schedule removed.
    untraced = {fate for fate in old.scheduled if ", then " in fate and old.is_first}

    assert len(untraced) == (3 if old.is_first else 0)
    assert {fate: said.get(job, False) for fate, job in old.scheduled.items()} == {
        fate: None if fate in untraced else old.reached[job] for fate, job in old.scheduled.items()
    }


def test_every_version_scores_the_same(old):
    jobs = {
        ref: old.client.score(ref, old.folder / version["input"], reasons="all")
        for ref, version in old.versions.items()
    }

    for ref, job in jobs.items():
        assert_ends_with_scores(old, job, old.versions[ref]["job"], ref)


def test_every_export_imports_and_scores_the_same(old):
    jobs = {}
    for ref, version in old.versions.items():
        # A model's versions come in order, so each gets its old number.
        old.client.models.import_file(old.folder / version["export"], f"copy-of-{ref.partition(':')[0]}")
        jobs[ref] = old.client.score(f"copy-of-{ref}", old.folder / version["input"], reasons="all")

    for ref, job in jobs.items():
        assert_ends_with_scores(old, job, old.versions[ref]["job"], ref)


def test_online_a_model_goes_on_reading_na_and_postal_codes_as_it_learned_them(old):
    version = old.versions["abroad:1"]
    rows = pd.read_csv(old.folder / version["input"], dtype=str, keep_default_na=False)

    answer = old.client.predict("abroad", rows.to_dict("records"))

    assert {"NA", "02134"} <= {*rows["country"], *rows["postal_code"]}
    assert [row["margin"] for row in answer["predictions"]] == pytest.approx(
        pd.read_csv(scores_then(old, version["job"]))["margin"].tolist(), abs=TOLERANCE
    )


def test_keys_keep_their_roles(old):
    routes = ("/v1/jobs", f"/v1/jobs/{old.jobs['portal']}/scores", "/v1/models/credit/export", "/v1/keys")

    statuses = {
        name: [old.http.get(route, headers=bearer(key)).status_code for route in routes]
        for name, key in old.keys.items()
    }

    later_roles = {"kiosk": [200, 403, 403, 403], "validator": [200, 200, 403, 403]}
    assert statuses == ({} if old.is_first else later_roles) | {
        "reader": [200, 403, 403, 403],
        "portal": [200, 200, 403, 403],
        "modeller": [200, 200, 200, 403],
        "operator": [200, 200, 200, 200],
        "leaver": [401, 401, 401, 401],
    }


def test_an_idempotency_key_still_gives_its_job(old):
    portal = old.site.client(url=old.url, api_key=old.keys["portal"])

    job = portal.score("credit", old.folder / "inputs" / "loans-new.csv", idempotency_key="monday")

    assert job.id == old.jobs["portal"]


def test_a_held_job_can_be_released(old):
    job = old.client.jobs.get(old.jobs["held"]).release("Checked")

    assert download(old, job.id) == scores_then(old, job.id).read_bytes()


def test_a_dead_letter_replays(old):
    (letter,) = listed(old.answers, "dead-letters")
    assert [each["id"] for each in old.client.dead_letters.list()] == [letter["id"]]

    job = old.client.dead_letters.replay(letter["id"])

    assert_ends_with_scores(old, job, old.jobs["dead"])


def test_an_unfinished_scoring_job_ends_as_it_would_have(old):
    job = old.client.jobs.get(old.jobs["score"])

    assert_ends_with_scores(old, job, job.id)
    then = only(old.endings[job.id], "rows", "scored", "rejected", "predictions", "drift", "holds")
    assert changes(then, job.result, TOLERANCE) == []


def test_an_unfinished_evaluation_ends_as_it_would_have(old):
    job = old.client.jobs.get(old.jobs["evaluate"]).wait(PATIENCE_SECONDS)

    then = only(old.endings[job.id], "rows", "scored", "metrics", "against", "changes")
    assert changes(then, job.result, TOLERANCE) == []


@pytest.mark.parametrize(("how", "file"), [("search", "loans"), ("paused", "noise")])
def test_unfinished_training_makes_the_model_that_it_would_have(old, how, file):
    job = old.client.jobs.get(old.jobs[how]).wait(PATIENCE_SECONDS)

    then = only(old.endings[job.id], "model", "version", "params", "columns", "metrics", "candidates")
    assert changes(then, job.result, TOLERANCE) == []
    scoring = old.client.score(then["model"], old.folder / "inputs" / f"{file}-new.csv")
    assert_ends_with_scores(old, scoring, then["model"])


def assert_trains_as_a_new_job_would(old, how, file, **options):
    """The default recipe improves from release to release, so its model is this release's."""
    job = old.client.jobs.get(old.jobs[how]).wait(PATIENCE_SECONDS)

    new = old.client.train(old.folder / "inputs" / file, name=f"new-{how}", tol=TOL, **options)

    then = only(old.endings[job.id], "model", "version", "columns", "rows")
    assert changes(then, job.result) == []
    assert job.result["params"]["kernel"] == old.endings[job.id]["params"]["kernel"]
    expected = only(new.wait(PATIENCE_SECONDS).result, "params", "metrics", "importance")
    assert changes(expected, job.result) == []
    return job


def test_a_queued_training_makes_the_model_that_it_asked_for(old):
    kernel = old.endings[old.jobs["queued"]]["params"]["kernel"]
    named = {"kernel": kernel} if kernel == "laplacian" else {}  # That was the default of 0.1.0.

    job = assert_trains_as_a_new_job_would(
        old, "queued", "loans.csv", target="outcome", id="id", cv=2, **named
    )

    if named:
        assert changes(only(old.endings[job.id], "params", "metrics"), job.result, TOLERANCE) == []
        assert_ends_with_scores(
            old, old.client.score("queued", old.folder / "inputs" / "loans-new.csv"), "queued"
        )


@since_0_2_0
def test_a_training_that_was_choosing_its_blend_makes_the_model_that_it_asked_for(old):
    assert_trains_as_a_new_job_would(old, "blending", "spiral.csv", **BLEND)


def test_a_fit_that_had_used_its_time_budget_has_the_whole_budget_again(old):
    """It starts again, so with no time left it would end after one step."""
    job = old.client.jobs.get(old.jobs["overdue"]).wait(PATIENCE_SECONDS)

    (fit,) = job.result["fits"]
    attempts = [attempt for task in job.tasks() for attempt in task["attempts"]]
    restarted = max(each["ended_at"] for each in attempts if "starts again" in (each["summary"] or ""))
    worked = datetime.fromisoformat(job.data["finished_at"]) - datetime.fromisoformat(restarted)
    assert fit["converged"] or worked.total_seconds() >= job.data["spec"]["time_budget"]


def test_a_held_run_is_published_once_released(old):
    job = old.client.jobs.get(old.scheduled["held"]).release("Checked")

    assert wait_for_output(old, "nightly", job.id).read_bytes() == scores_then(old, job.id).read_bytes()


def test_an_undelivered_run_is_published_once_it_can_be(old):
    job_id = old.scheduled["undelivered"]

    (old.folder / "exchange" / "blocked" / "out").unlink()

    assert wait_for_output(old, "blocked", job_id).read_bytes() == scores_then(old, job_id).read_bytes()


def test_the_pending_alert_is_sent_and_the_delivered_one_is_not(old):
    def about(fate):
        return [alert["event"] for alert in old.receiver.alerts if alert["job"] == old.scheduled[fate]]

    assert wait_for(lambda: about("undelivered"), "the alert") == ["failed"]
    assert about("held") == []


def test_a_schedule_runs_another_night(old):
    version, exchange = old.versions["credit:1"], old.folder / "exchange" / "overtaken"
    shutil.copy(old.folder / version["input"], exchange / "book.csv")
    shutil.rmtree(exchange / "out")

    old.client.schedules.run("overtaken")

    wait_for((exchange / "out" / "scores.csv").exists, "the scores")
    assert_same_scores(exchange / "out" / "scores.csv", scores_then(old, old.jobs["portal"]))


def result_then(old, how):
    return old.answers[f"/v1/jobs/{old.jobs[how]}"]["result"]


@since_0_2_0
def test_the_later_roles_still_allow_what_the_ones_below_them_do_not(old):
    def status(name, route, **body):
        return old.http.post(route, json=body, headers=bearer(old.keys[name])).status_code

    rows, notices = [{"income": 41_000, "debt": 0.4, "region": "north"}], old.jobs["in a table"]

    assert [status(name, "/v1/models/steady/predict", rows=rows) for name in ("reader", "kiosk")] == [
        403,
        200,
    ]
    assert [
        old.http.get(f"/v1/jobs/{notices}/scores", headers=bearer(old.keys[name])).status_code
        for name in ("portal", "validator")
    ] == [403, 200]


@since_0_2_0
def test_adverse_reasons_grades_and_segments_come_out_the_same(old):
    job = old.client.score("steady:4", old.folder / "inputs" / "book.parquet", **NOTICES)

    assert_ends_with_scores(old, job, old.jobs["notices"])
    scores, segments = job.to_frame(), result_then(old, "notices")["segments"]
    assert (set(scores["grade"]), len(segments)) == ({"A", "B", "C"}, 3)
    assert {"R1", "R2"} <= set(scores["reason_code_1"])
    assert changes(segments, job.result["segments"], TOLERANCE) == []


@since_0_2_0
def test_an_evaluation_still_knows_the_protected_groups(old):
    job = old.client.evaluate("steady:4", old.folder / "inputs" / "book.parquet", by="region")

    then = only(result_then(old, "groups"), "metrics", "segments", "protected")
    assert len(then["protected"]) == 2
    assert changes(then, job.wait(PATIENCE_SECONDS).result, TOLERANCE) == []


@since_0_2_0
def test_a_new_training_inherits_directions_special_values_and_policy(old):
    job = old.client.train(old.folder / "inputs" / "book.parquet", "outcome", name="steady", id="id", cv=2)

    then, now = old.answers["/v1/models/steady:4"], job.wait(PATIENCE_SECONDS).result
    declared = {"increasing": ["debt"], "decreasing": ["income"], "special": {"income": [-9, -1]}}
    assert only(now["params"], *declared) == declared
    assert (now["grades"], now["reason_codes"]) == (then["grades"], then["reason_codes"])
    assert "sex" not in now["columns"]


@since_0_2_0
def test_a_back_test_finds_the_same_in_the_stored_decisions(old):
    job = old.client.backtest("steady", old.folder / "inputs" / "book.parquet", **BACKTEST)

    then = only(result_then(old, "backtest"), *OF_A_BACKTEST)
    assert then["matched"] == 150
    assert changes(then, job.wait(PATIENCE_SECONDS).result, TOLERANCE) == []


@since_0_2_0
@pytest.mark.parametrize(
    ("how", "fields"),
    [
        ("adjusting", ("adjusted", "cutoff", "approval_rate", "grades", "protected")),
        ("backtesting", OF_A_BACKTEST),
    ],
)
def test_the_later_kinds_of_unfinished_job_end_as_they_would_have(old, how, fields):
    job = old.client.jobs.get(old.jobs[how]).wait(PATIENCE_SECONDS)

    assert changes({name: old.endings[job.id][name] for name in fields}, job.result, TOLERANCE) == []


@since_0_2_0
def test_a_table_gains_a_released_runs_rows_and_not_a_delivered_runs_again(old):
    delivered, held = old.jobs["in a table"], old.jobs["held from a table"]

    old.client.jobs.get(delivered).download("sql://dw/scores")
    old.client.jobs.get(held).release("Checked")

    wait_for_output(old, "warehouse", held)
    rows = warehouse_in(old.folder).frame("SELECT * FROM scores")
    assert rows["job"].value_counts().to_dict() == {delivered: 150, held: 150}
    assert_same_scores(io.StringIO(rows[rows["job"] == held].to_csv()), scores_then(old, held))


@since_0_2_0
def test_a_schedule_still_knows_the_book_that_it_last_read_from_a_table(old):
    run_id = old.client.schedules.run("warehouse")["id"]

    def ended():
        (run,) = (run for run in old.client.schedules.runs("warehouse") if run["id"] == run_id)
        return run["state"] not in ("waiting", "running") and run

    run = wait_for(ended, "the run to end")
    assert (run["state"], "identical" in run["error"]) == ("held", True)


@pytest.mark.parametrize(
    ("model", "named"), [("poly", {"kernel": ["poly"], "degree": [2]}), ("weighted", {})]
)
def test_a_new_training_inherits_the_form_that_was_named_and_no_default(old, model, named):
    job = old.client.train(loans(200), "outcome", name=model, id="id", cv=2)

    inherited = job.wait(PATIENCE_SECONDS).result["inherited"]
    assert {name: inherited[name] for name in ("kernel", "degree") if name in inherited} == named
