import numpy as np
import pytest

from svmq.core.evidence.special_codes import Suspect, as_special, describe_suspects, find_suspect

RNG, ROWS = np.random.default_rng(0), 5000
AMOUNTS, COUNTS = RNG.lognormal(10, 1.5, ROWS).round(), RNG.poisson(1, ROWS)
MONTHS, AGES = RNG.integers(0, 120, ROWS), RNG.normal(50, 18, ROWS).round().clip(18)


def suspect_in(column):
    values, counts = np.unique(column.astype(float), return_counts=True)
    return find_suspect("x", values, counts, counts / len(column))


@pytest.mark.parametrize(
    ("amounts", "codes"),
    [
        (-RNG.integers(0, 18_000, ROWS), {365243: 900}),
        (RNG.integers(0, 18_000, ROWS), {365243: 30}),
        (MONTHS, {999: 200}),
        (MONTHS, {-9: 300, -8: 40, -7: 2000}),
        (MONTHS, {-1: 500, 9998: 8, 9999: 60}),
        (COUNTS, {96: 2, 98: 40}),
        (COUNTS > 0, {-9: 50}),
        (np.r_[AMOUNTS, 12_345_678], {9_999_999: 50}),
        (RNG.normal(0, 30, ROWS), {-999: 50}),
        (RNG.random(ROWS), {999.9: 50}),
    ],
)
def test_codes_are_found_with_their_share(amounts, codes):
    column = np.r_[amounts, np.repeat(list(codes), list(codes.values()))]

    assert suspect_in(column) == ("x", tuple(sorted(codes)), pytest.approx(sum(codes.values()) / len(column)))


HONEST = {
    "zeros below large amounts": np.r_[np.zeros(3000), 50_000 + AMOUNTS.clip(max=5000)],
    "a cap": AMOUNTS.clip(max=99_999),
    "round amounts": np.r_[AMOUNTS.round(-3), np.full(50, 10_000_000)],
    "prices": RNG.choice([199, 299, 499, 699, 999], ROWS),
    "a scale": RNG.integers(1, 6, ROWS),
    "a scale through zero": RNG.integers(-2, 9, ROWS),
    "top-coded ages": AGES.clip(max=99),
    "a count that is seldom -1": np.r_[np.full(12, -1), MONTHS],
    "one customer's outlier": np.r_[MONTHS, 365243, 999],
    "the largest numbers": np.repeat([-1.7e308, 0, 1.7e308], 20),
    "a constant": np.full(50, 999),
}


@pytest.mark.parametrize("kind", HONEST)
def test_honest_columns_are_left_alone(kind):
    assert suspect_in(HONEST[kind]) is None


def test_columns_with_the_same_codes_share_a_note_whose_options_can_be_pasted():
    suspects = [
        Suspect("late", (96, 98), 0.0018),
        Suspect("days", (365243,), 0.18),
        Suspect("very late", (96, 98), 0.5),
    ]

    assert list(describe_suspects(suspects, as_special)) == [
        'In "late" (0.18% of rows), "very late" (50% of rows), 96 and 98 look like codes among the amounts. '
        "If so, give --special late=96,98 --special 'very late=96,98'.",
        'In "days" (18% of rows), 365243 looks like a code among the amounts. '
        "If so, give --special days=365243.",
    ]
