"""The commands around the nightly run, as people read them."""

import json

from tests.support.data import loans, save
from tests.support.waiting import wait_for


def test_a_schedule_can_be_added_run_paused_and_removed(svmq, credit, scheduler, name, tmp_path):
    save(loans(100, seed=6), tmp_path / "book.csv")
    paths = ("--input", "book.csv", "-o", "scores.csv", "--settle-seconds", 0)

    added = svmq(
        "schedules",
        "add",
        name,
        "--model",
        "credit",
        "--cron",
        "30 2 1 1 *",
        "--timezone",
        "Asia/Tokyo",
        *paths,
    )
    svmq("schedules", "run", name)

    assert "-01-01 02:30 JST" in added
    wait_for(lambda: "published" in svmq("schedules", "runs", name), "the run to be published")
    assert (tmp_path / "scores.csv").exists()
    assert "is paused" in svmq("schedules", "pause", name)
    assert "paused" in svmq("schedules", "list")
    assert "next runs at" in svmq("schedules", "resume", name)
    svmq("schedules", "remove", name)
    assert "There is no schedule" in svmq("schedules", "runs", name, expect=3)


def test_adding_a_schedule_with_nothing_running_names_svmq_up(site, client, credit):
    client.models.export("credit", site.folder / "credit.json")
    site.client().models.import_file(site.folder / "credit.json")

    added = site.run(
        "schedules", "add", "n", "--model", "credit", "--cron", "0 2 * * *", "--input", "a.csv", "-o", "b.csv"
    )

    assert "svmq up" in added.stderr


def test_an_audit_shows_the_inputs_the_reasons_and_the_check(svmq, client, credit):
    client.score("credit", loans(10, seed=77)).wait()

    shown = svmq("audit", "credit", "L77-000003")

    assert all(
        text in shown
        for text in ("by credit:1", "row 4", "the same", "Top reasons", str(loans(10, seed=77).debt[3]))
    )
    assert "No retained run" in svmq("audit", "credit", "nobody", expect=3)
    assert "Would free 0.0 MB" in svmq("prune", "--dry-run")


def test_keys_can_be_made_listed_and_revoked(svmq, name):
    key = json.loads(svmq("keys", "create", name, "--role", "score", "--json"))["key"]

    assert "is revoked" in svmq("keys", "revoke", name)
    assert (name in (listed := svmq("keys", "list")), key in listed) == (True, False)
    assert "is taken" in svmq("keys", "create", name, "--role", "read", expect=2)


def test_a_canary_is_shown_beside_its_champion(svmq, remote, two_versions):
    assert f"{two_versions}:2 answers 50% of online requests" in svmq(
        "models", "canary", f"{two_versions}:2", "--share", 0.5
    )

    wait_for(lambda: remote.predict(two_versions, loans(40))["model_version"] is None, "the canary to answer")

    wait_for(lambda: "challenger" in svmq("models", "canary", two_versions), "its traffic to show")
