import re

import pytest

from svmq.api.report.messages import in_words
from svmq.api.report.questions import QUESTIONS
from tests.api.report.jobs import ROWS, compared, evaluate_job, judged, read, swap_sets, train_job


def summary(job):
    return read(job).partition("The figures describe rows whose outcome is known")[0]


def groups(ratio):
    common = {"column": "sex", "rows": 300, "reference": "M", "approval_rate": 0.5}
    return [
        common
        | {"value": value, "mean_probability": risk}
        | dict.fromkeys(("approval_ratio", "approval_ratio_low", "approval_ratio_high"), its)
        for value, risk, its in (("M", 0.2, 1.0), ("F", 0.3, ratio))
    ]


def test_the_summary_asks_every_question_in_order_and_leaves_the_rest_to_the_appendix():
    words = read(job := train_job())

    places = [summary(job).index(question) for question in QUESTIONS.values()]
    main, _, appendix = words.partition("Appendix")

    assert places == sorted(places)
    for technical in ("Accuracy", "F1", "KKT", "8fee833c" * 8, "gamma"):
        assert (technical in main, technical in appendix) == (False, True)


def test_what_was_not_tested_is_said_to_be_untested():
    words = summary(train_job())

    for topic in ("today", "out-of-time", "segments"):
        assert f"{QUESTIONS[topic]} That was not tested." in words


def test_only_a_training_ends_in_a_sign_off_and_that_names_the_version():
    block = read(train_job()).partition("Sign-off")[2].partition("Appendix")[0]

    assert "credit, version 2" in block
    assert "adf0c3ff1696" in block
    assert block.endswith("Role Name Date Signature Developer Validator Approver ")
    assert "Sign-off" not in read(evaluate_job())


def test_a_default_cut_off_that_declines_almost_nobody_gives_way_to_round_approval_rates():
    job = train_job()
    job["result"] |= {"protected": groups(1.0)}
    job["result"]["evidence"]["confusion"] = [[450, 0], [149, 1]]
    (at_80,) = (row for row in job["result"]["evidence"]["cutoffs"] if row["approval_rate"] == 0.8)

    words = summary(job)

    assert (
        f"bad rate? Approving the safest 80% gives a bad rate of {at_80['bad_rate']:.1%}, against 25.0%"
        in words
    )
    assert "No working cut-off has been chosen." in words
    assert "99.8%" not in words
    assert 'Approvals by "sex" cannot be judged until a cut-off is chosen.' in words
    assert 'from 20.0% for "M" to 30.0% for "F"' in words


@pytest.mark.parametrize(
    ("ratio", "verdict"), [(0.75, "is below four fifths"), (0.9, "is not below four fifths")]
)
def test_the_least_approved_group_is_named(ratio, verdict):
    job = train_job()
    job["result"]["protected"] = groups(ratio)

    assert (
        f'it approves "F" {ratio:.2f} times as often as "M". That is the lowest ratio, and {verdict}'
        in summary(job)
    )


@pytest.mark.parametrize(
    ("confusion", "is_shown"), [([[500, 76], [4, 20]], True), ([[400, 50], [50, 100]], False)]
)
def test_average_precision_leads_only_when_the_outcome_is_rare(confusion, is_shown):
    job = train_job()
    job["result"]["metrics"]["average_precision"] = 0.31
    job["result"]["evidence"]["confusion"] = confusion

    assert ("Average precision 0.3100 bad rate 0.0400" in summary(job)) == is_shown
    assert ("verage precision" in summary(job)) == is_shown


def test_a_benchmark_is_compared_and_its_swap_sets_are_counted():
    job, ours = train_job(), judged(0.8)
    job["result"]["benchmark"] = compared(ours, judged(0.3, seed=3)) | {
        "column": "bureau",
        "higher_is": "safer",
        "rows": ROWS,
        "rows_without": 40,
        "bad_rate_without": 0.35,
        "our_metrics": ours.metrics(),
        "swap_sets": swap_sets("bureau"),
    }

    words = read(job)

    assert 'The SVM ranks better than the benchmark "bureau".' in summary(job)
    assert 'If both approve 80.0%, its bad rate is 11.0%, against 15.0% with "bureau".' in summary(job)
    assert (
        "newly approves 60 rows with a bad rate of 20.0%, and newly declines 60 rows with a bad rate of 50.0%"
        in words
    )
    assert "That leaves out 40 rows, whose bad rate is 35.0%." in words
    assert re.findall(r"(\d+)\.0% 60 20\.0% 60 50\.0% 11\.0% 15\.0%", words) == ["50", "80"]


def test_swap_sets_whose_outcomes_are_withheld_still_give_their_rows():
    job, sets = evaluate_job(), swap_sets("credit:1")
    sets["swapped_in"]["bad_rate"] = sets["our_bad_rate"] = None
    job["result"]["swap_sets"] = sets

    words = read(job)

    assert 'it differs from "credit:1" on 20.0% of rows. It newly approves 60 rows, and' in words
    assert "80.0% 60 private 60 50.0% private 15.0%" in words


@pytest.mark.parametrize(
    ("message", "reworded"),
    [
        ("It may be simpler: raise --time-budget.", "It may be simpler: raise the time budget setting."),
        ('Column "--id" leaks: leave it out with --ignore.', 'Column "--id" leaks: leave it out.'),
        ("Rows 3--5 of a--b", "Rows 3--5 of a--b"),
    ],
)
def test_options_are_put_in_words_and_the_users_own_text_is_not(message, reworded):
    assert in_words(message) == reworded
