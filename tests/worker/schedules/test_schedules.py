"""Scheduled runs, with two real schedulers, a worker and a webhook."""

import json
import os
from datetime import UTC, datetime

import pytest
from sqlalchemy import update

from svmq import UsageError
from svmq.store.db.tables import Run, Schedule
from tests.support.data import loans, read_rows, save
from tests.support.waiting import wait_for


def test_a_slot_scores_its_dated_file_once_with_a_challenger_in_shadow(
    night, client, service, two_versions, tmp_path
):
    added = night.add(
        two_versions,
        input=tmp_path / "{date}.csv",
        output=tmp_path / "{date:%Y}.csv",
        shadow=f"{two_versions}:2",
    )
    year = datetime.fromisoformat(added["next_slot"]).year - 1
    save(loans(500, seed=5), tmp_path / f"{year}-01-01.csv")

    with service.store().database.write() as session:
        slot = datetime(year, 1, 1, tzinfo=UTC).timestamp()
        session.execute(update(Schedule).filter_by(name=night.name).values(next_slot=slot))

    (run,) = wait_for(
        lambda: [run for run in client.schedules.runs(night.name) if run["shadow_predictions"]], "the shadow"
    )
    run = night.wait_until(run["id"], state="published")
    assert {row["model_version"] for row in read_rows(tmp_path / f"{year}.csv")} == {"1"}
    assert json.loads((tmp_path / f"{year}.csv.manifest.json").read_text())["as_of"].startswith(
        f"{year}-01-01"
    )
    assert run["shadow_predictions"]["bad"] > run["predictions"]["bad"]
    assert len(client.jobs.list(model=two_versions, kind="score")) == 2
    assert [decision["model_version"] for decision in client.audit(two_versions, "L5-000007")] == [1]
    assert "s3cret" not in json.dumps(client.schedules.list())
    assert night.receiver.alerts == []


@pytest.mark.parametrize(
    ("tonight", "cause"),
    [
        (loans(600, seed=2).eval("income = income * 100"), 'column "income"'),
        (loans(300, seed=2), "The file has 300 rows, and the last run had 600."),
        (loans(600, seed=1), "identical"),
    ],
    ids=["cents", "half", "identical"],
)
def test_a_suspect_file_is_held_with_one_alert_and_published_once_released(night, client, tonight, cause):
    night.add()
    night.run(loans(600, seed=1), "published")
    night.output.unlink()

    run = night.run(tonight, "held")

    alert = night.only_alert()
    assert (alert["event"], cause in alert["cause"], night.output.exists()) == ("held", True, False)
    assert alert["command"].startswith(f"svmq jobs release {run['job_id']}")
    client.jobs.get(run["job_id"]).release("Checked with the branch")
    night.wait_until(run["id"], state="published")
    assert len(read_rows(night.output)) == len(tonight)


def test_mondays_run_released_after_tuesdays_leaves_tuesdays_scores(night, client):
    night.add()
    monday = night.run(loans(400, seed=1).eval("income = income * 100"), "held")
    night.run(loans(400, seed=2), "published")

    client.jobs.get(monday["job_id"]).release("Late")

    night.wait_until(monday["id"], state="superseded")
    assert read_rows(night.output)[0]["id"] == "L2-000000"
    assert monday["job_id"] not in [decision["job"] for decision in client.audit("credit", "L1-000399")]


def test_a_file_that_is_still_being_copied_is_taken_only_when_whole(night, client):
    night.add(settle_seconds=3)
    lines = iter(loans(20_000, seed=1).to_csv(index=False).splitlines(keepends=True))
    run_id, started = client.schedules.run(night.name)["id"], datetime.now(UTC)

    with night.input.open("w") as file:

        def copy_slowly():
            print(next(lines), end="", file=file, flush=True)
            return (datetime.now(UTC) - started).total_seconds() > 4.5

        wait_for(copy_slowly, "the copy to outlast the time to settle")
        file.writelines(lines)

    night.wait_until(run_id, state="published")
    assert len(read_rows(night.output)) == 20_000


def test_with_a_marker_the_file_is_left_until_the_marker_exists(night, client, tmp_path):
    night.add(marker=tmp_path / "book.done")
    save(loans(100, seed=1), night.input)
    run = night.wait_until(client.schedules.run(night.name)["id"], state="waiting", error="The marker")

    (tmp_path / "book.done").touch()

    assert night.wait_until(run["id"], state="published")["error"] is None


def test_a_file_that_never_comes_raises_one_alert_which_is_retried_and_names_the_way_out(night, scheduler):
    night.add(deadline_minutes=0.005)
    night.receiver.refusals = 2

    run = night.run(None, "missed")

    alert = night.only_alert()
    assert (alert["event"], f"{night.input} has not arrived" in alert["text"]) == ("missed", True)
    assert alert["command"] == f"svmq schedules run {night.name} --again {run['id']}"
    assert night.wait_until(run["id"])["alerts"][0]["tries"] == 3
    assert not any("s3cret" in process.log.read_text() for process in scheduler)
    night.run(loans(100, seed=1), "published", again=run["id"])


