"""Restarting a job that a different release of svmq left unfinished.

No release reads another's tasks, task results or checkpoints, so their formats are free to change. A job
records the release that planned it. A worker that claims a task of another release's job does not run it, but
plans the job again from its spec and stored input, and the ledger puts the new tasks in place of the old.
A dead letter is claimed only once it is replayed, so its job waits until then.
"""

from svmq.core.errors import InputError, UsageError
from svmq.store.ledger.jobs import has_failed_tasks
from svmq.store.ledger.outcomes import JobRefused, Outcome, Replanned, Restarted, SetAside
from svmq.store.storage.datasets import input_of
from svmq.worker.context import TaskContext
from svmq.worker.kinds.table import kind_named

_CANNOT = "This job could not start again after svmq was upgraded."


def restart(context: TaskContext) -> Outcome:
    job = context.job  # This is a copy, so planning it changes nothing until the outcome is recorded.
    with context.store.database.read() as session:
        if has_failed_tasks(session, job.id):
            return SetAside()
        dataset = input_of(session, job)
    if dataset.rows and dataset.pruned_at is not None:
        return JobRefused(f"{_CANNOT} Its input was pruned: submit the job again.")
    try:
        stage = kind_named(job.kind).work().plan_again(context.store, job, dataset)
    except InputError as error:
        return JobRefused(f"{_CANNOT} {error.summary}", f"{_CANNOT} {error}", "input")
    except UsageError as error:
        return JobRefused(f"{_CANNOT} {error}", refusal="usage")
    return Restarted(stage, Replanned(job.spec, job.plan))
