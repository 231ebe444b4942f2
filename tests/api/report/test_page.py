import pytest

from svmq.api.report.page import render_report
from svmq.core.specs.wording import describe_leak
from tests.api.report.jobs import AWKWARD, evaluate_job, read, search_job, train_job
from tests.support.browser import DESKTOP, PHONE, chromium_page


def test_a_training_report_holds_the_figures_and_what_they_rest_on():
    job = train_job()
    ours, logistic = job["result"]["metrics"], job["result"]["evidence"]["baseline"]
    gain = logistic["auc_difference"]

    words = read(job)

    assert f"AUC 95% interval {ours['auc']:.4f} {ours['auc_low']:.4f} to {ours['auc_high']:.4f}" in words
    assert f"KS {ours['ks']:.4f} {logistic['metrics']['ks']:.4f}" in words
    assert f"{gain['value']:+.4f} {gain['low']:+.4f} to {gain['high']:+.4f}" in words
    assert "judged cross-fitted" in words
    assert "Positive label default" in words
    assert "500 at good-to-bad odds of 20 to 1, and 40 more" in words
    assert f"loans.csv Rows 600 used, 0 rejected SHA-256 {'8fee833c' * 8}" in words
    assert "default yes 0.00089 158.027 158.031 1.6 412 2,669" in words
    assert "selection" not in words


def test_a_search_is_labelled_a_selection_and_lists_every_candidate():
    job = search_job()
    job["result"]["notes"] = [edge := "The winner lies on the grid's edge, at its largest gamma (0.1)."]

    words = read(job)

    assert "AUC, selection score" in words
    assert "the comparison leans its way" in words
    assert "1 0.8100 1 0.1 3 winner rbf kernel, hinge loss" in words
    assert "5 ∞ 0.01 failed rbf kernel, hinge loss No hard margin exists." in words
    assert words.count(edge) == 2


def test_a_leak_is_told_once_and_before_the_figures_that_it_flatters():
    job = train_job()
    job["result"] |= {"leaks": ["recovered"], "notes": [describe_leak("recovered"), "Another note."]}

    words = read(job)

    assert words.count("gives the outcome away") == words.count("Another note.") == 1
    assert words.index(describe_leak("recovered").replace(" with --ignore", "")) < words.index("AUC")
    assert "--ignore" not in words


def test_the_columns_and_what_was_inherited_are_listed():
    job = train_job()
    job["result"]["inherited"] = {"from": "credit:1", "ignore": ["a b", "c"], "points": {"double": 40.0}}

    words = read(job)

    assert "Inherited from credit:1 Left out a b c Points to double the odds 40 Columns used" in words
    assert "Numbers (2) income recovered Categories (1) region" in words


def test_a_comparison_says_whose_decisions_change():
    words = read(evaluate_job())

    assert "credit:2 ranks better than credit:1." in words
    assert "Decisions changed 30 5.00% of rows Now right 21" in words
    assert "1 A-1 repaid default default" in words
    assert "The first 20 of 30" in words
    assert "cross-fitted" not in words


def test_a_reader_who_may_not_see_rows_is_told_that_they_are_left_out():
    job = evaluate_job(("a", "b", "c"))
    del job["result"]["changes"]

    assert "The rows are left out of this copy" in read(job)


def test_a_model_without_folds_is_called_unvalidated_and_its_infinite_gap_is_shown():
    job = train_job(calibrated=False)
    job["result"] |= {"metrics": {}, "evidence": {}, "metrics_kind": "none"}
    job["result"]["fits"][0] |= {"kkt_gap": None, "primal_objective": None, "converged": False}

    words = read(job)

    assert "This model has not been validated." in words
    assert "The solver did not converge. The KKT gap is infinite" in words
    assert "default no ∞ 158.027 ∞" in words
    assert "AUC" not in words


def test_evaluating_a_model_without_probabilities_shows_no_calibration_or_points():
    words = read(evaluate_job(calibrated=False))

    assert "The model gives no probabilities or points." in words
    assert "ROC curve" in words
    assert "Calibration" not in words
    assert "good-to-bad odds" not in words


def test_many_classes_get_their_mistakes_and_no_credit_plots():
    job = train_job(tuple("ABCDEFGH"))
    job["result"]["evidence"]["confusion"][2] = [0, 0, 25, 0, 0, 75, 0, 0]

    words = read(job)

    assert "Commonest mistakes Actual Predicted Rows Of its class C F 75 75.0%" in words
    assert "ROC" not in words
    assert "Bad rate" not in words


@pytest.mark.server
def test_in_a_browser_users_text_stays_text_and_the_page_fits_a_phone(tmp_path):
    job = evaluate_job(AWKWARD)
    job["spec"]["target"] = job["result"]["data"]["name"] = "<img src=x>" + "long" * 40
    job["result"] |= {"notes": [AWKWARD[0]], "rejected": 1, "rejections": [{"row": 7, "cause": AWKWARD[0]}]}
    report = tmp_path / "report.html"
    report.write_text(render_report(job), encoding="utf-8")
    requests, complaints = [], []

    with chromium_page() as page:
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(report.as_uri())

        assert page.locator("script, img").count() == 0
        assert page.locator(".callout li").first.inner_text() == AWKWARD[0]
        assert AWKWARD[1] in page.locator("#confusion svg text").all_text_contents()
        for viewport in (DESKTOP, PHONE):
            page.set_viewport_size(viewport)
            widths = [plot.bounding_box()["width"] for plot in page.get_by_role("img").all()]
            assert len(widths) == 5
            assert min(widths) > 300
            assert page.evaluate("document.documentElement.scrollWidth") == viewport["width"]

    assert requests == [report.as_uri()]
    assert complaints == []


@pytest.mark.parametrize(
    ("spec", "described"),
    [
        ({}, "Folds 3, stratified by class Seed"),
        ({"time": "opened", "group": "borrower"}, "earliest rows only train, with no borrower on both sides"),
    ],
)
def test_the_folds_are_described(spec, described):
    job = train_job(("a", "b", "c"))
    job["spec"] |= spec

    assert described in read(job)
