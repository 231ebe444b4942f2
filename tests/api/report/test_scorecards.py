import re

import numpy as np
import pytest

from svmq.api.report.page import render_report
from svmq.api.report.plots import selection_plot
from svmq.api.report.scorecards import CardColumn
from svmq.core.specs.scorecards import Characteristic, SelectionSize
from tests.api.report.jobs import AWKWARD, bins_of, compared, judged, read, scorecard_job, texts
from tests.support.browser import PHONE, chromium_page

INCOME = bins_of("income", [0.4, 0.2, 0.15], [-12, 3, 9])
DEBT = bins_of("debt", [0.1, 0.4], [20, -15])


def full_size(categorical=0):
    """Fifteen columns of eight bins and one for gaps. The `categorical` ones have 30 towns in each bin."""
    towns = [[f"Santa Maria {bin}-{at}" for at in range(30)] for bin in range(8)] + [["(missing)"]]
    rates, points = np.linspace(0.4, 0.1, 9), range(-20, 25, 5)
    return scorecard_job(
        *(
            bins_of(
                f"months_since_oldest_account_{at}", rates, points, names=towns if at < categorical else None
            )
            for at in range(15)
        )
    )


def test_the_card_has_its_scale_and_every_bins_points():
    words = read(scorecard_job(INCOME, DEBT)).replace("\N{MINUS SIGN}", "-")

    assert "Start from 520 base points" in words
    assert (
        "Scores run from 493 to 549. A score of 500 means good-to-bad odds of 20 to 1, and every 40" in words
    )
    assert "debt over 0 to 12500 20 over 12500 to 25000 -15" in words
    # The goods are 900 and 600 of 1,500, and the bads 100 and 400 of 500.
    assert f"debt IV {0.4 * np.log(3) + 0.4 * np.log(2):.4f}" in words
    assert f"1 over 0 to 12500 1,000 50.0% 10.0% {np.log(3):.3f} {0.4 * np.log(3):.4f} 20" in words
    assert "the rows that the card was trained on." in words
    assert "against the bad rates" not in words.lower()
    assert "What the model has learned" not in words


@pytest.mark.parametrize(
    ("cutoff", "lowest"), [(1 / 21, 501), (0.04761905, 501), (0.048, 500), (1 / 11, 461)]
)
def test_the_cut_off_is_told_as_the_lowest_score_that_it_approves(cutoff, lowest):
    """A score of 500 has a probability of 1 in 21, and a row at the cut-off is declined."""
    job = scorecard_job(INCOME, DEBT)
    job["result"]["cutoff"] = cutoff

    assert f"which is {lowest} points or more, it approves" in read(job)


def test_a_card_with_interactions_says_where_the_rest_is():
    job = scorecard_job(INCOME, DEBT)
    job["result"]["params"]["interactions"] = 3

    words = read(job)

    assert "which only the exported scorecard lists" in words
    assert "Scores run from" not in words


@pytest.mark.parametrize(
    ("rates", "points", "rows", "expected"),
    [
        ([0.4, 0.2, 0.1], [-10, 0, 10], 1000, []),
        ([0.4, 0.2, 0.1], [-10, 10, 5], 1000, [1, 2]),
        ([0.4, 0.2, 0.1], [-10, 6, 5], 1000, []),
        ([0.4, 0.2, 0.1], [-10, 10, 5], 40, []),
        ([0.22, 0.21, 0.2], [10, 0, -10], 40, [0, 2]),
    ],
    ids=["in order", "clearly reversed", "by rounding", "within chance", "the whole column"],
)
def test_points_run_against_bad_rates_only_beyond_chance_or_as_a_whole(rates, points, rows, expected):
    bins = [Characteristic(**each) for each in bins_of("debt", rates, points, rows)]

    assert CardColumn("debt", bins).contrary == tuple(bins[at] for at in expected)


def test_a_contrary_column_is_named_in_the_summary_and_explained_at_its_bins():
    words = read(scorecard_job(INCOME, bins_of("debt", [0.1, 0.4], [-3, 4])))

    assert 'careful of? In 1 column, points run against the bad rates. As a whole: "debt".' in words
    assert "Bin 2 goes bad more often than bin 1 (40.0% against 10.0%), yet gets 7 points more." in words


def test_withheld_outcomes_are_told_from_an_empty_bin_and_give_no_total():
    hidden = dict.fromkeys(("bad_rate", "woe", "iv"))
    words = read(scorecard_job([INCOME[0] | hidden, INCOME[1], INCOME[2] | hidden | {"rows": 0, "share": 0}]))

    assert "over 0 to 12500 1,000 33.3% private" in words
    assert "over 25000 to 37500 0 no rows 9" in words
    assert "income 3 private" in words


