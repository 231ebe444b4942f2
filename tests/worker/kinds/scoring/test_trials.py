"""What-if runs, and scores that were replaced, are not decisions."""

import re

import pytest

from svmq import InputError, UsageError
from tests.support.data import loans, save
from tests.support.nights import Night
from tests.support.waiting import wait_for
from tests.support.warehouse import Warehouse
from tests.support.webhook import webhook_receiver


def judged(client, ref, outcomes, **options):
    result = client.backtest(ref, outcomes, **options).wait().result
    return {each["version"]: each["rows"] for each in result["versions"]}


def test_a_what_if_run_is_audited_but_tested_only_when_its_version_is_named(client, svmq, http, two_versions):
    model, book = two_versions, loans(200, seed=5)
    printed = svmq("score", f"{model}:2", save(book, "book.csv"), "-o", "what-if.csv")
    with pytest.raises(InputError, match=f"made no decisions.*as in {model}:2"):
        client.backtest(model, book)

    real = client.score(f"{model}:1", book).wait()

    assert "This run is a trial" in printed
    assert [job["trial"] for job in client.jobs.list(model=model, kind="score")] == [False, True]
    assert (judged(client, model, book), judged(client, f"{model}:2", book)) == ({1: 200}, {2: 200})
    assert [(each["job"] == real.id, each["trial"]) for each in client.audit(model, book.id[0])] == [
        (True, False),
        (False, True),
    ]
    assert svmq("audit", model, book.id[0]).count("a trial, not a decision") == 1
    page = http.post("/applicants", data={"model": model, "id": book.id[0]}, follow_redirects=True).text
    assert page.count("This was a what-if run") == 1


def test_either_can_be_declared_and_only_decisions_are_monitored_and_rolled_back(
    client, svmq, http, two_versions
):
    model, book = two_versions, save(loans(200, seed=5), "book.csv")
    svmq("score", f"{model}:2", book, "--decision", "-o", "early.csv")
    early = client.jobs.list(model=model)[0]["id"]
    client.models.promote(f"{model}:2")
    stressed = loans(400, seed=6).eval("debt = debt / 2 + 0.5")
    trial = client.score(model, stressed, trial=True).wait()

    assert trial.result["drift"]["columns"]["debt"]["flagged"]
    assert f"Drift in {model}<" not in http.get("/").text
    assert [run["id"] for run in client.models.rollback(model)["runs"]] == [early]
    with pytest.raises(UsageError, match="not both"):
        client.score(model, book, trial=True, decision=True)


def test_the_dashboard_can_score_a_trial_and_offers_a_version_to_backtest(client, http, two_versions):
    dataset = client.score(two_versions, loans(50, seed=5)).wait().data["dataset_id"]

    form = {"kind": "score", "model": two_versions, "trial": "true"}
    page = http.post(f"/new/{dataset}", data=form, follow_redirects=True).text

    assert "This run is a trial" in page
    assert f'value="{two_versions}:2"' in http.get(f"/new/{dataset}?kind=backtest").text


def test_a_rerun_replaces_its_slots_decisions_and_those_of_its_shadow(
    client, scheduler, two_versions, tmp_path
):
    model, book = two_versions, loans(400, seed=2)
    client.models.promote(f"{model}:2")
    with webhook_receiver() as receiver:
        night = Night(client, model, tmp_path, receiver)
        night.add(model, shadow=f"{model}:1")
        first = night.run(book, "published")
        second = night.run(book[:380], "published", again=first["id"])
        for run in (first, second):
            wait_for(lambda run=run: client.jobs.get(run["shadow_job_id"]).state == "succeeded", "the shadow")
        client.schedules.remove(model)

    assert (judged(client, model, book), judged(client, f"{model}:1", book)) == ({2: 380}, {1: 380})
    assert [(each["trial"], each["replaced_by"]) for each in client.audit(model, book.id[0])] == [
        (False, None),
        (False, second["job_id"]),
    ]
    assert [run["id"] for run in client.models.rollback(model)["runs"]] == [second["job_id"]]


def test_an_audit_says_whether_the_scores_reached_their_output(client, svmq, credit, monkeypatch, tmp_path):
    monkeypatch.setenv("SVMQ_CONNECTION_DW", url := f"sqlite:///{tmp_path}/dw.db")
    warehouse, book = Warehouse(url), loans(5, seed=4711)
    warehouse.put("book", book)
    client.score("credit", book, "sql://dw/scores").wait()
    warehouse.run("CREATE UNIQUE INDEX once ON scores (id)")
    job = client.score("credit", book, "sql://dw/scores", detach=True)

    def delivered():
        return [each["delivered"] for each in client.audit("credit", book.id[0])]

    wait_for(lambda: job.refresh().state == "succeeded", "the job")
    assert delivered() == [None, True]
    with pytest.raises(InputError):
        job.wait()
    assert delivered() == [False, True]
    printed = " ".join(svmq("audit", "credit", book.id[0]).split())
    assert re.search(r"were not written to sql://dw/scores\. .*cannot be written", printed)
    warehouse.run("DROP INDEX once")
    job.download("sql://dw/scores")
    with pytest.raises(UsageError):
        job.download(tmp_path / "scores.docx")
    assert delivered() == [True, True]
