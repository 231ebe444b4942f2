"""Small problems for the additive kernel."""

import numpy as np

from svmq.core.data.table import Categories, Numbers
from svmq.core.parts.tables.binned import BinnedShards, bin_shard
from svmq.core.parts.tables.bins import Binner
from svmq.core.parts.tables.fitted_rows import FittedRows
from svmq.core.parts.tables.fitting import Demands, TableFit
from svmq.core.parts.tables.predictor import TablesPredictor
from svmq.core.parts.tables.settings import TableSettings

SPECIAL = {"age": (-9.0, -8.0)}


def applicants(rows=3000, seed=0):
    """Risk has a hump in debt, a pair, a triple, a gap and two codes that matter, and pure noise."""
    rng = np.random.default_rng(seed)
    debt, income, age, noise = rng.uniform(-1, 1, (4, rows))
    region = rng.integers(3, size=rows)
    gap, code = rng.random(rows) < 0.1, rng.choice([0, -8, -9], rows, p=[0.86, 0.07, 0.07])
    logit = debt + np.sin(5 * debt) + 2 * debt * income * (1 + (region == 1)) - age + 0.5 * region - 1
    logit += gap + 2 * (code == -8) - 2 * (code == -9)
    table = {
        "debt": Numbers(debt),
        "income": Numbers(np.where(gap, np.nan, income)),
        "age": Numbers(np.where(code, code, age)),
        "region": Categories(region, ("north", "south", "west")),
        "noise": Numbers(noise),
    }
    return table, logit + rng.logistic(size=rows) > 0


def start(
    table, positive, weights=None, monotonic=None, tol=1e-3, bins=128, groups=None, saved=None, **recipe
):
    weights = np.ones(len(positive)) if weights is None else weights
    binner = Binner.fit(table, weights, SPECIAL, bins)
    binned, everyone = BinnedShards(binner, [bin_shard(binner, table)]), np.ones(len(positive), bool)
    rows = FittedRows(binned, everyone, positive.view(np.uint8), weights, np.ones(2), groups)
    demands = Demands(TableSettings(**recipe), binner.by_place(monotonic or {}), tol)
    return binner, rows, TableFit(rows, 1, demands, saved)


def fitted(table, positive, monotonic=None, **options):
    binner, rows, fit = start(table, positive, monotonic=monotonic, **options)
    while not fit.finished:
        fit.advance()
    return TablesPredictor(binner, [fit.tables()], rows.background, monotonic or {}), fit