def test_the_points_that_moved_are_listed_and_the_others_counted():
    job = scorecard_job(INCOME, DEBT)
    moves = [("a", 3, 3), ("b", 2, 9), ("c", 5, 6), ("d", None, 4), ("e", 1, None)]
    points = [{"column": "debt", "bin": name, "was": was, "now": now} for name, was, now in moves]
    job["result"]["differences"] = {"against": "credit:1", "points": points, "base_points": [515, 520]}

    words = read(job)

    assert '2 of the 3 bins in both cards changed points. The largest move is +7, in "debt".' in words
    assert "The base points went from 515 to 520." in words
    assert "debt Was Now Move b 2 9 +7 c 5 6 +1 d 4 new e 1 gone" in words


def test_a_hundred_dropped_columns_are_all_named_under_a_few_reasons():
    job = scorecard_job(INCOME, DEBT)
    twin = {"why": "redundant", "same_as": "debt", "correlation": 0.91, "reason": "It repeats debt."}
    weak = [{"column": f"weak_{at}", "why": "weak", "reason": "It adds little."} for at in range(99)]
    job["result"]["dropped"] = [*weak, twin | {"column": "owed"}]

    words = read(job)

    assert (
        "It kept 2 of 102 candidate columns. It dropped 99 as weaker than those kept, and 1 for saying much"
        in words
    )
    assert "It repeats debt. owed (0.91) It adds little. weak_0" in words
    assert words.count("It adds little.") == 1
    assert len(set(re.findall(r"weak_\d+", words))) == 99


@pytest.mark.parametrize(("task", "metric"), [("classification", "auc"), ("regression", "rmse")])
def test_the_chart_of_sizes_marks_the_one_that_was_kept(task, metric):
    sizes = [SelectionSize(columns=count, **{metric: 0.8 - 0.2 / count}) for count in (119, 60, 15, 2, 1)]

    assert {"15 kept", metric.upper(), "Columns", "100"} <= set(texts(selection_plot(sizes, 15, task)))


@pytest.mark.parametrize(
    ("skill", "verdict"),
    [(1.5, "It gives up 0."), (0.8, "It is not shown to give up anything"), (0.3, "It gives up nothing")],
)
def test_what_the_card_gives_up_follows_the_interval(skill, verdict):
    job = scorecard_job(INCOME, DEBT)
    about = {"model": "tables", "columns": 40, "folds": 3, "rows": 600}
    job["result"]["unconstrained"] = compared(judged(0.8), judged(skill, seed=1)) | about

    words = read(job)

    assert f"What does it give up? {verdict}" in words
    assert f"credit:2 2 {job['result']['metrics']['auc']:.4f}" in words


def test_a_flagged_column_is_a_caution_only_if_the_model_reads_it():
    job = scorecard_job(INCOME, DEBT)
    column = {"kind": "number", "missing": 0.25, "special": 0, "distinct": 900, "commonest": 0.18}
    job["result"]["data_quality"] = [
        column | {"column": "debt", "flags": ["undeclared code"], "suspected_codes": [365243]},
        column | {"column": "spare", "flags": ["mostly empty"]},
    ]

    main, _, appendix = read(job).partition("Appendix")

    assert 'The data-quality checks flag 1 of its columns. Undeclared code: "debt".' in main
    assert "debt undeclared code: 365243 25.0% 900 18.0%" in main
    assert ("spare" in main, "spare mostly empty" in appendix) == (False, True)


def test_a_bin_too_long_for_the_card_is_listed_in_full_in_the_appendix():
    main, _, appendix = read(full_size(categorical=3)).partition("Appendix")

    assert re.search(r"Santa Maria 7-0, [^+]*? and 2\d more 15", main)
    assert ("Santa Maria 7-29" in main, "Santa Maria 7-29" in appendix) == (False, True)


@pytest.mark.server
def test_the_card_of_a_full_size_scorecard_takes_at_most_two_printed_pages():
    def pages(paper):
        return len(re.findall(rb"/Type\s*/Page\b", page.pdf(format=paper)))

    with chromium_page() as page:
        for categorical in (0, 4, 15):
            page.set_content(render_report(full_size(categorical)))
            page.add_style_tag(content=".report > :not(#scorecard) { display: none; }")

            assert page.locator("#scorecard tbody tr:visible").count() == 1 + 15 * 9
            assert {pages("A4"), pages("Letter")} <= {1, 2}


@pytest.mark.server
def test_in_a_browser_a_cards_names_stay_text_and_fit_a_phone():
    name = AWKWARD[0] + "long" * 40
    job = scorecard_job(bins_of(name, [0.1, 0.4], [-3, 4], names=[[name], list(AWKWARD) * 20]))
    job["result"]["dropped"] = [{"column": f"<img src=x>{name}", "why": "weak", "reason": name}]

    with chromium_page(PHONE) as page:
        page.set_content(render_report(job))

        assert page.locator("script, img, details").count() == 0
        assert page.locator("#scorecard bdi").all_inner_texts()[:2] == [name, name]
        assert page.get_by_role("img", name=f"Rows and bad rate in each bin of {name}").is_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
