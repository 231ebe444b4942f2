"""The solver's inner loop, which optimises one working set by SMO, with Newton steps where SMO is slow."""

from typing import NamedTuple

import numpy as np

from svmq.core.arrays import Array, Floats
from svmq.core.parts.kernel.solver import newton
from svmq.core.parts.kernel.solver.box import Box
from svmq.core.parts.kernel.solver.cache import add_rows
from svmq.core.parts.kernel.solver.smo import Smo

# Both are in SMO iterations per variable: how many run before Newton is considered, and the most in all.
_BEFORE_NEWTON = 8
_LIMIT = 40

_SHORTEST_RUN = 200


class RoundResult(NamedTuple):
    iterations: int
    effort: int  # Effort is the iterations plus the cost of the Newton steps, counted in iterations.
    finished: bool


def optimise(
    block: Array,
    gradient: Floats,
    coefs: Floats,
    box: Box,
    goal: float,
    *,
    use_newton: bool,
) -> RoundResult:
    """Improve `coefs` in place until the KKT gap is under `goal`, or a bounded effort has been spent.

    Newton gets a turn only when SMO has used as much time as its factoring takes, so easy problems never
    pay for it.
    """
    size = len(coefs)
    work_per_iteration = 4 * (size + 200)
    limit = _LIMIT * max(size, 256)
    smo, before = Smo(block, gradient, coefs, box), coefs.copy()
    iterations = effort = since_newton = 0
    if not use_newton:
        done = smo.run(goal, limit)
        return RoundResult(done, done, finished=done < limit)
    run = _BEFORE_NEWTON * size + _SHORTEST_RUN
    while effort < limit:
        done = smo.run(goal, run)
        iterations, effort, since_newton = iterations + done, effort + done, since_newton + done
        if done < run:
            return RoundResult(iterations, effort, finished=True)
        free = int(np.count_nonzero(box.is_free(coefs)))
        due = newton.factoring_work(free) // work_per_iteration
        if since_newton >= due:
            slopes = _gradient_after(block, gradient, coefs - before) - box.epsilon * np.sign(coefs)
            work = newton.improve(block, slopes, coefs, *box.smooth_range(coefs))
            effort += work // work_per_iteration + _SHORTEST_RUN
            smo, since_newton = Smo(block, _gradient_after(block, gradient, coefs - before), coefs, box), 0
        run = max(min(due - since_newton, limit - effort), _SHORTEST_RUN)
    return RoundResult(iterations, effort, finished=False)


def _gradient_after(block: Array, gradient: Floats, change: Floats) -> Floats:
    moved, sums = np.flatnonzero(change), np.zeros(block.shape[1])
    add_rows(block, moved, change[moved], sums)
    return gradient - sums[: len(gradient)]
