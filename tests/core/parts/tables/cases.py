"""Small problems for the additive kernel."""

import itertools
import math

import numpy as np

from svmq.core.data.table import Categories, Numbers
from svmq.core.parts.tables.binned import BinnedShards, bin_shard
from svmq.core.parts.tables.bins import Binner
from svmq.core.parts.tables.fitted_rows import FittedRows
from svmq.core.parts.tables.fitting import Demands, TableFit
from svmq.core.parts.tables.predictor import TablesPredictor
from svmq.core.parts.tables.responses import OneClass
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


def dealerships(rows=4000, seed=0):
    """Each of 150 dealers sells 3 of 120 products. Risk lies in the combination, and rises with debt."""
    fixed, rng = np.random.default_rng(0), np.random.default_rng(seed + 1)
    sold, effects = fixed.integers(120, size=(150, 3)), fixed.normal(size=(150, 3))
    dealer, line, debt = rng.integers(150, size=rows), rng.integers(3, size=rows), rng.normal(size=rows)
    table = {
        "debt": Numbers(debt),
        "dealer": Categories(dealer, tuple(f"dealer {at}" for at in range(150))),
        "product": Categories(sold[dealer, line], tuple(f"product {at}" for at in range(120))),
        "region": Categories(dealer % 3, ("north", "south", "west")),
    }
    logit = debt / 2 + 2 * (effects - effects.mean(axis=1, keepdims=True))[dealer, line]
    return table, logit + rng.logistic(size=rows) > 0


def start(
    table, positive, weights=None, monotonic=None, tol=1e-3, bins=128, groups=None, saved=None, **recipe
):
    weights = np.ones(len(positive)) if weights is None else weights
    binner = Binner.fit(table, weights, SPECIAL, bins)
    binned, everyone = BinnedShards(binner, [bin_shard(binner, table)]), np.ones(len(positive), bool)
    rows = FittedRows(binned, everyone, positive.view(np.uint8), weights, np.ones(2), groups)
    demands = Demands(TableSettings(**recipe), binner.by_place(monotonic or {}), tol)
    return binner, rows, TableFit(OneClass(rows, 1, demands.settings.loss), demands, saved)


def fitted(table, positive, monotonic=None, **options):
    binner, rows, fit = start(table, positive, monotonic=monotonic, **options)
    while not fit.finished:
        fit.advance()
    return TablesPredictor(binner, [fit.tables()], rows.background, monotonic or {}), fit


def enumerated(predictor, table, row):
    """Shapley's formula over every subset, and every combination of the other columns' training values."""
    distinct = [
        np.unique(each.codes if isinstance(each, Categories) else each.values, True, return_counts=True)
        for each in table.values()
    ]

    def worth(known):
        choices = [
            ([row], [1.0]) if at in known else (rows, counts / counts.sum())
            for at, (_, rows, counts) in enumerate(distinct)
        ]
        picks = np.array(list(itertools.product(*(rows for rows, _ in choices)))).T
        shares = np.prod(list(itertools.product(*(shares for _, shares in choices))), axis=1)
        mixed = {name: column.take(rows) for (name, column), rows in zip(table.items(), picks, strict=True)}
        return shares @ predictor.margins(mixed)[:, 0]

    count = len(table)
    worths = {
        frozenset(s): worth(s)
        for size in range(count + 1)
        for s in itertools.combinations(range(count), size)
    }
    return [
        sum(
            (worths[s | {at}] - worths[s]) / count / math.comb(count - 1, len(s))
            for s in worths
            if at not in s
        )
        for at in range(count)
    ]
