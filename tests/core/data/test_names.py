import numpy as np
import pytest

from svmq.core.data.features import CategoryFeature
from svmq.core.data.labels import match_labels
from svmq.core.data.names import column_key, match_columns
from svmq.core.data.table import Categories


def column_of(*names):
    return Categories(np.arange(len(names)), names)


@pytest.mark.parametrize(
    "header", ["Loan Id", "LOAN_ID", "loan-id", "loan.id", "LoanID", " loan  id ", "loan__id", "Loan - Id"]
)
def test_a_header_matches_however_its_words_are_joined(header):
    assert match_columns(["loan_id"], ["amount", header]) == {"loan_id": [header]}


@pytest.mark.parametrize(
    ("one", "other"), [("m_1_2", "m_12"), ("_id", "id"), ("debt", "debt %"), ("-1", "1")]
)
def test_headers_that_may_mean_other_things_stay_apart(one, other):
    assert column_key(one) != column_key(other)


def test_each_header_goes_to_the_column_that_it_is_nearest():
    assert match_columns(["pay_1", "PAY1"], ["pay1", "PAY_1"]) == {"pay_1": ["PAY_1"], "PAY1": ["pay1"]}
    assert match_columns(["pay_1", "PAY1"], ["pay_1"]) == {"pay_1": ["pay_1"], "PAY1": []}
    assert match_columns(["pay_1"], ["pay 1", "pay.1"]) == {"pay_1": ["pay 1", "pay.1"]}


def test_a_long_name_matches_what_postgresql_keeps_of_it_but_no_other_long_name():
    question = "how many times in the last twelve months has the applicant missed a payment on a "
    assert match_columns([f"{question}card"], [question[:63]]) == {f"{question}card": [question[:63]]}
    assert match_columns([f"{question}card"], [f"{question}loan"]) == {f"{question}card": []}


@pytest.mark.parametrize("trained", [("f", "t"), ("N", "Y"), ("no", "yes"), ("False", "True"), ("0", "1")])
@pytest.mark.parametrize("met", [("f", "t"), ("n", "y"), ("No", "Yes"), ("false", "true"), ("0", "1.0")])
def test_a_flag_is_the_same_in_every_spelling(trained, met):
    assert CategoryFeature.fit("flag", column_of(*trained)).encode(column_of(*met)).tolist() == [0, 1]
    assert match_labels(column_of(*met), trained).tolist() == [0, 1]


@pytest.mark.parametrize("trained", [("f", "m"), ("f", "n", "t", "y")])
def test_letters_that_are_no_flag_take_no_other_spelling(trained):
    feature = CategoryFeature.fit("letter", column_of(*trained))
    assert set(feature.encode(column_of("false", "0", "true"))) == {feature.unseen_code}
    assert set(match_labels(column_of("false", "0", "true"), trained)) == {-1}
