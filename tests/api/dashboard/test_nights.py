"""Scheduled runs, and the mornings after them."""

from tests.support.data import loans, read_rows, save


def test_a_held_night_is_found_from_home_released_and_run_again(admin, api, client, scheduler, name):
    client.train(loans(300), "outcome", name=name, id="id", cv=0).wait()
    book, scores = api.roots / f"{name}.csv", api.roots / f"{name}-scores.csv"
    save(loans(300, seed=4).assign(income=lambda frame: frame.income * 5), book)
    admin.open("/new-schedule")
    admin.fill({"Name": name, "Model": name, "When": "every night"})
    admin.fill({"Input": str(book), "Output": str(scores)})
    admin.press("Add schedule")
    admin.see("takes five fields")
    admin.fill({"When": "0 0 1 1 *", "Seconds to settle": "0"})
    admin.press("Add schedule")

    admin.press("Run now")
    admin.see("held", "#runs .state")
    assert admin.fits_a_phone()
    admin.follow("Home")
    assert admin.fits_a_phone()
    concern = admin.page.get_by_role("listitem").filter(has_text=f"The run of {name} for")
    concern.get_by_role("link").click()
    admin.see('PSI is above 0.25 in column "income"', "#holds")
    assert "Download" not in admin.text()
    admin.confirm("Release", "Release the run", reason="Incomes are yearly now")

    assert "Incomes are yearly now" in admin.download("Manifest").read_text()
    assert f"Drift in {name}" in admin.page.request.get(admin.url).text()
    admin.follow(f"Schedule {name}")
    admin.see("published", "#runs .state")
    save(loans(310, seed=5), book)
    admin.confirm("Run again", "Run it again")
    admin.see("published", "#runs .state")
    assert len(read_rows(scores)) == 310
    admin.press("Pause")
    admin.see("paused", "h1")
    admin.press("Resume")
    admin.confirm("Remove", "Remove the schedule")
    assert name not in [schedule["name"] for schedule in client.schedules.list()]


def test_a_schedule_is_edited_with_every_setting_shown_and_its_waiting_run_follows_or_is_cancelled(
    admin, api, client, remote, scheduler, credit, name
):
    hook = "http://127.0.0.1:9/hooks/s3cret"
    paths = {"input": api.roots / f"{name}-typo.csv", "output": api.roots / f"{name}-scores.csv"}
    options = {"keep": ["region", "debt"], "encoding": "cp1252", "max_fall": 0.5, "reasons": "all"}
    options |= {"missing": ["-999,0"], "separator": ","}
    before = remote.schedules.add(name, "credit", cron="0 0 1 1 *", webhook=hook, **paths, **options)["spec"]
    admin.open(f"/schedules/{name}")
    assert "Copy to the scores region, debt" in admin.text("#spec")
    admin.press("Run now")
    admin.confirm("Cancel", "Cancel the run")
    admin.see("cancelled", "#runs .state")
    admin.confirm("Run again", "Run it again")

    admin.follow("Edit")
    assert str(api.roots) in admin.text("#reach")
    assert "s3cret" not in admin.page.content()
    assert admin.fits_a_phone()
    admin.fill({"Input": "/etc/book.csv", "Reasons": "", "Seconds to settle": "0", "Rejected share": "5%"})
    admin.press("Save changes")
    admin.see("is not under a root", "[role=alert]")
    admin.fill({"Input": str(book := save(loans(600, seed=1), api.roots / f"{name}.csv"))})
    admin.press("Save changes")

    admin.see("published", "#runs .state")
    changes = {"input": str(book), "reasons": None, "settle_seconds": 0, "max_rejects": 0.05}
    assert client.schedules.get(name)["spec"] == before | changes
    client.schedules.remove(name)
