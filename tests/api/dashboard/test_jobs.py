"""From a file to a result, with a real worker."""

from tests.support.data import blobs, loans, read_rows, save


def unruly_book():
    frame = blobs(50, seed=1)
    frame.loc[20, "x"] = 31337.5
    return frame


def test_an_upload_becomes_a_model_and_a_refused_form_keeps_its_values(admin, client, name, tmp_path):
    admin.open("/new")
    admin.upload(save(loans(200), tmp_path / "loans.csv"))
    admin.fill({"Target": "outcome", "Model name": "no spaces", "Id column": "id"})
    admin.page.get_by_label("Leave out: region").check()
    admin.press("Start training")
    admin.see("A name has up to 64 letters", "[role=alert]")
    assert admin.fits_a_phone()

    admin.fill({"Model name": name, "Folds": "2"})
    admin.press("Start training")

    admin.see("succeeded", "#state")
    model = client.models.get(name)
    assert list(model["columns"]) == ["income", "debt"]
    assert f"{model['metrics']['auc']:.4f}" in admin.text("#metrics")
    assert "validation report" in admin.download("Download report").read_text()


def test_scores_are_downloaded_and_an_applicant_is_looked_up_with_reasons(admin, credit, tmp_path):
    book = loans(60, seed=81).astype({"debt": object})
    book.loc[3, "debt"] = "oops"
    admin.open("/new?kind=score&model=credit")
    admin.upload(save(book, tmp_path / "tonight.csv"))
    admin.page.get_by_label("Copy to the scores: region").check()
    admin.page.get_by_text("More options").click()
    admin.fill({"Reasons": "all", "Rejected share": "0.1"})
    admin.press("Start scoring")

    rows = read_rows(admin.download("Download CSV"))

    assert [(row["id"], row["region"]) for row in rows] == list(zip(book.id, book.region, strict=True))
    assert f'Row 4 {book.id[3]} column "debt": "oops"' in admin.text("#rejections")
    assert ";0," in admin.download("With decimal commas").read_text()
    admin.follow("Applicants")
    for row, shown in ((rows[3], "rejected"), (rows[7], f"predicted {rows[7]['prediction']}")):
        admin.fill({"Model": "credit", "Applicant id": row["id"]})
        admin.press("Look up")
        assert f"{shown} reproduced" in admin.text(".decision")
    assert admin.page.get_by_role("img", name=f"Reasons for this score: {rows[7]['reason_1']}").is_visible()
    assert f"={rows[7]['id']}" not in admin.page.url
    admin.follow("tonight.csv")
    admin.page.go_back()
    assert "reproduced" in admin.text(".decision")
    assert admin.fits_a_phone()
    admin.fill({"Applicant id": "nobody"})
    admin.press("Look up")
    admin.see("No decision about this id")
    admin.fill({"Applicant id": " "})
    admin.press("Look up")
    admin.see("The id is blank", "[role=alert]")


def test_a_file_that_can_be_read_in_two_ways_asks_how(admin, tmp_path):
    path = tmp_path / "export.csv"
    path.write_bytes("Größe;note;note\n1,234;a;b\n5,678;c;d\n".encode("cp1252"))
    admin.open("/new")

    admin.page.set_input_files("[type=file]", path)
    admin.button("Upload and continue").click()
    admin.see("name its encoding")
    admin.fill({"Encoding": "cp1252"})
    admin.press("Upload and continue")
    admin.see("can be read in two ways")
    admin.follow("upload the file again and say how it is read")
    admin.fill({"Encoding": "cp1252", "Decimal mark": ","})
    admin.upload(path)

    assert "Größe" in admin.text()
    assert "two ways" not in admin.text()


def test_a_form_that_is_sent_twice_is_one_job(http, client, credit):
    form = {"kind": "evaluate", "model": "credit", "against": "credit:1", "once": "only-once"}
    dataset = http.get(f"/v1/jobs/{credit.id}").json()["dataset_id"]

    first, second = (http.post(f"/new/{dataset}", data=form).headers["location"] for _ in range(2))

    assert first == second
    client.jobs.get(first.rpartition("/")[2]).wait()
    assert "0 of 1,000 decisions would change" in http.get(first).text


