"""What the local SVMs are asked to fit."""

import numpy as np
import pytest
from scipy.special import expit

from svmq.core.data.examples import Examples
from svmq.core.parts.laplacian.problems import ClassProblems, NumberProblems
from svmq.core.parts.tables.tables import Axis, Scheme, Tables
from svmq.core.targets.families import FAMILIES
from svmq.core.targets.link import Link

ROWS = 20_000
# The rows take turns among the bins, so a sample of every n-th row would misjudge their mean.
BINS = (np.arange(ROWS) % 60).astype(np.uint8)[None]
TABLES = Tables(Scheme([Axis(0, np.arange(60))], [(0,)]), np.linspace(-1, 1, 60), 0.0)


@pytest.mark.parametrize("link", [None, *FAMILIES])
def test_the_residuals_shift_no_prediction_on_average(link):
    rng = np.random.default_rng(0)
    shares, weights = expit(TABLES.margins(BINS) + rng.uniform(-1, 1, ROWS)), rng.uniform(0.5, 2, ROWS)
    examples = Examples({}, 1 * (shares > rng.random(ROWS)), weights, ("good", "bad"), shares)
    problems = (
        NumberProblems(BINS, examples, TABLES, Link(name=link, mean=0.5))
        if link
        else ClassProblems(BINS, examples, TABLES, 1, "balanced")
    )

    residuals, its_weights, _ = problems.pose(np.arange(ROWS), residuals=True)

    assert residuals.std() > 0.1
    assert np.average(residuals, weights=its_weights) == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("link", FAMILIES)
@pytest.mark.parametrize("mean", [1e-6, 0.5, 0.999])
def test_a_shift_is_found_from_far_away(link, mean):
    family, margins = FAMILIES[link], np.linspace(2, 12, 50)

    shift = family.shift_to(mean, margins, np.ones(50))

    assert family.means(margins + shift).mean() == pytest.approx(mean, rel=1e-6)
