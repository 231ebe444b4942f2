"""Working-set selection: which variables the next round solves for, and how precisely.

Free variables interact, so a round that leaves some of them out is partly undone by the next. While they fit
in one block, a *wide* set holds them all. Otherwise a *narrow* set keeps only the newest. Once SMO has
failed to finish a working set, the fit uses only narrow sets, which are small enough for Newton steps.
"""

from typing import NamedTuple

import numpy as np

from svmq.core.arrays import Ints
from svmq.core.parts.kernel.solver.dual import Dual
from svmq.core.parts.kernel.solver.gram import Gram
from svmq.core.parts.kernel.solver.state import State
from svmq.core.parts.kernel.solver.subproblem import RoundResult
from svmq.core.parts.kernel.solver.violations import Violations

SMALLEST_SET, _LARGEST_NARROW_SET = 512, 2048
_NEWCOMERS_FOR_EACH_FREE = 0.6
_MOST_FREE_SHARE = 0.85  # Free variables may fill this share of a block, which needs room for newcomers too.
_GROWTH_TO_TAKE_ALL = 1.2
# Under the squared loss most variables end up free, so a problem of this size is solved as one set.
_LARGEST_WHOLE_PROBLEM = {"hinge": 0, "squared": 3072}
_WORK_OF_A_ROUND = 100_000_000_000  # This takes a few seconds, in which the fit cannot pause.
_LARGEST_WIDE_SET_FOR_NEWTON = 1024

# A round stops once its gap is this share of the overall gap, since later rounds would undo more precision.
# The squared hinge stops sooner: it has more free variables, and each costs a kernel row however little it
# moves.
_GAP_REDUCTION = {"hinge": 0.2, "squared": 0.35}
_COSTLY_SET = 1500  # A larger set's block is so costly that it is solved twice as precisely.
_FULL_REDUCTION = 0.02  # This applies when the set holds every variable that has not settled.
_WHOLE_REDUCTION = 1e-4


class Round(NamedTuple):
    chosen: Ints
    gap_reduction: float
    use_newton: bool


def plan_round(dual: Dual, state: State, violations: Violations, gram: Gram) -> Round:
    if len(violations.active) <= SMALLEST_SET:
        return Round(violations.active, _FULL_REDUCTION, use_newton=True)
    unsettled = violations.active[~violations.settled]
    affordable = _WORK_OF_A_ROUND // (len(violations.active) * gram.work + 1)
    capacity = min(gram.block_capacity, max(affordable, SMALLEST_SET))
    if len(dual) <= min(capacity, _LARGEST_WHOLE_PROBLEM[dual.loss]) and not state.defeated:
        return Round(unsettled, _WHOLE_REDUCTION, len(violations.free) <= _LARGEST_WIDE_SET_FOR_NEWTON)
    fits = len(violations.free) <= _MOST_FREE_SHARE * capacity or len(unsettled) <= capacity
    if wide := capacity > 0 and fits and not state.defeated:
        kept = violations.free
        newcomers = max(int(_NEWCOMERS_FOR_EACH_FREE * len(kept)), SMALLEST_SET // 2)
        size = min(max(len(kept) + newcomers, SMALLEST_SET), capacity)
        room = min(_GROWTH_TO_TAKE_ALL * size, capacity)
    else:
        room = size = state.narrow_size
        kept = state.chosen[dual.box.take(state.chosen).is_free(state.coefs[state.chosen])][-(size // 2) :]
    use_newton = not wide or size <= _LARGEST_WIDE_SET_FOR_NEWTON
    if len(unsettled) <= room:
        return Round(unsettled, _FULL_REDUCTION, use_newton)
    chosen = np.concatenate([kept, violations.worst(size - len(kept), besides=kept)])
    return Round(chosen, _GAP_REDUCTION[dual.loss] / (2 if size > _COSTLY_SET else 1), use_newton)


def learn_from_round(state: State, moved: int, outcome: RoundResult, *, rows_are_costly: bool) -> None:
    """Adjust the size of narrow sets after a round.

    Several iterations for each variable mean that they interact, and that a larger set would save kernel
    rows.
    """
    state.defeated |= not outcome.finished
    if not outcome.finished or outcome.iterations < 0.6 * moved:
        state.narrow_size = max(state.narrow_size * 4 // 5, SMALLEST_SET)
    elif moved < outcome.iterations == outcome.effort and rows_are_costly:
        state.narrow_size = min(state.narrow_size * 5 // 4, _LARGEST_NARROW_SET)
