import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import matplotlib
import pytest

from svmq.api.report import plots, wording
from svmq.api.report.heat_maps import BLUES, confusion_plot, grid_plot
from svmq.api.report.svg import BLUE, RED
from svmq.core.specs.evidence import Evidence, Standing
from svmq.core.specs.results import EvaluationResult
from tests.api.report.jobs import AWKWARD, candidate, evaluate_job, evidence_of, leaderboard, texts

pytestmark = pytest.mark.filterwarnings("error")


def standings(candidates):
    return [Standing(**entry) for entry in candidates]


def boxes(markup, **attributes):
    """The (left, right, top, bottom) of each path that has these attributes."""
    found = []
    for path in ElementTree.fromstring(markup).iter("path"):
        if attributes.items() <= path.attrib.items():
            numbers = [float(word) for word in path.get("d").split() if not word.isalpha()]
            found.append((min(numbers[::2]), max(numbers[::2]), min(numbers[1::2]), max(numbers[1::2])))
    return found


def written_on(markup, fill):
    """The texts on the one cell of this colour."""
    (panel,) = (
        svg
        for svg in ElementTree.fromstring(markup).iter("svg")
        if svg.find(f"*[@fill='{fill}']") is not None
    )
    ((left, right, top, bottom),) = boxes(ElementTree.tostring(panel), fill=fill)
    inside = (
        t for t in panel.iter("text") if left < float(t.get("x")) < right and top < float(t.get("y")) < bottom
    )
    return [text.text for text in inside]


def test_the_roc_plot_names_all_three_models():
    result = EvaluationResult(**evaluate_job()["result"])

    drawn = texts(plots.roc_plot(result.evidence, "credit:2", result.against))

    assert drawn[-3:] == ["credit:2", "credit:1", "Logistic regression"]


def test_a_plot_is_labelled_and_has_no_id_style_or_link():
    svg = ElementTree.fromstring(plots.calibration_plot(evidence_of()))

    assert svg.get("aria-label") == svg.findtext("title") != ""
    assert {element.tag for element in svg} == {"title", "path", "text"}
    assert not {"id", "style", "href", "clip-path"} & {name for mark in svg.iter() for name in mark.attrib}
    assert len(svg.findall(f"path[@transform][@fill='{BLUE}']")) == 10


def test_threads_draw_the_same_bytes_whatever_matplotlibs_settings_and_leave_them_alone():
    evidence = evidence_of()
    alone = plots.cutoffs_plot(evidence)

    with matplotlib.rc_context({"font.size": 30, "svg.fonttype": "path"}), ThreadPoolExecutor(4) as pool:
        before = matplotlib.rcParams.copy()
        together = set(pool.map(plots.cutoffs_plot, [evidence] * 4))
        after = matplotlib.rcParams.copy()

    assert together == {alone}
    assert dict.items(after) == dict.items(before)


def test_importing_the_page_loads_no_matplotlib():
    check = "import sys, svmq.api.report.page; sys.exit('matplotlib' in sys.modules)"

    subprocess.run([sys.executable, "-c", check], check=True)


def test_users_text_is_drawn_as_it_was_written():
    names = ["<b>&amp;</b>", AWKWARD[1], "_hidden", r"\$5"]

    reasons = texts(plots.reasons_plot([(name, 1.0) for name in [*names, "two\nlines\x00"]]))
    drift = texts(plots.psi_plot({name: [("2026-03-01", 0.1)] for name in names}))

    assert {*names, "two lines "} <= set(reasons)
    assert set(names) <= set(drift)


def test_approvals_are_the_rows_predicted_good():
    assert plots.approvals(Evidence(confusion=[[70, 10], [5, 15]])) == (0.75, 5 / 75)
    assert plots.approvals(Evidence(confusion=[[0, 80], [0, 20]])) is None


