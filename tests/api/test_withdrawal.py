"""A version that was rolled back decides nothing unless someone means it to."""

import json

import pytest

from svmq import HeldError, JobFailedError, NotFoundError, UsageError
from tests.support.data import blobs, loans, read_rows, save
from tests.support.waiting import wait_for


def test_a_withdrawn_version_answers_only_when_pinned_and_is_marked(svmq, remote, two_versions):
    name, second = two_versions, f"{two_versions}:2"
    for alias in ("challenger", "fallback", "champion"):
        remote.models.promote(second, alias=alias)
    run = remote.score(name, loans(5)).wait()
    assert "A rollback would restore version 1." in svmq("models", "show", name)

    undone = remote.models.rollback(name)

    assert (undone["version"], undone["previous_version"], undone["warnings"]) == (1, 2, [])
    for alias in ("challenger", "fallback"):
        with pytest.raises(NotFoundError, match=f"has no {alias}"):
            remote.predict(f"{name}@{alias}", loans(1))
    assert remote.predict(name, loans(1), version=2)["model_version"] == 2
    assert remote.score(second, loans(5, seed=1)).wait().result["holds"] == []
    versions = remote.models.get(name)["versions"]
    assert [(v["withdrawn"], v["aliases"]) for v in versions] == [(True, []), (False, ["champion"])]
    assert (run.refresh().state, run.data["withdrawn"]) == ("succeeded", True)
    assert [decision["withdrawn"] for decision in remote.audit(name, "L0-000001")] == [True]
    assert f"{second} (withdrawn)" in svmq("models", "show", second)
    assert f"{second} (withdrawn)" in svmq("jobs", "list", "--model", name)
    assert svmq("models", "history", name).count("remove") == 2


def test_its_held_run_is_released_only_by_force_and_the_manifest_says_so(
    svmq, client, two_versions, tmp_path
):
    client.models.promote(f"{two_versions}:2")
    job = client.score(two_versions, loans(20).assign(debt=["oops"] + [0.5] * 19))
    with pytest.raises(HeldError):
        job.wait()
    assert f"{two_versions}:2 is withdrawn" in svmq("models", "rollback", two_versions)
    release = ["jobs", "release", job.id, "--reason", "Needed", "-o", "out.csv"]

    refusal = svmq(*release, expect=2)

    assert f"{two_versions}:2, which a rollback has withdrawn: score the file again" in refusal
    assert not (tmp_path / "out.csv").exists()
    svmq(*release, "--force")
    record = json.loads((tmp_path / "out.csv.manifest.json").read_text())["released"]
    assert (record["reason"], record["forced"], record["withdrawn"]) == ("Needed", True, f"{two_versions}:2")


def test_a_job_from_before_the_rollback_is_held_when_it_ends(service, client, unruly_export, name):
    for _ in range(2):
        client.models.import_file(unruly_export, name)
    client.models.promote(f"{name}:2")
    service.order("raise always")
    try:
        jobs = [client.score(ref, blobs(10)) for ref in (name, f"{name}:2")]
        for job in jobs:
            with pytest.raises(JobFailedError):
                job.wait()
    finally:
        service.order(None)
    client.models.rollback(name)

    for job in jobs:
        with pytest.raises(HeldError, match=f"{name}:2, which a rollback has withdrawn"):
            client.dead_letters.replay(job=job.id).wait()
        job.cancel()


def test_no_schedule_publishes_its_scores(client, scheduler, two_versions, tmp_path):
    name, second = two_versions, f"{two_versions}:2"
    for alias in ("challenger", "champion"):
        client.models.promote(second, alias=alias)
    book, blocked = save(loans(300, seed=5), tmp_path / "book.csv"), tmp_path / "blocked"

    def add(role, model, folder=tmp_path, **options):
        places = {"input": book, "output": folder / f"{role}.csv"}
        client.schedules.add(f"{name}-{role}", model, cron="0 0 1 1 *", settle_seconds=0, **places, **options)

    def last_run(role, state):
        def arrived():
            return (run := client.schedules.runs(f"{name}-{role}")[0])["state"] == state and run

        return wait_for(arrived, f"the {role} run to be {state}")

    add("pinned", second)
    add("shadowed", name, shadow=f"{name}@challenger")
    add("late", name, blocked)
    blocked.write_text("A file where the output's folder should be.")
    client.schedules.run(f"{name}-late")
    last_run("late", "failed")

    pinned, shadowed = client.models.rollback(name)["warnings"]

    blocked.unlink()
    assert pinned == f'Schedule "{name}-pinned" is pinned to {second}, so its runs will be held.'
    assert f'"{name}-shadowed"' in shadowed
    for role in ("pinned", "shadowed"):
        client.schedules.run(f"{name}-{role}")
    last_run("shadowed", "published")
    assert {row["model_version"] for row in read_rows(tmp_path / "shadowed.csv")} == {"1"}
    for role in ("pinned", "late"):
        run = last_run(role, "held")
        assert "which a rollback has withdrawn" in run["error"]
        with pytest.raises(UsageError, match=f"svmq schedules run {name}-{role} --again {run['id']}"):
            client.jobs.get(run["job_id"]).release("Looks fine")
        client.jobs.get(run["job_id"]).cancel()
    assert not blocked.exists()
    assert not (tmp_path / "pinned.csv").exists()
    with pytest.raises(UsageError, match="every run would be held"):
        add("new", second)
    for role in ("pinned", "shadowed", "late"):
        client.schedules.remove(f"{name}-{role}")
