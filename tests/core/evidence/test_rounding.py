"""Training rows are recognised through rounding, and other rows are not."""

import numpy as np
import pytest

from svmq.core.data.features import Encoder
from svmq.core.data.table import Numbers
from svmq.core.evidence.fingerprints import Fingerprints, RoundedHashing, hash_rows
from svmq.core.evidence.overlap import known_share, repeated_share


def ratios(rows, columns, seed):
    rng = np.random.default_rng(seed)
    values = rng.lognormal(size=(rows, columns)) * np.resize([1, 3e4, -0.2, 1e-3], columns)
    return np.where(rng.random(values.shape) < 0.02, np.nan, values)


def written(values, style):
    return np.char.mod(style, values).astype(float)


def as_table(values):
    return {str(at): Numbers(column) for at, column in enumerate(values.T)}


def recognised(training, other, rounded=True):
    table = as_table(training)
    features = Encoder.fit(table, np.ones(len(training)), "none").features
    hashes = hash_rows(features, table)
    hashing = RoundedHashing.choose(features, table, len(hashes))
    known = Fingerprints.of(hashes, hashing.filters(hashing.hash_rows(features, table)) if rounded else None)
    known = Fingerprints.model_validate(known.as_json())
    return known_share(known.matches(known.hash_rows(features, as_table(other)), repeated_share(hashes)))


@pytest.mark.parametrize("columns", [3, 60])
@pytest.mark.parametrize("style", ["%.6f", "%.2f", "%.10g", "%.6g", "%.3g"])
def test_rounded_training_rows_are_recognised_and_new_rows_are_not(columns, style):
    training, new = ratios(1000, columns, 0), ratios(500, columns, 1)

    assert recognised(training, written(training[:500], style)) > 0.8
    assert recognised(training, written(new, style)) is None


def test_the_training_file_may_be_the_rounded_one_and_a_tenth_of_the_rows_is_enough():
    original = ratios(1000, 10, 0)
    mixed = np.vstack([original[:100], ratios(900, 10, 1)])

    assert recognised(written(original, "%.3f"), mixed) == pytest.approx(0.1, abs=0.03)


def test_the_same_accounts_with_slightly_smaller_balances_are_new_rows():
    balances = ratios(1000, 4, 0) * 1000

    assert recognised(balances.round(2), (balances * 0.998).round(2)) is None


def test_fingerprints_of_format_2_still_know_exact_rows():
    training = ratios(1000, 4, 0)

    assert recognised(training, training[:300], rounded=False) == 1
