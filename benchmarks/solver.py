"""Fitting and scoring against scikit-learn and scikit-learn-intelex, on one core.

    SVMQ_TEST_DATA=... python -m benchmarks.solver [--cases a9a w8a] [--peers intelex] [--keep figures.json]

Every contender solves the same problems, at the same tolerance and cache size, so many classes are fitted one
against the rest. Those marked "pairs" instead fit their usual one against one, which is another problem.
intelex gets dense float32 rows, its fastest input. Each objective is recomputed here in float64.
"""

import argparse
import json
import statistics
import warnings
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn import svm
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.multiclass import OneVsRestClassifier

from benchmarks import datasets
from benchmarks.measure import hardware, in_fresh_process, least_cpu_seconds, peak_memory_mb, use_one_core

TOL, CACHE_MB = 1e-3, 2000
PEERS = ("sklearn", "intelex", "sklearn-pairs", "intelex-pairs", "liblinear")


@dataclass(frozen=True)
class Case:
    load: Callable[[], datasets.Split]
    kernel: str
    C: float
    gamma: float = 1.0
    many_classes: bool = False

    def takes(self, peer: str) -> bool:
        if self.kernel == "linear":
            return peer in ("sklearn", "liblinear")
        return peer != "liblinear" and (self.many_classes or not peer.endswith("-pairs"))


CASES = {
    "credit": Case(datasets.credit_default, "rbf", 1, 1 / 23),
    "credit-C30": Case(datasets.credit_default, "rbf", 30, 1 / 23),
    "adult": Case(datasets.adult, "rbf", 1, 0.05),
    "a9a": Case(datasets.a9a, "rbf", 1, 0.05),
    "w8a": Case(datasets.w8a, "rbf", 1, 0.05),
    "letter": Case(datasets.letter, "rbf", 10, 0.2, many_classes=True),
    "shuttle": Case(datasets.shuttle, "rbf", 1, 1 / 9, many_classes=True),
    "a9a-linear": Case(datasets.a9a, "linear", 0.05),
    "w8a-linear": Case(datasets.w8a, "linear", 1),
}


@dataclass(frozen=True)
class Figures:
    fit_seconds: float
    score_seconds: float
    peak_mb: float
    objective: float
    accuracy: float


def make_estimator(contender: str, case: Case):
    if contender == "liblinear":
        return svm.LinearSVC(C=case.C, loss="hinge", tol=TOL, random_state=0)
    if contender == "svmq":
        from svmq import SVC
    elif contender.startswith("intelex"):
        from sklearnex.svm import SVC
    else:
        SVC = svm.SVC
    estimator = SVC(kernel=case.kernel, C=case.C, gamma=case.gamma, tol=TOL, cache_size=CACHE_MB)
    wrapped = case.many_classes and contender in ("sklearn", "intelex")
    return OneVsRestClassifier(estimator) if wrapped else estimator


def dual_objective(model, case: Case, rows) -> float:
    """Summed over the machines."""
    total = 0.0
    for predictor in getattr(model, "estimators_", [model]):
        matrix = predictor.dual_coef_
        for coefs in np.asarray(matrix.toarray() if sparse.issparse(matrix) else matrix, np.float64):
            support, coefs = rows[predictor.support_[coefs != 0]], coefs[coefs != 0]
            total += np.abs(coefs).sum()
            for start in range(0, len(coefs), 500):
                part = slice(start, start + 500)
                values = pairwise_kernels(
                    support[part], support, case.kernel, filter_params=True, gamma=case.gamma
                )
                total -= coefs[part] @ values @ coefs / 2
    return float(total)


