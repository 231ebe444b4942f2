"""Whatever did not happen stays on Home until it is mended or acknowledged."""

import pytest

from svmq.core.specs.states import TaskState
from svmq.store.db.tables import Task
from tests.api.dashboard.visitor import Visitor
from tests.support.data import loans, save
from tests.support.ledger import Ledger
from tests.support.nights import Night
from tests.support.site import wait_for_log
from tests.support.waiting import wait_for
from tests.support.webhook import webhook_receiver


def concern(visitor, words):
    return visitor.page.locator("#concerns li").filter(has_text=words)


@pytest.fixture
def night(client, api, scheduler, credit, name):
    (folder := api.roots / name).mkdir()
    with webhook_receiver() as receiver:
        yield (night := Night(client, name, folder, receiver))
    client.schedules.remove(night.name)


def test_a_missed_night_outlasts_the_next_and_comes_back_if_it_is_missed_again(
    admin, client, key, night, service
):
    night.add(deadline_minutes=0.001)
    saturday = night.run(None, "missed")
    night.pass_a_day(service.store())
    night.run(loans(600, seed=1), "published")
    night.input.unlink()
    admin.open("/")
    missed = concern(admin, f"The run of {night.name} for")

    assert "did not publish" in missed.inner_text()
    as_reader = admin.page.request.get(admin.url, headers={"Authorization": f"Bearer {key('read')}"}).text()
    assert "Acknowledge<" not in as_reader
    with admin.page.expect_event("load"):
        missed.get_by_role("button", name="Acknowledge").click()
    assert missed.count() == 0
    assert night.name in admin.page.text_content("#acknowledged")

    night.run(None, "missed", again=saturday["id"])
    missed.wait_for()
    client.schedules.edit(night.name, output=night.output.with_name("saturday.csv"))
    night.run(loans(600, seed=2), "published", again=saturday["id"])
    missed.wait_for(state="detached")


def test_many_missed_nights_are_all_accounted_for(admin, night, service):
    night.add(deadline_minutes=0.001)
    for _ in range(7):
        night.run(None, "missed")
        night.pass_a_day(service.store())

    admin.open("/")
    with admin.page.expect_event("load"):
        concern(admin, f"2 older runs of {night.name}").get_by_role("button").click()

    assert concern(admin, f" of {night.name} ").count() == 5


def test_a_held_run_names_its_night_and_file_and_its_page_follows_a_release_by_someone_else(
    admin, client, night
):
    night.add()
    run = night.run(loans(600).eval("income = income * 100"), "held")
    admin.open("/")
    held = concern(admin, f"The run of {night.name} for")
    assert '"book.csv"' in held.inner_text()
    held.get_by_role("link").click()
    admin.see("run its slot again", "#holds")

    client.jobs.get(run["job_id"]).release("Checked")

    admin.see("Download CSV")
    assert admin.text("#state") == "succeeded"


def test_a_held_night_that_is_cancelled_stays_until_it_is_run_again(admin, client, night):
    night.add()
    run = night.run(loans(600).eval("income = income * 100"), "held")

    client.jobs.get(run["job_id"]).cancel("The feed is wrong")

    admin.open("/")
    cancelled = concern(admin, f"The run of {night.name} for")
    assert "did not publish" in cancelled.inner_text()
    assert cancelled.get_by_role("button", name="Acknowledge").is_visible()
    assert "all is well" not in admin.text()
    cancelled.get_by_text("was cancelled").wait_for()
    night.run(loans(600, seed=1), "published", again=run["id"])
    cancelled.wait_for(state="detached")


def test_a_worker_of_another_release_is_listed_and_is_not_counted_as_able(page, site):
    Ledger(site.store()).add_unlike_worker("old@host")
    api = site.start_api()
    admin = Visitor(page, api.url).logged_in(site.key())

    admin.open("/")

    assert "0.2.0 is still running" in concern(admin, "1 worker of another release").inner_text()
    assert concern(admin, "No worker is running").is_visible()
    assert "old@host other release" in admin.text("#workers")
    health = site.http(api).get("/healthz").json()
    assert (health["status"], health["workers"]) == ("degraded", 0)
    assert list(health["workers_of_other_releases"]) == ["old@host"]


def test_absent_parts_lost_roots_a_failing_champion_and_storage_that_is_away_are_listed(page, site):
    roots = site.folder / "roots"
    roots.mkdir()
    site.client().train(loans(200), "outcome", name="credit", kernel="linear", cv=0).wait()
    first, key = site.start_api(allowed_roots=roots), site.key()
    paths = {"input": save(loans(20), roots / "in.csv"), "output": roots / "out.csv"}
    site.client(url=first.url, api_key=key).schedules.add("nightly", "credit", cron="0 0 1 1 *", **paths)
    for model_file in (site.folder / "home" / "files" / "models").rglob("*"):
        if model_file.is_file():
            model_file.write_bytes(b"damaged")
    api = site.start_api()
    row = loans(1).drop(columns="outcome").to_dict("records")
    assert site.http(api).post("/v1/models/credit/predict", json={"rows": row}).status_code == 503

    admin = Visitor(page, api.url).logged_in(key)
    admin.open("/")

    for words in (
        "No worker is running",
        "No scheduler",
        "nightly will fail",
        "failed 1 of its last 1 request",
    ):
        concern(admin, words).wait_for()
    assert "all is well" not in admin.text()
    scheduler = site.start("scheduler")
    wait_for_log(scheduler, "schedule_cannot_run")
    concern(admin, "No scheduler").wait_for(state="detached")
    (site.folder / "home" / "files").rename(site.folder / "away")
    wait_for(lambda: admin.open("/") and concern(admin, "The storage is away").count(), "the outage")


def test_after_one_discard_no_page_advises_a_replay(page, site):
    ledger = Ledger(site.store())
    job = ledger.add_job(tasks=3)
    for task in ledger.tasks()[:3]:
        ledger.do(lambda session, task=task: setattr(session.get(Task, task.id), "state", TaskState.DEAD))
    admin = Visitor(page, site.start_api().url).logged_in(site.key())
    admin.open("/dead-letters")
    assert admin.button("Replay").count() == 3

    admin.button("Discard").first.click()
    admin.press("Discard the task")

    assert admin.button("Replay").count() == 0
    admin.open("/")
    admin.see("can only be discarded", "#concerns")
    admin.open(f"/jobs/{job}")
    assert "replay" not in admin.text().lower()
    admin.press("Discard the rest")
    assert site.client().dead_letters.list() == []