def test_a_search_fills_in_its_leaderboard_while_it_runs(admin, order, name, tmp_path):
    admin.open("/new?kind=search")
    admin.upload(save(unruly_book(), tmp_path / "blobs.csv"))
    admin.page.get_by_text("More options").click()
    admin.fill({"Target": "label", "Model name": name, "Folds": "2", "Scaling": "none"})
    admin.fill({"Kernels": "rbf, unruly", "Values of C": "1, 4", "Values of gamma": "0.5"})
    order("hang")

    admin.press("Start search")

    admin.see("rbf", ".leaderboard")
    assert "running" in admin.text("#state")
    admin.page.locator("#heat-map svg").first.wait_for()
    order(None)
    admin.see("succeeded", "#state")
    assert admin.page.locator(".leaderboard tbody tr").count() == 4
    assert admin.page.locator("#heat-map").get_by_text("winner").count() == 1
    assert admin.fits_a_phone()


def test_a_running_job_is_cancelled_by_keyboard_while_its_page_refreshes(admin, client, service, order):
    order("hang")
    job = client.score("unruly", unruly_book(), detach=True)
    service.wait_for_hang()
    keyboard = admin.page.keyboard
    admin.open("/")
    assert "Scoring: unruly" in admin.text("#unfinished")
    admin.open(f"/jobs/{job.id}")

    for stroke in ("Tab", "Enter", "Tab", "Tab", "Enter"):  # The skip link, the version, the button.
        keyboard.press(stroke)
    keyboard.type("wrong ")
    for _ in range(2):  # The second is asked for only once the first is on the page.
        admin.page.wait_for_event("request")
    keyboard.type("file")
    with admin.page.expect_event("load"):
        keyboard.press("Enter")

    assert admin.text("#state") == "cancelled"
    assert "(wrong file)" in admin.text("#error")


def test_a_dead_letter_shows_every_attempt_and_is_replayed(admin, client, key, order):
    order("raise")
    job = client.score("unruly", unruly_book(), detach=True)
    admin.open(f"/jobs/{job.id}")
    admin.see("failed", "#state")
    assert "dead letter" in admin.page.request.get(admin.url).text()

    admin.follow("See every attempt")

    assert admin.text(".attempts").count("ValueError in unruly_kernel.py") == 4
    assert "31337.5" in admin.page.content()
    assert admin.fits_a_phone()
    as_reader = admin.page.request.get(admin.page.url, headers={"Authorization": f"Bearer {key('read')}"})
    assert "ValueError" in as_reader.text()
    assert "31337.5" not in as_reader.text()
    order(None)
    admin.press("Replay")
    admin.see("succeeded", "#state")


def test_directions_are_ticked_and_what_was_learned_is_drawn_with_names_as_text(
    admin, client, name, tmp_path
):
    markup = "<img src=x> & 信用" + "long" * 30
    frame = loans(1500).replace({"north": markup}).rename(columns={"region": "<b>region</b>"})
    frame.loc[(frame.debt > 0.6) & (frame["<b>region</b>"] == "west"), "outcome"] = "bad"
    frame.loc[::9, "income"] = -1
    admin.open("/new")
    admin.upload(save(frame, tmp_path / "loans.csv"))
    admin.page.get_by_text("More options").click()
    admin.fill({"Target": "outcome", "Model name": name, "Special values": "income=-1,-2; debt=9"})
    admin.page.get_by_label("Increasing: debt").check()
    admin.press("Start training")

    admin.see("never falls", "#effects .curves")
    params = client.models.get(name)["params"]
    assert (params["kernel"], params["special"]) == ("additive", {"income": [-2, -1], "debt": [9]})
    for page in (admin.page.url, f"{admin.url}/v1/jobs/{admin.page.url.rpartition('/')[2]}/report"):
        admin.page.goto(page)
        assert admin.page.locator("#effects :is(img, b, script)").count() == 0
        assert admin.page.get_by_role("img", name="How risk moves with <b>region</b>").is_visible()
        assert markup in admin.page.locator("#pairs th").evaluate_all(
            "cells => cells.map(cell => cell.title)"
        )
        assert admin.fits_a_phone()
    assert "Proved from the tables" in admin.text("#model")
    assert "Duality gap" in admin.text("#certificate")
