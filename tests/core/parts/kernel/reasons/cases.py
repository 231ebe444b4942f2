"""Small models, and their Shapley values straight from the definition."""

import itertools
import math
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from svmq.core.data.features import Encoder
from svmq.core.data.table import Categories, Numbers, SparseRows
from svmq.core.parts.kernel.expansion import Expansion
from svmq.core.parts.kernel.kernels import Kernel
from svmq.core.parts.kernel.reasons.background import Background
from svmq.core.parts.kernel.reasons.explainer import Explainer
from svmq.core.parts.kernel.solver.solution import Solution


def sparse_rows(dense):
    rows, indices = np.nonzero(dense)
    indptr = np.searchsorted(rows, np.arange(len(dense) + 1))
    return SparseRows(indptr, indices.astype(np.int32), dense[rows, indices], dense.shape[1])


def mixed_table(rng, rows, *, new=False):
    """Few values a column, so that every combination can be listed. `new` adds values that training lacks."""

    def numbers(*choices):
        return Numbers(rng.choice(choices, rows) + (rng.normal(size=rows) if new else 0))

    return {
        "income": numbers(1.0, 2.5, 7.0),
        "region": Categories(rng.integers(-1, 3 if new else 2, rows), ("north", "south", "moon")),
        "debt": numbers(-1.0, 0.5, np.nan),
        "age": numbers(2.0, 3.0, *[np.nan] * new),
        "owner": Categories(rng.integers(-new, 2, rows), ("yes", "no")),
    }


def sparse_table(rng, rows, width=5, share=0.4):
    return {"x": sparse_rows(rng.choice([0, 1.0, -2.0], (rows, width), p=[1 - share, share / 2, share / 2]))}


def normal_table(rng, rows, width):
    return {f"x{k}": Numbers(rng.normal(size=rows)) for k in range(width)}


@dataclass
class Case:
    """A machine with random coefficients: Shapley values do not care whether it was trained."""

    encoder: Encoder
    training: object
    weights: np.ndarray
    expansion: Expansion

    @classmethod
    def of(cls, rng, table, kernel, *, scale="standard", outputs=1, size=1.0, vectors=None):
        column = next(iter(table.values()))
        rows = len(column.values) if isinstance(column, Numbers) else len(column)
        weights = rng.uniform(0.2, 3, rows)
        encoder = Encoder.fit(table, weights, scale)
        encoded = encoder.encode(table)
        solutions = []
        for _ in range(outputs):
            coefs, members = np.zeros(rows), rng.choice(rows, vectors or rows * 2 // 3, replace=False)
            coefs[members] = rng.normal(size=len(members)) * size
            coefs[members] -= coefs[members].mean()
            solutions.append(Solution(coefs, rng.normal(), None))
        return cls(encoder, encoded, weights, Expansion.from_solutions(encoded, kernel, solutions))

    def explainer(self, seed=0):
        background = Background.fit(self.encoder, self.training, self.weights)
        return Explainer(self.encoder, self.expansion, background, seed)

    def groups(self):
        """Each of the user's columns as places in the dense vector."""
        places, groups = itertools.count(), {}
        for kind in ("number", "category", "sparse"):
            for feature in (each for each in self.encoder.features if each.kind == kind):
                if kind == "sparse":
                    groups |= {str(index): [next(places)] for index in range(feature.width)}
                else:
                    size = 1 + feature.flags_missing if kind == "number" else feature.unseen_code + 1
                    groups[feature.name] = list(itertools.islice(places, size))
        return groups

    def by_enumeration(self, encoded, outputs, names):
        """Average the margin over every combination of training values, for every subset of the columns."""
        rows, groups = encoded.to_dense(), self.groups()
        training, support = (
            np.pad(dense, [(0, 0), (0, rows.shape[1] - dense.shape[1])])
            for dense in (self.training.to_dense(), self.expansion.support.to_dense())
        )
        beyond = list(range(sum(map(len, groups.values())), rows.shape[1]))
        groups = [groups.get(name, beyond) for name in names]
        drawn, chances = np.zeros((1, rows.shape[1])), np.ones(1)
        for group in filter(None, groups):
            cells, which = np.unique(training[:, group], axis=0, return_inverse=True)
            drawn = np.repeat(drawn, len(cells), axis=0)
            drawn[:, group] = np.tile(cells, (len(chances), 1))
            chances = np.outer(chances, np.bincount(which, self.weights) / self.weights.sum()).ravel()

        count, values = len(groups), np.zeros((len(rows), len(groups)))
        for row, output, found in zip(rows, outputs, values, strict=True):
            for subset in itertools.product([False, True], repeat=count):
                mixed, size = drawn.copy(), sum(subset)
                for group in itertools.compress(groups, subset):
                    mixed[:, group] = row[group]
                worth = chances @ kernel_matrix(self.expansion.kernel, mixed, support) @ self.expansion.coefs
                for j, present in enumerate(subset):
                    sign = 1 if present else -1
                    found[j] += sign * worth[output] / (count * math.comb(count - 1, size - present))
        return values


def kernel_matrix(kernel: Kernel, left, right):
    if kernel.is_radial:
        return np.exp(
            -kernel.gamma * cdist(left, right, "sqeuclidean" if kernel.name == "rbf" else "cityblock")
        )
    dots = left @ right.T
    if kernel.name == "linear":
        return dots
    inner = kernel.gamma * dots + kernel.coef0
    return inner**kernel.degree if kernel.name == "poly" else np.tanh(inner)
