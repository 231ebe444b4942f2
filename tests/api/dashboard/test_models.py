import html
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from svmq import HeldError
from svmq.api.dashboard.drift import psi_by_night
from svmq.core.specs.results import ScoringResult
from svmq.core.specs.segments import Drift, DriftReport
from tests.support.data import blobs, loans
from tests.support.waiting import wait_for


def test_a_version_is_tried_as_a_canary_promoted_and_rolled_back(admin, client, http, two_versions):
    admin.open("/models")
    while not admin.page.get_by_role("link", name=two_versions, exact=True).count():
        admin.follow("More models")
    admin.follow(two_versions)
    assert admin.page.locator("#validation svg").count() == 4
    assert admin.text("#importance").startswith("Column Share debt")
    assert admin.page.get_by_role("img", name="How risk moves with region").is_visible()
    assert not admin.button("Roll back").count()

    admin.confirm("Set canary", "Set the share")
    assert "Share of requests 95% 5%" in admin.text("#traffic")
    admin.confirm("Promote version 2", "Promote", reason="Signed off")
    assert client.models.get(two_versions)["version"] == 2
    run = client.score(two_versions, loans(30, seed=3)).wait()
    admin.confirm("Roll back", "Restore the previous champion", reason="Refuses too many")

    assert client.models.get(two_versions)["version"] == 1
    assert "Rolled back to version 1 after 2 Refuses too many" in admin.text("#history")
    assert admin.page.locator(f"#withdrawn a[href='/jobs/{run.id}']").is_visible()
    assert admin.page.get_by_role("img", name="PSI night by night").is_visible()
    assert admin.fits_a_phone()
    from_a_stale_page = http.post(f"/models/{two_versions}/rollback", data={"version": 2})
    assert "no longer the champion" in from_a_stale_page.json()["detail"]


def test_a_withdrawn_version_is_marked_and_comes_back_only_with_a_tick(admin, client, two_versions):
    for alias in ("challenger", "champion"):
        client.models.promote(f"{two_versions}:2", alias=alias)
    held = client.score(two_versions, loans(20).assign(debt=["oops"] + [0.5] * 19))
    with pytest.raises(HeldError):
        held.wait()
    admin.open(f"/models/{two_versions}")

    admin.button("Roll back").click()
    admin.see("Withdraw version 2 and restore version 1?", "dialog[open]")
    admin.press("Restore the previous champion")

    assert "Version 1 was restored" in admin.text("#restored")
    assert "Version 2 withdrawn" in admin.text("#versions")
    assert "Version 2 is no longer challenger" in admin.text("#history")
    assert not admin.button("Promote version 2").count()
    admin.open(f"/jobs/{held.id}")
    admin.see("Score it with the champion", "#holds")
    admin.button("Release").click()
    admin.page.get_by_role("dialog").get_by_label("Reason").fill("Needed")
    admin.page.get_by_label("although it is withdrawn").check()
    admin.press("Release the run")
    assert held.refresh().result["released"]["forced"]
    admin.follow("Version 2")
    admin.button("Promote version 2").click()
    admin.see("it was withdrawn by a rollback", "dialog[open]")
    admin.page.get_by_role("dialog").get_by_label("Go on all the same").check()
    admin.press("Promote")
    assert "withdrawn" not in admin.text("#versions")


def test_the_page_says_what_a_promotion_or_a_rollback_would_break(client, remote, http, name):
    for ignored in (["debt"], ["income"]):
        client.train(loans(60), "outcome", name=name, id="id", ignore=ignored, cv=0, fresh=True).wait()
    remote.predict(name, loans(1))
    form = {"version": 2, "alias": "champion"}

    assert http.post(f"/models/{name}/promote", data=form).status_code == 409
    page = html.unescape(http.get(f"/models/{name}").text)

    assert 'As champion: it needs "debt"' in page
    assert 'As canary: it needs "debt"' in page
    assert http.post(f"/models/{name}/promote", data=form | {"force": "true"}).status_code == 303
    assert f'{name}:1: it needs "income"' in html.unescape(http.get(f"/models/{name}").text)


