import numpy as np
import pytest

from svmq.core.data.column_signs import are_periods, is_code, is_id, is_saved_index, markers_that_are_codes

RNG = np.random.default_rng(0)
SEVEN_DIGITS = RNG.integers(10**6, 10**7, 300).astype(float)
PANEL = np.repeat(np.arange(1.0, 201), 6)
COUNTS = RNG.geometric(0.02, 1200).astype(float)


@pytest.mark.parametrize(
    "name",
    [
        "customer_no",
        "CustomerID",
        "SK_ID_CURR",
        "patient_nbr",
        "acctnum",
        "Kundennr",
        "APPLID",
        "Loan #",
        "numero_cliente",
    ],
)
@pytest.mark.parametrize("values", [SEVEN_DIGITS, np.repeat(SEVEN_DIGITS, 5), PANEL])
def test_whole_numbers_named_and_spread_like_ids_are_ids(name, values):
    assert is_id(name, values)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("amount_paid", SEVEN_DIGITS),
        ("LOAN", SEVEN_DIGITS),
        ("num_transactions", SEVEN_DIGITS),
        ("total_order_number", SEVEN_DIGITS),
        ("order_num", COUNTS),
        ("DAYS_ID_PUBLISH", -SEVEN_DIGITS),
        ("months_since_id_issued", PANEL),
        ("id_checks", COUNTS),
        ("id_risk_score", PANEL),
        ("transactions_num", SEVEN_DIGITS),
        ("week_number", PANEL % 53),
        ("education-num", PANEL % 16),
        ("branch_id", PANEL % 12),
    ],
)
def test_amounts_counts_and_groups_are_not(name, values):
    assert not is_id(name, values)


@pytest.mark.parametrize(
    ("name", "values", "saved"),
    [
        ("Unnamed: 0", COUNTS, True),
        ("__index_level_1__", COUNTS, True),
        ("index", SEVEN_DIGITS, True),
        ("level_0", SEVEN_DIGITS, True),
        ("VAR1", SEVEN_DIGITS, True),
        ("Unnamed..0", COUNTS, True),
        ("X", SEVEN_DIGITS, True),
        ("index", SEVEN_DIGITS / 7, False),
        ("x", COUNTS, False),
    ],
)
def test_a_saved_index_is_known_by_its_name(name, values, saved):
    assert is_saved_index(name, values) == saved


@pytest.mark.parametrize(
    ("name", "values", "padded", "code"),
    [
        ("area", PANEL * 300, 100, True),
        ("statecode", PANEL % 50, 0, True),
        ("branch_no", PANEL % 12, 0, True),
        ("term", PANEL, 300, False),
        ("exposure", SEVEN_DIGITS, 50, False),
        ("months_at_postcode", PANEL, 0, False),
        ("branch", PANEL % 12, 1200, True),
        ("zip5", PANEL, 0, True),
        ("branch_id", PANEL % 12, 0, True),
        ("balance", PANEL, 1200, False),
        ("balance", PANEL, 0, False),
    ],
)
def test_codes_are_told_from_padded_amounts(name, values, padded, code):
    assert is_code(name, values, padded) == code


@pytest.mark.parametrize(
    ("spellings", "codes"),
    [
        (["BR", "FR", "NA", ""], {"na"}),
        (["br", "fr", "na"], {"na"}),
        (["LHR", "NAN", "NA"], {"nan"}),
        (["LHR", "NaN"], set()),
        (["YES", "NO", "NA"], set()),
        (["north", "south", "NA"], set()),
        (["NA"], set()),
    ],
)
def test_a_marker_is_a_code_among_codes_of_its_own_shape(spellings, codes):
    assert markers_that_are_codes(spellings, frozenset({"", "na", "nan"})) == codes


def test_periods_are_told_from_amounts_and_years():
    assert all(map(are_periods, (["202301", "202312", ""], ["2023Q1"], ["2023m1", "2023m12"], ["Q1 2024"])))
    assert not any(map(are_periods, (["202301", "202313"], ["2023", "2024"], [""])))