def test_two_classes_show_counts_and_shares_of_the_actual_class():
    drawn = confusion_plot(Evidence(labels=["good", "bad"], confusion=[[1800.0, 200.0], [2.5, 7.5]]))

    assert written_on(drawn, BLUES[-1]) == ["1,800", "90.0%"]
    assert {"200", "10.0%", "2.5", "25.0%", "7.5", "75.0%"} <= set(texts(drawn))


def test_a_hundred_classes_are_all_named_in_a_small_plot():
    labels = [f"class {number}" for number in range(100)]

    drawn = confusion_plot(evidence_of(labels, skill=1.5, calibrated=False))

    assert sorted(texts(drawn)) == sorted([*labels, *labels, "Actual", "Predicted"])
    assert len(drawn) < 150_000


@pytest.mark.parametrize(
    ("metric", "best", "worst"), [("auc", "0.8100", "0.7500"), ("log_loss", "0.4100", "0.5200")]
)
def test_the_winner_is_darkest_whichever_way_the_metric_runs(metric, best, worst):
    drawn = grid_plot(standings(leaderboard()), metric)

    assert written_on(drawn, BLUES[0]) == [worst]
    assert written_on(drawn, BLUES[-1]) == [best, "winner"]


def test_the_grid_has_a_panel_for_each_kernel_and_shows_what_did_not_finish():
    linear, rbf = (
        texts(ElementTree.tostring(svg))
        for svg in ElementTree.fromstring(grid_plot(standings(leaderboard()))).iter("svg")
    )

    assert linear == ["1", "C", "0.7500"]
    assert {"inf", "failed", "dropped", "0.6200"} <= set(rbf)


def test_a_live_leaderboard_shows_its_provisional_metric_and_no_winner():
    live = [candidate(1, 0.1, "running", folds=2, brier=0.8), candidate(4, 0.2, "running")]

    drawn = grid_plot(standings(live))

    assert "Brier score: rbf kernel" in drawn
    assert written_on(drawn, BLUES[-1]) == ["0.8000", "2 folds"]
    assert "running" in texts(drawn)
    assert "winner" not in texts(drawn)


def test_the_five_largest_reasons_run_either_way_from_zero():
    drawn = plots.reasons_plot([("f", 0.01), ("b", -0.4), ("a", 0.8), ("c", 0.3), ("d", 0.2), ("e", 0.1)])

    ((lowering_from, zero, *_),) = boxes(drawn, fill=BLUE)
    raising_from, raising_to, *_ = boxes(drawn, fill=RED)[0]
    assert [text for text in texts(drawn) if len(text) == 1] == list("abcde")
    assert raising_from == zero
    assert raising_to - zero == pytest.approx(2 * (zero - lowering_from))


def test_drift_is_drawn_in_date_order_against_the_limit():
    drawn = plots.psi_plot({"income": [("2026-03-04", 0.25), ("2026-03-01", 0.02)]})

    assert boxes(drawn, stroke=BLUE, fill="none")[0][2] == boxes(drawn, stroke=RED)[0][2]
    assert {"1 Mar 26", "4 Mar 26", "income", "Limit, 0.25"} <= set(texts(drawn))


def test_of_many_series_only_those_that_drifted_furthest_are_named():
    drawn = texts(plots.psi_plot({f"x{n}": [("2026-03-01", n / 50)] for n in range(10)}))

    assert [text for text in drawn if text.startswith("x")] == [f"x{n}" for n in range(4, 10)]


def test_nothing_to_draw_is_no_error():
    assert texts(grid_plot([])) == []
    assert "Limit, 0.25" in texts(plots.psi_plot({"income": []}))
    assert "Reasons for this score: none" in plots.reasons_plot([])


@pytest.mark.parametrize(
    ("value", "in_full", "in_brief"),
    [(0.29, "+0.2900", "+0.29"), (6.292e-6, "+0.0000063", "+6.29e-06"), (-999_600, "-999,600", "-1M")],
)
def test_a_number_in_any_unit_is_written_to_be_read(value, in_full, in_brief):
    assert wording.signed_figure(value) == in_full.replace("-", wording.MINUS)
    assert wording.compact(value, "+") == in_brief.replace("-", wording.MINUS)
