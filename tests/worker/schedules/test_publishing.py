"""What counts as published, and the record of each delivery."""

import json
import re
from contextlib import suppress
from pathlib import Path

import pytest
from sqlalchemy import update

from svmq import NotFoundError, UsageError
from svmq.core.errors import ConflictError
from svmq.host.locks import locked
from svmq.store.db import leases
from svmq.store.db.tables import Delivery
from tests.support.data import blobs, loans, read_rows, save
from tests.support.nights import Night
from tests.support.waiting import wait_for


def in_cents(seed=1):
    return loans(400, seed).eval("income = income * 100")


def audited(client, model, seed):
    return {found["job"]: found["delivered"] for found in client.audit(model, f"L{seed}-000007")}


def delivery(client, job_id, **facts):
    def arrived():
        found = client.jobs.get(job_id).delivery
        return all(text in found[fact] for fact, text in facts.items()) and found

    return wait_for(arrived, f"the delivery to show {facts}")


@pytest.fixture
def second(night, client, tmp_path):
    other = Night(client, f"{night.name}-second", tmp_path, night.receiver)
    yield other
    with suppress(NotFoundError):
        client.schedules.remove(other.name)


def test_undelivered_and_superseded_runs_are_published_nowhere(night, client, http, two_versions):
    model = two_versions
    client.models.promote(f"{model}:2")
    night.add(model, max_psi=1)
    monday = night.run(in_cents(), "held")
    tuesday = night.run(loans(400, seed=2), "published")
    client.jobs.get(monday["job_id"]).release("Late")
    night.output.write_text("Somebody's notes\n")

    wednesday = night.run(loans(400, seed=3), "failed")

    assert [audited(client, model, seed) for seed in (1, 2, 3)] == [{}, {tuesday["job_id"]: True}, {}]
    assert [run["published"] for run in client.schedules.runs(night.name)] == [False, True, False]
    for seed, shown in ((1, False), (2, True), (3, False)):
        page = http.post(
            "/applicants", data={"model": model, "id": f"L{seed}-000007"}, follow_redirects=True
        ).text
        assert ("reproduced" in page) == shown
    psi = client.jobs.get(tuesday["job_id"]).result["drift"]["columns"]["income"]["psi"]
    assert f'svmq_drift_psi{{column="income",model="{model}"}} {psi}' in http.get("/metrics").text
    # The gates compare with Tuesday's file, so Wednesday's is no repeat.
    thursday = night.run(None, "failed")
    undone = client.models.rollback(model)
    assert [job["id"] for job in undone["runs"]] == [tuesday["job_id"]]
    assert [job["id"] for job in undone["pending"]] == [wednesday["job_id"], thursday["job_id"]]
    for run in (wednesday, thursday):
        client.jobs.get(run["job_id"]).cancel()


def test_a_last_run_that_was_superseded_is_not_counted_and_its_release_says_so(night, client, remote, http):
    night.add()
    run = night.run(in_cents(), "held")
    night.output.parent.mkdir()
    newer = client.score("credit", loans(5), night.output).wait()

    answer = remote.jobs.get(run["job_id"]).release("Late").delivery

    assert (answer["state"], answer["delivered_at"]) == ("superseded", None)
    assert (
        f"Nothing was published. {night.output} holds the scores of a newer job, {newer.id}"
        in answer["message"]
    )
    assert (night.wait_until(run["id"])["state"], len(read_rows(night.output))) == ("superseded", 5)
    home = http.get("/").text
    assert re.search(f"The run of {night.name} for [^<]+ did not publish", home)
    last = [
        each["last_run"]["state"]
        for each in client.schedules.list()
        if each["last_run"] and not each["paused"]
    ]
    assert f">{last.count('published')} of {len(last)}<" in home
    assert f'svmq_schedule_missed{{schedule="{night.name}"}} 1.0' in http.get("/metrics").text


def test_an_earlier_slot_is_warned_of_the_newer_scores_at_its_output(night, client, svmq):
    night.add()
    monday = night.run(in_cents(), "held")
    tuesday = night.run(loans(400, seed=2), "published")
    warning = f"A newer job, {tuesday['job_id']}, has written"

    assert warning in client.jobs.get(monday["job_id"]).delivery["message"]
    assert warning in svmq("schedules", "run", night.name, "--again", monday["id"])

    night.wait_until(monday["id"], state="superseded")


