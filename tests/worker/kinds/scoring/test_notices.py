"""A notice is never untrue, and cites only what is worth citing."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from svmq import InputError
from svmq.core.specs.policy import ReasonCode
from svmq.store.storage.model_files import export_model, import_model
from tests.support.data import loans

TEXTS = {"income": "Low income", "debt": "High debts", "region": "Region", "late": "Late payments"}
WORDED = {"missing_code": "M", "missing_text": "No payment record"}


def codes(**of_late):
    return [
        {"column": column, "code": column, "text": text} | (of_late if column == "late" else {})
        for column, text in TEXTS.items()
    ]


def told(found, rows, column="late"):
    cited = found[rows & (found.reason_1 == column)]
    return set(zip(cited.reason_code_1, cited.reason_text_1.fillna(""), strict=True))


@pytest.fixture(scope="module")
def book():
    frame = loans(1500).assign(late="0")
    bad = frame.outcome == "bad"
    frame.loc[bad, "late"] = np.resize(["0", "3", "", "-9", "never", "1", "2"], bad.sum())
    return frame


OPTIONS = {"id": "id", "cv": 2, "interactions": 0, "increasing": "late", "special": {"late": [-9]}}


@pytest.fixture(scope="module")
def worded(client, book):
    return client.train(book, "outcome", name="worded", reason_codes=codes(**WORDED), **OPTIONS).wait()


def test_a_gap_or_a_special_value_is_cited_in_its_own_words(client, book, worded):
    found = client.score("worded", book, reasons="adverse").wait().to_frame()

    assert told(found, book.late == "3") == {("late", "Late payments")}
    for value in ("", "-9", "never"):
        assert told(found, book.late == value) == {("M", "No payment record")}
    assert found.note.isna().all()


def test_codes_that_leave_such_a_value_with_no_wording_are_refused(client, book, worded, name):
    cause = 'no wording for gaps or the special value -9 or the special value "never" in "late"'

    with pytest.raises(InputError, match=cause):
        client.models.adjust("worded", reason_codes=codes())
    with pytest.raises(InputError, match=cause):
        client.train(book, "outcome", name=name, reason_codes=codes(), **OPTIONS).wait()


def test_under_older_codes_such_a_reason_has_no_text_and_its_row_a_note(client, book, worded, name, tmp_path):
    client.models.export("worded", path := tmp_path / "model.json")
    model, _ = import_model(path.read_bytes())
    policy = model.card.policy.model_copy(
        update={"reason_codes": tuple(ReasonCode(**each) for each in codes())}
    )
    path.write_bytes(
        export_model(replace(model, card=model.card.model_copy(update={"policy": policy})), name)
    )
    client.models.import_file(path, name)

    found = client.score(name, book, reasons="adverse").wait().to_frame()
    (online,) = client.predict(name, book[book.late == "-9"][:1], reasons="adverse")["predictions"]
    retrained = client.train(book, "outcome", name=name, cv=2).wait()

    unusual = book.late.isin(["", "-9", "never"])
    assert (told(found, unusual), told(found, book.late == "3")) == (
        {("late", "")},
        {("late", "Late payments")},
    )
    assert found.note.str.contains('the reason "late" has no text', na=False).equals(unusual)
    assert (online["reasons"][0]["text"], "has no text" in online["note"]) == (None, True)
    assert "such a reason will have no text" in str(retrained.result["notes"])


def test_nothing_negligible_or_better_than_the_median_is_cited(client, name):
    rng, rows = np.random.default_rng(0), 4000
    frame = pd.DataFrame(rng.random((rows, 4)), columns=["debt", "savings", "noise", "more"])
    # Only the largest savings help, so ordinary ones, even above the median, are worse than the average.
    risk = 4 * frame.debt - 2 - 3 * (frame.savings > 0.8) + rng.logistic(size=rows)
    options = {"name": name, "cv": 2, "interactions": 0, "increasing": "debt", "decreasing": "savings"}
    client.train(frame.assign(bad=risk > 0), "bad", **options).wait()

    found = client.score(name, frame, reasons="adverse").wait().to_frame()

    cites_savings = (found.filter(regex=r"^reason_\d") == "savings").any(axis=1)
    assert cites_savings[frame.savings < 0.49].all()
    assert not cites_savings[frame.savings > 0.51].any()
    assert found.filter(regex=r"^contribution_[2-5]").min(axis=None) > 0.005
    unexplained = (found.prediction.str.lower() == "true") & found.reason_1.isna()
    assert found.note.str.contains("no reason can be cited", na=False).equals(unexplained)
    assert 0 < unexplained.mean() < 0.02
