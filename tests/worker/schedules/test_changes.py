"""Editing a schedule, cancelling a run that waits, and the shapes of alerts."""

import ssl
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
import trustme

from svmq import UsageError
from svmq.store.db.tables import Alert, Schedule
from svmq.worker.schedules.alert_shapes import shape_for, shaped
from svmq.worker.schedules.webhooks import send_alert
from tests.support.data import loans, save
from tests.support.waiting import wait_for
from tests.support.webhook import webhook_receiver

ALERT = {"id": "a1", "event": "held", "text": 'PSI in column "<!channel> `x` & [y](z)".'}


def test_an_edit_changes_only_what_it_names(svmq, night, client):
    before = night.add(shadow="credit:1", overwrite=True, encoding="cp1252", decimal=",")

    svmq("schedules", "edit", night.name, "--cron", "0 4 2 1 *", "--unset", "shadow", "--unset", "decimal")

    after = client.schedules.get(night.name)
    reading = before["spec"]["reading"] | {"decimal": None}
    assert after["spec"] == before["spec"] | {"cron": "0 4 2 1 *", "shadow": None, "reading": reading}
    assert after["next_slot"][4:16] == "-01-02T04:00"
    for changes, words in (({"cron": "nightly"}, "five fields"), ({"colour": "red"}, "no option")):
        with pytest.raises(UsageError, match=words):
            client.schedules.edit(night.name, **changes)
    assert client.schedules.get(night.name)["spec"] == after["spec"]


def test_a_remote_admin_may_move_the_operators_schedule_in_time_but_not_in_place(night, remote):
    night.add()

    assert remote.schedules.edit(night.name, cron="0 5 1 1 *")["spec"]["input"] == str(night.input)
    for changes in ({"output": night.output.with_name("other.csv")}, {"overwrite": True}):
        with pytest.raises(UsageError, match="not under a root"):
            remote.schedules.edit(night.name, **changes)


def test_the_operators_edit_does_not_free_the_places_that_a_remote_caller_named(
    client, remote, api, credit, name
):
    paths = {"input": api.roots / f"{name}.csv", "output": api.roots / f"{name}-scores.csv"}
    remote.schedules.add(name, "credit", cron="0 0 1 1 *", **paths)

    client.schedules.edit(name, cron="0 1 1 1 *")
    with pytest.raises(UsageError, match="not under a root"):
        client.schedules.edit(name, marker=api.roots.with_name("done"))
    client.schedules.remove(name)


def test_a_slot_keeps_its_day_when_the_schedule_moves_to_another_zone(night, client, tmp_path):
    night.add(timezone="Etc/GMT-14", input=tmp_path / "{date}.csv")
    waiting = night.run(None, "waiting")

    client.schedules.edit(night.name, timezone="Etc/GMT+12")
    client.schedules.cancel(night.name, waiting["id"])

    assert night.run(None, "waiting", again=waiting["id"])["input"] == waiting["input"]


def test_moving_todays_run_to_a_time_that_has_passed_does_not_lose_the_day(night, client):
    about_noon = f"Etc/GMT{datetime.now(UTC).hour - 12:+d}"
    night.add(cron="0 20 * * *", timezone=about_noon)

    client.schedules.edit(night.name, cron="0 4 * * *")

    (run,) = wait_for(lambda: client.schedules.runs(night.name), "today's run")
    assert datetime.fromisoformat(run["slot"]).astimezone(ZoneInfo(about_noon)).hour == 4
    client.schedules.edit(night.name, cron="0 5 * * *")
    assert datetime.fromisoformat(client.schedules.get(night.name)["next_slot"]) > datetime.now(UTC)


def test_a_missed_slot_is_run_again_from_the_corrected_path(night, client):
    night.add(deadline_minutes=0.001)
    missed = night.run(None, "missed")

    client.schedules.edit(night.name, input=save(loans(600), night.input.with_name("right.csv")))

    assert night.run(None, "published", again=missed["id"])["input"].endswith("right.csv")


def test_cancelling_a_wait_leaves_what_the_slot_has_published(svmq, night, client):
    night.add()
    first = night.run(loans(600), "published")
    with pytest.raises(UsageError, match="no longer waits"):
        client.schedules.cancel(night.name, first["id"])
    night.input.unlink()
    night.run(None, "waiting", again=first["id"])
    second = night.run(None, "waiting")

    for run in (first, second):
        svmq("schedules", "cancel", night.name, run["id"])

    states = [(run["state"], run["job_id"]) for run in client.schedules.runs(night.name)]
    assert states == [("cancelled", None), ("published", first["job_id"])]


def test_a_cancelled_night_needs_a_person_until_it_publishes_and_a_cancelled_rerun_leaves_it_so(
    night, client, http
):
    def is_on_home():
        return f"The run of {night.name} for" in http.get("/").text

    in_cents = loans(400, seed=1).eval("income = income * 100")
    night.add()
    held = night.run(in_cents, "held")
    client.jobs.get(held["job_id"]).cancel()
    assert is_on_home()
    night.wait_until(held["id"], state="cancelled")
    assert is_on_home()

    published = night.run(loans(400, seed=1), "published")
    client.jobs.get(night.run(in_cents, "held", again=held["id"])["job_id"]).cancel()

    assert night.wait_until(held["id"], state="published")["job_id"] == published["job_id"]
    assert not is_on_home()


def test_an_alert_takes_the_shape_that_its_schedule_names(night):
    night.add(deadline_minutes=0.001, webhook_format="google-chat")

    night.run(None, "missed")

    assert list(night.only_alert()) == ["text"]


def test_each_chat_tool_gets_its_own_shape_in_which_a_columns_name_stays_text():
    assert shaped(ALERT, shape_for("https://example.com/hooks.slack.com")) == ALERT
    slack = shaped(ALERT, shape_for("https://hooks.slack.com/services/1"))
    assert "&lt;!channel&gt; `x` &amp;" in slack["text"]
    assert slack["mrkdwn"] is False
    (card,) = shaped(ALERT, shape_for("https://prod-1.westeurope.logic.azure.com/workflows/1"))["attachments"]
    assert card["content"]["body"][0]["inlines"] == [{"type": "TextRun", "text": ALERT["text"]}]
    assert shaped(ALERT, shape_for("https://chat.googleapis.com/v1/spaces/1")) == {
        "text": "```PSI in column \"[!channel] 'x' & [y](z)\".```"
    }


def test_a_webhook_under_one_of_the_systems_authorities_is_trusted(site, monkeypatch):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    spec = {"name": "n", "model": "m", "cron": "0 0 * * *", "input": "/in.csv", "output": "/out.csv"}
    alert = Alert(id="a1", run_id=1, body=ALERT, tries=1, created_at=0)

    with webhook_receiver(tls) as receiver:
        schedule = Schedule(name="n", spec=spec | {"webhook": receiver.url}, confined=False)
        send_alert(site.store(), alert, schedule)
        assert receiver.alerts == []
        # The system's own store is not ours to write to.
        trusted = authority.cert_pem.bytes().decode()
        monkeypatch.setattr(
            ssl.SSLContext,
            "set_default_verify_paths",
            lambda self: self.load_verify_locations(cadata=trusted),
        )
        send_alert(site.store(), alert, schedule)

    assert receiver.alerts == [ALERT]