def test_each_try_of_a_slot_keeps_its_record_also_once_the_schedule_is_gone(
    night, client, two_versions, http
):
    night.add(two_versions)
    night.output.parent.touch()
    first = night.run(loans(100, seed=1), "failed")
    client.schedules.run(night.name, first["id"])
    night.output.parent.unlink()
    second = night.wait_until(first["id"], state="published")
    third = night.run(loans(100, seed=1), "published", again=first["id"])
    assert [each["state"] for each in third["deliveries"]] == ["delivered", "delivered", "abandoned"]
    assert http.get(f"/schedules/{night.name}").text.count("An earlier try") == 2
    night.output.write_text("Somebody's notes\n")
    last = night.run(loans(100, seed=2), "failed")

    client.schedules.remove(night.name)

    assert audited(client, two_versions, 1) == {second["job_id"]: True, third["job_id"]: True}
    assert audited(client, two_versions, 2) == {}
    assert client.jobs.get(last["job_id"]).delivery["state"] == "abandoned"
    assert client.jobs.get(second["job_id"]).delivery["delivered_at"]


def test_a_published_slot_whose_input_is_gone_stays_published(night):
    night.add(deadline_minutes=0.005)
    run = night.run(loans(100, seed=1), "published")
    night.input.unlink()

    again = night.run(None, "published", again=run["id"])

    assert (again["job_id"], "has not arrived" in again["error"]) == (run["job_id"], True)
    assert f"the scores of job {run['job_id']} stand" in night.only_alert()["cause"]


def test_a_run_released_after_its_schedule_was_removed_reaches_its_output(night, client):
    night.add(overwrite=True)
    job_id = night.run(in_cents(), "held")["job_id"]
    client.schedules.remove(night.name)
    night.output.parent.mkdir()
    night.output.write_text("Somebody's notes\n")

    client.jobs.get(job_id).release("Checked")

    delivery(client, job_id, state="delivered")
    assert json.loads(Path(f"{night.output}.manifest.json").read_text())["job"] == job_id
    assert audited(client, "credit", 1)[job_id] is True


def test_a_run_replayed_after_its_schedule_was_removed_reaches_its_output(
    night, client, service, unruly_export
):
    client.models.import_file(unruly_export, night.name)
    night.add(night.name, max_psi=100)
    service.order("raise always")
    try:
        job_id = night.run(blobs(10), "failed")["job_id"]
    finally:
        service.order(None)
    client.schedules.remove(night.name)

    client.dead_letters.replay(job=job_id)

    delivery(client, job_id, state="delivered")
    assert len(read_rows(night.output)) == len(blobs(10))


def test_a_removed_schedules_run_stays_confined_and_spares_other_files(night, remote, api, http, tmp_path):
    folder = api.roots / night.name
    night.client, night.input, night.output = remote, api.roots / f"{night.name}.csv", folder / "scores.csv"
    night.add(webhook=None)
    job = remote.jobs.get(night.run(in_cents(), "held")["job_id"])
    remote.schedules.remove(night.name)
    (outside := tmp_path / "outside").mkdir()
    folder.symlink_to(outside)

    job.release("Checked")

    delivery(remote, job.id, message="SVMQ_ALLOWED_ROOTS")
    assert f"A run of {night.name} has not reached its output" in http.get("/").text
    (inside := api.roots / f"{night.name}-inside").mkdir()
    (inside / "scores.csv").write_text("Somebody's notes\n")
    (link := api.roots / f"{night.name}-link").symlink_to(inside)
    link.replace(folder)
    delivery(remote, job.id, message="--overwrite")
    assert job.cancel().delivery["state"] == "abandoned"
    assert (list(outside.iterdir()), night.output.read_text()) == ([], "Somebody's notes\n")


@pytest.mark.parametrize(
    ("first", "other"),
    [
        ("out/s.csv", "out/s.csv"),
        ("out/s.csv", "out/../out//./s.csv"),
        ("out/s.csv", "link/s.csv"),
        ("out/s.csv", "linked.csv"),
        ("out/{date}.csv", "out/{date}.csv"),
        ("out/{date}.csv", "link/{date:%Y-%m-%d}.csv"),
        ("out/{date}.csv", "out/{date-1}.csv"),
        ("out/{date:%Y/%d}.csv", "out/{date:%Y}/15.csv"),
    ],
)
def test_a_second_schedule_for_one_output_is_refused(night, second, tmp_path, first, other):
    (tmp_path / "out").mkdir()
    (tmp_path / "link").symlink_to("out")
    (tmp_path / "linked.csv").symlink_to("out/s.csv")
    night.add(output=f"{tmp_path}/{first}")

    with pytest.raises(UsageError, match=f'Schedule "{night.name}" writes'):
        second.add(output=f"{tmp_path}/{other}", cron="30 4 1 1 *", overwrite=True)