def test_models_with_many_classes_or_no_validation_have_pages_too(client, http, name):
    jobs = [client.train(blobs(classes=3), "label", name=name, cv=cv).wait() for cv in (2, 0)]
    jobs.append(client.score(name, blobs(classes=3).reset_index(), id="index").wait())

    pages = [http.get(f"/jobs/{job.id}") for job in jobs]
    first, second = (http.get(f"/models/{name}", params={"version": version}) for version in (1, 2))
    applicant = http.post("/applicants", data={"model": name, "id": "5"}, follow_redirects=True)

    assert [page.status_code for page in pages] == [200] * 3
    assert "Confusion matrix of 3 classes" in first.text
    assert "has not been validated" in second.text
    assert "lowers this class" in applicant.text


def test_drift_is_plotted_from_each_days_last_run_and_a_late_run_counts_on_its_slots_day():
    def run(day, psi, slot_day=None):
        created_at, as_of = (d and datetime(2030, 1, d, tzinfo=UTC).timestamp() for d in (day, slot_day))
        drift = DriftReport(columns={"debt": Drift(psi=psi, ks=None, significant=False, flagged=False)})
        result = ScoringResult.model_construct(drift=drift)
        return SimpleNamespace(created_at=created_at, plan={"as_of": as_of}, result=result)

    nights = psi_by_night([run(3, 0.4, slot_day=1), run(2, 0.2), run(2, 0.1)])

    assert nights == {"debt": [("2030-01-01", 0.4), ("2030-01-02", 0.2)]}


def test_a_trial_counts_both_sides_from_its_start_and_a_rollback_stays_on_the_page(
    admin, client, remote, two_versions
):
    rows = loans(40).drop(columns="outcome").to_dict("records")
    for row in rows[:7]:
        remote.predict(two_versions, [row])
    admin.open(f"/models/{two_versions}")
    admin.button("Set canary").click()
    admin.page.get_by_label("Per cent of requests").fill("50")
    admin.press("Set the share")
    answers = remote.predict(two_versions, rows)["predictions"]
    theirs = sum(answer["model_version"] == 2 for answer in answers)

    wait_for(lambda: len(remote.models.traffic(two_versions)["versions"]) == 2, "the counts to be saved")
    admin.page.reload()
    assert f"Requests 1 1 Rows scored {40 - theirs} {theirs}" in admin.text("#traffic")
    assert [each["requests"] for each in remote.models.traffic(two_versions, 24)["versions"]] == [8, 1]

    admin.button("Promote version 2").click()
    admin.see("ends that canary", "dialog[open]")
    admin.press("Promote")
    runs = [
        client.score(two_versions, loans(12, seed=seed), max_unfamiliar=1).wait().id for seed in range(11)
    ]
    admin.confirm("Roll back", "Restore the previous champion")
    client.models.promote(f"{two_versions}:2", force=True)
    admin.page.reload()
    assert "published 11 scoring runs and got 1 online request" in admin.text("#withdrawn")
    assert all(run in admin.text("#withdrawn") for run in runs)
    client.score(f"{two_versions}:1", loans(12), max_unfamiliar=1).wait()
    admin.follow("All jobs of version 2")
    assert (
        admin.page.locator("tbody tr").count() == 12 == len(client.jobs.list(model=two_versions, version=2))
    )


def test_all_of_26_classes_are_in_sight(admin, client, name):
    letters = blobs(520).assign(label=lambda frame: [chr(65 + row % 26) for row in range(len(frame))])
    client.train(letters, "label", name=name, kernel="linear", cv=2).wait()

    admin.open(f"/models/{name}")

    box = admin.page.locator(".scroll", has=admin.page.get_by_role("img", name="Confusion matrix"))
    assert box.evaluate("box => box.scrollWidth <= box.clientWidth")