def test_an_unusable_file_fails_the_run_and_the_alert_quotes_nothing_from_it(night):
    night.add()

    run = night.run(loans(100).rename(columns={"income": "income of Jo"}), "failed")

    assert night.only_alert()["cause"] == 'The file has no column "income".'
    assert "income of Jo" in run["detail"]


def test_an_output_that_cannot_be_written_raises_an_alert_and_is_tried_again(night):
    night.add()
    night.output.parent.touch()

    run = night.run(loans(100, seed=1), "failed")

    assert "ready but not written" in night.only_alert()["cause"]
    night.output.parent.unlink()
    night.wait_until(run["id"], state="published")


def test_a_remote_callers_schedule_cannot_follow_a_link_out_of_its_root(night, remote, api, tmp_path):
    night.client, night.input, night.output = (
        remote,
        api.roots / f"{night.name}.csv",
        api.roots / "scores.csv",
    )
    night.add(webhook=None)

    night.input.symlink_to(save(loans(100), tmp_path / "private.csv"))

    assert "SVMQ_ALLOWED_ROOTS" in night.run(None, "failed")["error"]


def test_yesterdays_marker_does_not_vouch_for_a_file_that_is_being_replaced(night, client, tmp_path):
    night.add(marker=tmp_path / "book.done", settle_seconds=5)
    (tmp_path / "book.done").touch()
    wait_for(
        lambda: save(loans(100), night.input).stat().st_ctime > (tmp_path / "book.done").stat().st_ctime,
        "a newer file",
    )

    run = night.wait_until(
        client.schedules.run(night.name)["id"], state="waiting", error="may still be growing"
    )

    (tmp_path / "book.done").touch()
    night.wait_until(run["id"], state="published")


def test_a_whole_file_that_is_first_seen_after_the_deadline_gets_its_time_to_settle(night):
    night.add(deadline_minutes=1e-6, settle_seconds=0.5)

    night.run(loans(100, seed=1), "published")


def test_a_schedule_that_is_set_up_anew_still_knows_the_last_file(night, client):
    night.add()
    night.run(loans(100, seed=1), "published")
    client.schedules.remove(night.name)
    night.add()

    assert "identical" in night.run(None, "held")["error"]


def test_the_job_from_before_a_correction_cannot_replace_the_corrected_scores(night, client):
    night.add()
    first = night.run(loans(100, seed=1), "published")
    night.run(loans(100, seed=2), "published", again=first["id"])

    with pytest.raises(UsageError, match="a newer job"):
        client.jobs.get(first["job_id"]).download(night.output)


def test_a_file_without_the_models_id_column_fails_the_run(night):
    night.add()

    run = night.run(loans(seed=1).drop(columns="id"), "failed")

    assert run["error"] == night.only_alert()["cause"] == 'The file has no column "id".'
    assert not night.output.exists()


def test_a_file_that_ends_in_the_middle_of_a_row_is_held(night):
    night.add()
    whole = loans(seed=1).to_csv(index=False)

    night.input.write_text(whole[:-15])
    assert "middle of a row" in night.run(None, "held")["error"]
    night.input.write_text(whole)
    first = night.run(None, "published")
    night.input.write_text(whole[:-2])
    assert "middle of a row" in night.run(None, "held", again=first["id"])["error"]
    night.input.write_text(loans(seed=2).to_csv(index=False)[:-2])
    assert "middle of a row" in night.run(None, "held")["error"]


def test_an_input_that_grows_after_it_was_taken_is_alerted_and_shown_until_it_is_run_again(night, http, svmq):
    night.add()
    run = night.run(loans(seed=1)[:350], "published")

    save(loans(seed=1), night.input)
    alert = night.only_alert()

    assert (alert["event"], alert["command"]) == (
        "changed",
        f"svmq schedules run {night.name} --again {run['id']}",
    )
    assert "input changed after it was taken" in svmq("schedules", "runs", night.name)
    assert "input changed after it was taken" in http.get(f"/schedules/{night.name}").text
    assert f"An input of {night.name} changed" in http.get("/").text
    assert "has changed since this job copied it" in http.get(f"/jobs/{run['job_id']}").text
    assert night.run(None, "published", again=run["id"])["input_changed_at"] is None
    assert f"An input of {night.name} changed" not in http.get("/").text
    assert len(read_rows(night.output)) == 400


def test_an_input_that_is_only_touched_has_not_changed(night, service):
    night.add()
    run = night.run(loans(seed=1), "published")

    def watched():
        with service.store().database.read() as session:
            return session.get_one(Run, run["id"])

    before = watched().seen
    os.utime(night.input, (0, 0))
    wait_for(lambda: watched().seen != before, "another look")

    assert (watched().input_changed_at, night.receiver.alerts) == (None, [])


def test_a_schedule_replaces_no_file_of_another_kind(night):
    night.add()
    night.output.parent.mkdir()
    save(loans(), night.output)

    assert "--overwrite" in night.run(loans(seed=1), "failed")["error"]
    assert "outcome" in read_rows(night.output)[0]
