import subprocess
import sys

import pytest

SCRIPT = """
import sys
from svmq.worker.kinds.table import KINDS
from svmq.worker.kinds import warming

warming.warm_up_to_plan(KINDS[sys.argv[1]])
print(sorted({"numba", "celery", "structlog", "sqlalchemy.dialects.postgresql"} & sys.modules.keys()))
warming.warm_up_to_run(KINDS[sys.argv[1]])
print("numba" in sys.modules, "svmq.core.parts.kernel.solver.smo" in sys.modules)
"""


@pytest.mark.parametrize(("kind", "needs_the_solver"), [("score", False), ("train", True)])
def test_only_the_worker_loads_numba_and_only_a_training_loads_the_solver(kind, needs_the_solver):
    printed = subprocess.check_output([sys.executable, "-P", "-c", SCRIPT, kind], text=True)

    assert printed.splitlines() == ["[]", f"True {needs_the_solver}"]
