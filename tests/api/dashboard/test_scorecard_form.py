"""A scorecard is trained and edited from the forms, and what they show is what trains."""

import openpyxl

from tests.support.data import loans, save


def trained(admin, client, name):
    admin.press("Start training")
    admin.see("succeeded", "#state")
    return client.jobs.get(client.jobs.list(model=name)[0]["id"])


def workbook(path, edge):
    book = openpyxl.Workbook()
    for row in (["column", "above", "up_to"], ["debt", None, 0.45], ["debt", edge, None]):
        book.active.append(row)
    book.save(path)
    return path


def test_a_scorecard_takes_its_columns_a_benchmark_and_a_file_of_bins(admin, client, name, tmp_path):
    frame = loans(600)
    admin.open("/new")
    admin.upload(save(frame.assign(bureau=(700 - 100 * frame.debt).round(-1)), tmp_path / "loans.csv"))
    for section in ("Columns and bins", "More options"):
        admin.page.locator("summary", has_text=section).click()
    admin.fill({"Target": "outcome", "Model name": name, "Scorecard": "true", "Folds": "2"})
    admin.fill({"Most bins": "3", "Benchmark": "bureau"})
    for column in ("debt", "income"):
        admin.page.get_by_label(f"Use only: {column}").check()

    admin.page.get_by_label("Read bins from a file").set_input_files(workbook(tmp_path / "bins.xlsx", 0.5))
    admin.see('bins.xlsx: The bins of "debt" leave a gap')
    assert not admin.page.get_by_label("Bins set by hand").evaluate("field => field.form.checkValidity()")
    admin.page.get_by_label("Read bins from a file").set_input_files(workbook(tmp_path / "bins.xlsx", 0.45))
    admin.page.wait_for_url("**bins=column*")
    assert admin.page.get_by_label("Bins set by hand").input_value().splitlines()[1] == "debt,,0.45"
    assert admin.fits_a_phone()
    job = trained(admin, client, name)

    edges = job.to_frame().dropna(subset="up_to").groupby("column").up_to.agg(list)
    assert list(edges.index) == ["debt", "income"]
    assert edges["debt"] == [0.45]
    assert len(edges["income"]) <= 2
    assert job.result["benchmark"]["metrics"]["auc"] > 0.7


def test_running_again_shows_the_inherited_card_and_trains_what_is_left(admin, client, name):
    bins = [{"column": "debt", "up_to": 0.456}, {"column": "debt", "above": 0.456}]
    options = {"name": name, "cv": 2, "only": "debt,Income"}
    client.train(loans(600), "outcome", scorecard=True, bins=bins, **options).wait()
    admin.open(f"/jobs/{client.train(loans(600, 1), 'outcome', **options).wait().id}")
    admin.follow("Run again with changes")

    assert admin.page.get_by_label("Scorecard", exact=True).input_value() == "true"
    assert "debt,,0.456" in admin.page.get_by_label("Bins set by hand").input_value()
    assert admin.page.locator("[name=only]:checked").count() == 2
    admin.page.get_by_label("Use only: income").uncheck()
    admin.page.get_by_label("Use only: region").check()
    admin.fill({"Bins set by hand": ""})
    found = trained(admin, client, name).to_frame()

    assert set(found.column) == {"debt", "region"}
    assert 0.456 not in set(found.up_to)


def test_an_evaluation_takes_a_benchmark(admin, client, credit, tmp_path):
    frame = loans(300, 3)
    admin.open("/new?kind=evaluate")
    admin.upload(save(frame.assign(bureau=700 - 100 * frame.debt), tmp_path / "loans.csv"))
    admin.fill({"Model": credit.result["model"], "Benchmark": "bureau"})

    admin.press("Start evaluation")
    admin.see("succeeded", "#state")

    assert client.jobs.get(admin.page.url.rpartition("/")[2]).result["benchmark"]["metrics"]["auc"] > 0.7