@pytest.mark.parametrize(
    ("first", "other"),
    [
        (("0 2 * * *", "a-{date}.csv"), ("0 2 * * *", "b-{date}.csv")),
        (("0 2 * * *", "{date:%d-%H}.csv"), ("0 14 * * *", "{date:%d-%H}.csv")),
        (("0 2 * * 1-5", "{date}.csv"), ("0 2 * * 6,0", "{date}.csv")),
    ],
)
def test_schedules_whose_outputs_never_meet_are_accepted(night, second, client, tmp_path, first, other):
    for schedule, (cron, output) in ((night, first), (second, other)):
        schedule.add(cron=cron, output=tmp_path / output)

    assert {night.name, second.name} <= {schedule["name"] for schedule in client.schedules.list()}


def test_a_link_made_later_does_not_let_one_schedule_replace_anothers_scores(night, second, tmp_path):
    second.input, second.output = tmp_path / "other.csv", tmp_path / "later" / "scores.csv"
    night.add()
    second.add(overwrite=True)
    night.run(loans(100, seed=1), "published")
    second.output.parent.symlink_to(night.output.parent)

    run = second.run(loans(100, seed=2), "failed")

    assert f'holds the scores of schedule "{night.name}"' in run["error"]
    assert read_rows(night.output)[0]["id"] == "L1-000000"


def test_a_rollback_holds_a_run_that_is_about_to_be_written_until_it_is_forced(night, client, two_versions):
    client.models.promote(f"{two_versions}:2")
    night.add(two_versions)
    save(loans(100, seed=1), night.input)
    (folder := night.output.parent).mkdir()

    def scheduler_waits_for_the_folder():
        locks = Path("/proc/locks").read_text().splitlines()
        return any("->" in lock and f":{folder.stat().st_ino} " in lock for lock in locks)

    with locked(folder):
        run_id = client.schedules.run(night.name)["id"]
        wait_for(scheduler_waits_for_the_folder, "the scores to be ready")
        assert client.models.rollback(two_versions)["runs"] == []

    run = night.wait_until(run_id, state="held", error="which a rollback has withdrawn")
    assert list(folder.iterdir()) == []
    client.jobs.get(run["job_id"]).release("Needed", force=True)
    night.wait_until(run_id, state="published")


def test_the_command_and_the_page_say_that_a_release_met_newer_scores(night, svmq, http):
    night.add()
    first, second = (night.run(in_cents(seed), "held")["job_id"] for seed in (1, 3))
    newer = night.run(loans(400, seed=2), "published")["job_id"]

    printed = svmq("jobs", "release", first, "--reason", "Late")
    page = http.post(f"/jobs/{second}/release", data={"reason": "Late"}, follow_redirects=True).text

    for answer in (printed, page):
        assert f"holds the scores of a newer job, {newer}, and was left alone" in answer


def test_scores_that_may_have_arrived_stay_published_after_a_rollback(night, client, service, two_versions):
    client.models.promote(f"{two_versions}:2")
    night.add(two_versions)
    night.output.parent.touch()
    run = night.run(loans(100, seed=1), "failed")
    with service.store().database.write() as session:  # As a scheduler that died while writing leaves it.
        broken_off = {"state": "writing", **leases.ending_turn(Delivery)}
        session.execute(update(Delivery).filter_by(job_id=run["job_id"]).values(broken_off))
    delivery(client, run["job_id"], state="writing", message="broke off")

    undone = client.models.rollback(two_versions)
    delivery(client, run["job_id"], state="unknown")

    assert [job["id"] for job in undone["runs"]] == [run["job_id"]]
    assert list(audited(client, two_versions, 1)) == [run["job_id"]]
    assert "may have arrived" in night.wait_until(run["id"], state="failed", error="withdrawn")["error"]


def test_a_withdrawn_run_that_was_overtaken_is_not_advised_to_run_again(night, client, two_versions):
    client.models.promote(f"{two_versions}:2")
    night.add(two_versions)
    held = night.run(in_cents(), "held")["job_id"]
    newer = night.run(loans(400, seed=2), "published")["job_id"]
    client.models.rollback(two_versions)

    with pytest.raises(ConflictError, match=f"cancel it, as a newer job, {newer}"):
        client.jobs.get(held).release("Late")
