"""`svmq.SVR`'s fit against scikit-learn's, on one core.

    SVMQ_TEST_DATA=... python -m benchmarks.svr [--rows 2000 6000 20000] [--keep figures.json]

Both get the same rows, tolerance and cache size. Numbers and the target are standardised, and categories of
few levels become columns of zeros and ones. Each objective is recomputed here in float64.
"""

import argparse
import itertools
import json
import statistics
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import svm
from sklearn.metrics.pairwise import pairwise_kernels

import svmq
from benchmarks.datasets import data_path
from benchmarks.measure import hardware, least_cpu_seconds, use_one_core

TOL, CACHE_MB, MOST_LEVELS = 1e-3, 2000, 40
# Each set's target, and whether it is an amount, of which the logarithm is fitted.
SETS = {
    "lgd_mortgage": ("target", False),
    "california": ("medianIncome", False),
    "melbourne_houses": ("target", True),
    "aus_injury_severity": ("target", True),
    "fr_motor_severity": ("target", True),
}
SETTINGS = {
    "rbf": {"kernel": "rbf", "C": 1, "epsilon": 0.1},
    "rbf-C10": {"kernel": "rbf", "C": 10, "epsilon": 0.1},
    "rbf-wide": {"kernel": "rbf", "C": 1, "epsilon": 0.5},
    "linear": {"kernel": "linear", "C": 0.1, "epsilon": 0.1},
}


def load(name: str) -> tuple[np.ndarray, np.ndarray]:
    target, is_amount = SETS[name]
    table = pd.read_csv(data_path(f"more/{name}.csv.gz"), low_memory=False).sample(frac=1, random_state=0)
    if is_amount:
        table[target] = np.log1p(table[target].clip(lower=0))
    numbers, texts = table.select_dtypes("number"), table.select_dtypes(exclude="number")
    numbers = ((numbers - numbers.mean()) / numbers.std()).fillna(0)
    table = pd.get_dummies(numbers.join(texts.loc[:, texts.nunique() <= MOST_LEVELS]))
    return np.ascontiguousarray(table.drop(columns=target), np.float64), table[target].to_numpy()


def dual_objective(model, rows: np.ndarray, targets: np.ndarray) -> float:
    coefs, support = model.dual_coef_[0], rows[model.support_]
    total = targets[model.support_] @ coefs - model.epsilon * np.abs(coefs).sum()
    for start in range(0, len(coefs), 500):
        part = slice(start, start + 500)
        values = pairwise_kernels(support[part], support, model.kernel, filter_params=True, gamma=model.gamma)
        total -= coefs[part] @ values @ coefs / 2
    return float(total)


def measure(kind, settings: dict, rows: np.ndarray, targets: np.ndarray) -> tuple[float, float]:
    """Return the seconds and the objective. Gamma is the default, "scale"."""
    model = kind(**settings, gamma=1 / (rows.shape[1] * rows.var()), tol=TOL, cache_size=CACHE_MB)
    model.fit(rows[:600], targets[:600])  # Loading compiled code is not the work being measured.
    seconds = least_cpu_seconds(lambda: model.fit(rows, targets), repeats=3, budget_seconds=0.5)
    return seconds, dual_objective(model, rows, targets)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--settings", nargs="+", choices=SETTINGS, default=list(SETTINGS))
    parser.add_argument("--rows", nargs="+", type=int, default=[2000, 6000, 20_000])
    parser.add_argument(
        "--keep", type=Path, help="a JSON file in which the peer's figures are kept and reused"
    )
    options = parser.parse_args()
    kept = json.loads(options.keep.read_text()) if options.keep and options.keep.exists() else {}

    use_one_core()
    print(f"{hardware()}\nCPU seconds on one core; tol {TOL}, cache {CACHE_MB} MB\n")
    print(f"{'':30}{'rows':>7}{'svmq':>9}{'peer':>9}{'ratio':>8}{'objective, over the peer':>27}")
    ratios = []
    for name in options.sets:
        rows, targets = load(name)
        sizes = sorted({min(size, len(rows)) for size in options.rows})
        for size, setting in itertools.product(sizes, options.settings):
            problem = SETTINGS[setting], rows[:size], targets[:size]
            if (key := f"{name} {setting} {size}") not in kept:
                kept[key] = measure(svm.SVR, *problem)
                if options.keep:
                    options.keep.write_text(json.dumps(kept, indent=1))
            (ours, objective), (theirs, their_objective) = measure(svmq.SVR, *problem), kept[key]
            ratios.append(theirs / ours)
            print(
                f"{name:21}{setting:9}{size:7}{ours:9.3f}{theirs:9.3f}{ratios[-1]:7.1f}x"
                f"{objective / their_objective - 1:+27.1e}",
                flush=True,
            )
    print(f"\nGeometric mean {statistics.geometric_mean(ratios):.1f}x, least {min(ratios):.1f}x")


if __name__ == "__main__":
    main()
