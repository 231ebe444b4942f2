"""The code behind each step that a task can name."""

from collections.abc import Callable

from svmq.store.ledger.outcomes import Outcome
from svmq.worker.context import TaskContext
from svmq.worker.kinds import evaluating
from svmq.worker.kinds.scoring import job
from svmq.worker.kinds.training import fit, rank, register

STEPS: dict[str, Callable[[TaskContext], Outcome]] = {
    "fit": fit.run_fit,
    "baseline": fit.run_baseline,
    "rank": rank.run_rank,
    "register": register.run_register,
    "score": job.run_shard,
    "total": job.run_total,
    "evaluate": evaluating.run_shard,
    "measure": evaluating.run_measure,
}
