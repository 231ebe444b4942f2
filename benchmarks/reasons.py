"""Exact reasons against SHAP's KernelExplainer, per row, on one core.

    SVMQ_TEST_DATA=... python -m benchmarks.reasons [--shap-rows 3]

Both explain an RBF model of credit_default's first 24,000 rows, on the rows that follow. SHAP runs at its
default number of samples over scikit-learn's decision function, with 20 background rows. svmq's background
is all the training rows, and its time includes encoding and choosing the top five. The two answer slightly
different questions, since SHAP draws the absent columns together from one row, so the agreement is a sanity
check and no measure of error. The exit status is 1 if the target is missed.
"""

import argparse
import time

import numpy as np
from sklearn.svm import SVC

from benchmarks import datasets
from benchmarks.measure import hardware, in_fresh_process, least_cpu_seconds, use_one_core
from svmq.core.data.features import Encoder
from svmq.core.data.table import Numbers
from svmq.core.parts.kernel.expansion import Expansion
from svmq.core.parts.kernel.kernels import Kernel
from svmq.core.parts.kernel.reasons.background import Background
from svmq.core.parts.kernel.reasons.explainer import Explainer
from svmq.core.parts.kernel.solver.solver import Solver

TARGET, SHAP_BACKGROUND_ROWS, GAMMA = 10_000, 20, 1 / 23


def as_table(rows: np.ndarray) -> dict[str, Numbers]:
    return {f"column {k}": Numbers(column) for k, column in enumerate(rows.T)}


def measure_svmq(split: datasets.Split, kernel: Kernel, scale: str, bounds: np.ndarray, loss: str):
    """Print the figures of one model, and return its seconds per row and its contributions."""
    weights, table = np.ones(len(split.train)), as_table(split.test)
    encoder = Encoder.fit(as_table(split.train), weights, scale)
    training, encoded = encoder.encode(as_table(split.train)), encoder.encode(table)
    solution = Solver(training, kernel, cache_mb=1000).solve(2.0 * split.train_labels - 1, bounds, loss=loss)
    predictor = Expansion.from_solutions(training, kernel, [solution])
    margins, outputs = predictor.margins(encoded)[:, 0], np.zeros(len(encoded), np.int64)
    signs, first = np.where(margins > 0, 1, -1), np.arange(1)

    def prepare() -> Explainer:
        explainer = Explainer(encoder, predictor, Background.fit(encoder, training, weights), seed=0)
        explainer.top(encoded.take(first), outputs[first], signs[first])
        return explainer

    explainer = prepare()
    values = explainer.contributions(encoded, outputs)
    seconds = least_cpu_seconds(lambda: explainer.top(encoder.encode(table), outputs, signs)) / len(encoded)
    alone = least_cpu_seconds(lambda: explainer.top(encoded.take(first), outputs[first], signs[first]))
    shortfall = np.abs(values.sum(axis=1) + explainer.base_values[0] - margins).max()
    print(
        f"svmq, {kernel.name}, {len(predictor.coefs):,} support vectors: {seconds * 1e3:.3f} ms a row over "
        f"{len(encoded):,} rows, {alone * 1e3:.2f} ms for one alone, {least_cpu_seconds(prepare):.2f} s to "
        f"prepare; sums within {shortfall:.0e} of the margins"
    )
    return seconds, values


def measure_shap(split: datasets.Split, rows: int):
    import shap

    model = SVC(C=1, gamma=GAMMA, cache_size=1000).fit(split.train, split.train_labels)
    background = shap.sample(split.train, SHAP_BACKGROUND_ROWS, random_state=0)
    explainer = shap.KernelExplainer(model.decision_function, background)
    np.random.seed(0)
    times, values = [], []
    for row in split.test[:rows]:
        start = time.process_time()
        values.append(explainer.shap_values(row, silent=True, l1_reg=False))
        times.append(time.process_time() - start)
    print(
        f"SHAP {shap.__version__}, rbf, {len(model.support_):,} support vectors: "
        f"{min(times):.1f} s a row, the quickest of {rows}"
    )
    return min(times), np.array(values)


def compare(shap_rows: int) -> float:
    split = datasets.credit_default()
    labels = split.train_labels
    balanced = (len(labels) / 2 / np.bincount(labels))[labels]
    measure_svmq(split, Kernel("laplacian", GAMMA), "rank", 0.2 * balanced, "squared")
    seconds, values = measure_svmq(split, Kernel("rbf", GAMMA), "standard", np.ones(len(labels)), "hinge")
    shap_seconds, shap_values = measure_shap(split, shap_rows)
    agreement = np.corrcoef(values[:shap_rows].ravel(), shap_values.ravel())[0, 1]
    print(f"Correlation of the two sets of values: {agreement:.2f}")
    return shap_seconds / seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--shap-rows", type=int, default=3)
    arguments = parser.parse_args()
    print(hardware(), flush=True)
    use_one_core()
    ratio = in_fresh_process(compare, arguments.shap_rows)
    print(f"svmq is {ratio:,.0f} times faster per row. The target is {TARGET:,}.")
    raise SystemExit(ratio < TARGET)


if __name__ == "__main__":
    main()
