"""What a fresh process has to load and compile."""

import subprocess
import sys

FIT_AND_SCORE = """
import numpy as np
from numba.core import event
from svmq.core.parts.kernel.kernels import Kernel
from svmq.core.parts.kernel.expansion import Expansion
from svmq.core.data.encoded import Encoded
from svmq.core.parts.kernel.solver.solver import Solver

encoded, kernel = Encoded.from_dense(np.arange(20.0).reshape(10, 2)), Kernel("laplacian")
with event.install_recorder("numba:compile") as compilations:
    solution = Solver(encoded, kernel, cache_mb=1).solve(np.resize([1, -1], 10), np.ones(10))
    Expansion.from_solutions(encoded, kernel, [solution]).margins(encoded)
print(len(compilations.buffer), "sklearn" in sys.modules)
"""


def run(code):
    return subprocess.check_output([sys.executable, "-c", f"import sys\n{code}"], text=True).strip()


def test_a_second_process_compiles_nothing_and_does_without_scikit_learn():
    exec(FIT_AND_SCORE, {"sys": sys})

    assert run(FIT_AND_SCORE) == "0 False"


def test_describing_a_model_does_not_load_numba():
    assert (
        run("from svmq.core.parts.kernel import distances, expansion; print('numba' in sys.modules)")
        == "False"
    )