def measure(contender: str, name: str) -> Figures:
    warnings.simplefilter("ignore")
    case = CASES[name]
    data = exact = case.load()
    if contender.startswith("intelex"):
        data = data.transformed(lambda rows: rows.astype(np.float32)).dense()
    model = make_estimator(contender, case)
    model.fit(data.train[:500], data.train_labels[-1] == np.resize(np.unique(data.train_labels), 500))
    model.predict(data.test[:100])  # Loading compiled code is not the work being measured.

    fit_seconds = least_cpu_seconds(lambda: model.fit(data.train, data.train_labels))
    predictions = []
    score_seconds = least_cpu_seconds(lambda: predictions.append(model.predict(data.test)), budget_seconds=1)
    peak_mb = peak_memory_mb()
    comparable = contender in ("svmq", "sklearn", "intelex")
    objective = dual_objective(model, case, exact.dense().train) if comparable else np.nan
    accuracy = float(np.mean(predictions[0] == data.test_labels))
    return Figures(fit_seconds, score_seconds, peak_mb, objective, accuracy)


def nanoseconds_per_value(kernel: str, name: str) -> float:
    """The cost of one kernel value, from scoring with 4,000 training rows as support vectors."""
    from svmq.core.data.encoded import Encoded
    from svmq.core.parts.kernel.expansion import Expansion
    from svmq.core.parts.kernel.kernels import Kernel

    rows = CASES[name].load().dense().train
    support, encoded = Encoded.from_dense(rows[:4000]), Encoded.from_dense(rows)
    coefs = np.resize([0.1, -0.1], (len(support), 1))
    predictor = Expansion(Kernel(kernel, CASES[name].gamma), support, coefs, np.zeros(1))
    return (
        1e9 * least_cpu_seconds(lambda: predictor.margins(encoded), repeats=8) / (len(support) * len(encoded))
    )


def print_row(name: str, contender: str, figures: Figures, ours: Figures) -> None:
    print(
        f"{name:12}{contender:15}{figures.fit_seconds:8.3f}{figures.fit_seconds / ours.fit_seconds:8.1f}x"
        f"{figures.score_seconds:9.4f}{figures.score_seconds / ours.score_seconds:8.1f}x"
        f"{figures.objective:13.3f}{figures.accuracy:10.2%}{figures.peak_mb:9.0f}",
        flush=True,
    )


def print_means(results: dict[tuple[str, str], Figures]) -> None:
    print("\nTimes as multiples of svmq's: geometric mean (least)")
    for peer in ("sklearn", "intelex", "liblinear"):
        kernel = "linear" if peer == "liblinear" else "rbf"
        names = [name for name, case in CASES.items() if case.kernel == kernel and (name, peer) in results]
        for work in ("fit", "score") if names else ():
            seconds = {key: getattr(figures, f"{work}_seconds") for key, figures in results.items()}
            ratios = [seconds[name, peer] / seconds[name, "svmq"] for name in names]
            print(f"  {kernel} {work}, {peer}: {statistics.geometric_mean(ratios):.2f}x ({min(ratios):.2f}x)")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS)
    parser.add_argument(
        "--keep", type=Path, help="a JSON file in which the peers' figures are kept and reused"
    )
    options = parser.parse_args()
    kept = json.loads(options.keep.read_text()) if options.keep and options.keep.exists() else {}

    use_one_core()
    print(f"{hardware()}\nCPU seconds on one core; tol {TOL}, cache {CACHE_MB} MB\n")
    print(f"{'':27}{'fit':>8}{'score':>18}{'objective':>22}{'accuracy':>10}{'peak MB':>9}")
    results = {}
    for name in options.cases:
        ours = results[name, "svmq"] = in_fresh_process(measure, "svmq", name)
        print_row(name, "svmq", ours, ours)
        for peer in filter(CASES[name].takes, options.peers):
            if (key := f"{name} {peer}") not in kept:
                kept[key] = asdict(in_fresh_process(measure, peer, name))
                if options.keep:
                    options.keep.write_text(json.dumps(kept, indent=1))
            results[name, peer] = Figures(**kept[key])
            print_row("", peer, results[name, peer], ours)
    print_means(results)

    print("\nNanoseconds for one kernel value")
    for name in (name for name in ("credit", "adult", "letter") if name in options.cases):
        rbf, laplacian = (nanoseconds_per_value(kernel, name) for kernel in ("rbf", "laplacian"))
        print(f"  {name}: RBF {rbf:.2f}, Laplacian {laplacian:.2f} ({laplacian / rbf:.2f}x)")


if __name__ == "__main__":
    main()
