"""Columns as real extracts have them: words among numbers, many categories, and other spellings."""

import io

import numpy as np
import pandas as pd
import pytest

from svmq import HeldError, InputError, SvmqError
from tests.support.data import loans


def text(frame):
    return io.BytesIO(frame.to_csv(index=False).encode())


def train(client, name, frame, **options):
    return client.train(text(frame), "outcome", name=name, id="id", **options).wait().result


def scores(client, name, frame):
    return client.score(name, text(frame)).wait().to_frame()


def with_years(rows=1200, seed=0):
    """`never` is the riskiest value and `>4` the safest, and a gap is in between."""
    rng = np.random.default_rng(seed)
    years = rng.choice(["1", "2", "3", "4", "2", "3", ">4", "never", ""], rows)
    risk = np.select([years == "never", years == ">4"], [0.8, 0.03], 0.3)
    return loans(rows, seed).assign(years=years, outcome=np.where(rng.random(rows) < risk, "bad", "good"))


def test_each_recurring_word_has_its_own_risk_and_a_stray_one_rejects_its_row(client, name):
    frame = with_years()
    frame.loc[7, "years"] = "oops"

    result = train(client, name, frame)

    assert (result["columns"]["years"], [each["row"] for each in result["rejections"]]) == ("number", [8])
    assert any('"years" has words' in note and '">4", "never"' in note for note in result["notes"])
    tonight = frame.iloc[[0] * 5].assign(years=["NEVER ", ">4", "", "2", "oops"])
    online = client.predict(name, tonight)["predictions"]
    assert [each["probabilities"]["bad"] for each in online[:4]] == pytest.approx(
        [0.8, 0.03, 0.3, 0.3], abs=0.13
    )
    assert [bool(each.get("note")) for each in online] == [False] * 4 + [True]
    assert scores(client, name, tonight[:4]).margin.tolist() == [each["margin"] for each in online[:4]]


def test_a_word_that_is_named_as_missing_is_a_gap_and_a_named_kernel_reads_words_too(client, name):
    frame = with_years(400)
    train(client, name, frame, missing="never", kernel="rbf", cv=0)

    margins = scores(client, name, frame.iloc[[0] * 3].assign(years=["never", "", ">4"])).margin

    assert margins.nunique() == 1


def test_a_version_that_no_longer_takes_a_word_may_not_answer_the_champions_requests(client, name):
    frame = with_years(400)
    train(client, name, frame, cv=0)
    train(client, name, frame[frame.years != "never"], cv=0)

    with pytest.raises(SvmqError, match='does not take "never" in "years"'):
        client.models.canary(f"{name}:2", share=0.1)


def test_many_different_words_are_refused(client, name):
    frame = with_years()
    frame.loc[:239, "years"] = [f"code {chr(97 + row % 12)}" for row in range(240)]

    with pytest.raises(InputError, match='column "years": "code a" is not a number'):
        train(client, name, frame)


def with_employers(rows, seed):
    """A few employers are large, and thousands have one or two customers, who are riskier."""
    rng = np.random.default_rng(seed)
    large = rng.random(rows) < 0.55
    employer = np.where(large, rng.integers(0, 40, rows), rng.integers(40, 20_000, rows))
    risk = np.where(large, np.where(employer < 10, 0.4, 0.05), 0.5)
    return loans(rows, seed).assign(
        employer=[f"Firm {number}." for number in employer],
        outcome=np.where(rng.random(rows) < risk, "bad", "good"),
    )


def test_rare_categories_are_pooled_and_look_the_same_as_new_ones(client, name, tmp_path):
    frame = with_employers(6000, seed=0)
    sizes = frame.employer.value_counts()
    rare = sizes.index[sizes < 5]

    result = train(client, name, frame, interactions=0)

    assert len(rare) > 2000
    assert any('pooled, and score as new ones do, in "employer" (4' in note for note in result["notes"])
    asked = frame.iloc[[0] * 3].assign(employer=[rare[0], "Firm 99999.", "Firm 20."])
    known, new, large = client.predict(name, asked)["predictions"]
    assert known == new | {"note": new["note"].replace("Firm 99999.", rare[0])}
    assert [each["probabilities"]["bad"] for each in (new, large)] == pytest.approx([0.5, 0.05], abs=0.08)
    for ending in ("json", "sql", "csv"):
        client.models.export(name, tmp_path / f"model.{ending}")
        exported = (tmp_path / f"model.{ending}").read_text().lower()
        assert "firm 20." in exported
        assert not any(each.lower() in exported for each in rare)

    tonight = with_employers(1000, seed=1)
    assert [len(scores(client, name, part)) for part in (tonight, tonight[:20])] == [1000, 20]
    with pytest.raises(HeldError, match='column "employer"'):
        scores(client, name, tonight.assign(employer=tonight.employer.str[:-1]))


def test_a_column_of_only_rare_categories_teaches_nothing_and_harms_nothing(client, name):
    frame = loans().assign(street=[f"Street {row // 3}" for row in range(400)])

    result = train(client, name, frame)

    assert result["importance"].get("street", 0) < 1e-6
    assert len(scores(client, name, frame.assign(street="Another"))) == 400


def test_a_customers_id_is_no_feature_however_often_it_repeats(client, name):
    frame = loans().assign(customer_id=[f"C{row // 6}" for row in range(400)])

    assert "customer_id" not in train(client, name, frame, cv=0)["columns"]


def test_headers_match_however_they_are_joined_but_never_stand_for_two_columns(client, name):
    frame = loans().rename(columns={"income": "net_income", "debt": "pay_1"}).assign(PAY1=np.arange(400) % 7)
    train(client, name, frame, cv=0)
    retitled = frame.rename(columns={"net_income": "Net Income", "id": "ID"})

    pd.testing.assert_frame_equal(
        scores(client, name, retitled).rename(columns={"ID": "id"}), scores(client, name, frame)
    )
    assert client.predict(name, retitled[:1])["predictions"] == client.predict(name, frame[:1])["predictions"]
    with pytest.raises(InputError, match='no column "PAY1"'):
        scores(client, name, frame.drop(columns="PAY1"))
