"""How the time and memory of one fit grow with the number of rows.

    SVMQ_TEST_DATA=... python -m benchmarks.scaling [--rows 30000 240000] [--loss squared] [--threads 2]

The rows are drawn from credit_default and jittered, so that no two are equal and none can be merged.
"""

import argparse
import time

import numpy as np

from benchmarks import datasets
from benchmarks.measure import hardware, in_fresh_process, peak_memory_mb, use_one_core
from svmq.core.data.encoded import Encoded
from svmq.core.parts.kernel.kernels import Kernel
from svmq.core.parts.kernel.solver.solver import Solver

HEADER = (
    "     rows  seconds  longest step  peak MB  MB for the fit  MB for n^2  support vectors     objective"
)


def jittered_credit(size: int) -> tuple[Encoded, np.ndarray]:
    data, rng = datasets.credit_default(), np.random.default_rng(0)
    picks = rng.integers(len(data.train), size=size)
    rows = data.train[picks] + rng.normal(scale=0.1, size=(size, data.train.shape[1]))
    return Encoded.from_dense(rows), 2.0 * data.train_labels[picks] - 1


def measure(size: int, options: argparse.Namespace) -> str:
    encoded, signs = jittered_credit(size)
    kernel, bounds = Kernel(options.kernel, 1 / 23), np.full(size, options.C)
    Solver(encoded.take(np.arange(100)), kernel, cache_mb=1).solve(
        signs[:100], bounds[:100]
    )  # Loads the code.
    before_mb = peak_memory_mb()
    moments = [time.perf_counter()]

    def note_the_time(_progress) -> bool:
        moments.append(time.perf_counter())
        return True

    solver = Solver(encoded, kernel, cache_mb=options.cache_mb, threads=options.threads)
    certificate = solver.solve(signs, bounds, loss=options.loss, keep_going=note_the_time).certificate
    moments.append(time.perf_counter())
    return (
        f"{size:9,}{moments[-1] - moments[0]:9.2f}{np.diff(moments).max():14.2f}{peak_memory_mb():9.0f}"
        f"{peak_memory_mb() - before_mb:16.0f}{4 * size**2 / 2**20:12,.0f}{certificate.support_vectors:17,}"
        f"{certificate.objective:14.2f}{'' if certificate.converged else '  not converged'}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", nargs="+", type=int, default=[15_000, 30_000, 60_000, 120_000, 240_000])
    parser.add_argument("--kernel", choices=("rbf", "laplacian"), default="rbf")
    parser.add_argument("--loss", choices=("hinge", "squared"), default="hinge")
    parser.add_argument("-C", type=float, default=1.0)
    parser.add_argument("--cache-mb", type=float, default=200)
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    if options.threads == 1:
        use_one_core()
    print(f"{hardware()}\n{vars(options)}\n\n{HEADER}")
    for size in options.rows:
        print(in_fresh_process(measure, size, options), flush=True)


if __name__ == "__main__":
    main()
