"""The rule for who may *handle* a job.

To handle a job is to see its customers' values, cancel it, or replay or discard its dead letters. That takes
the role that submits its kind and, for someone else's job, the review role too.
"""

from svmq.core.errors import ForbiddenError
from svmq.core.specs.roles import Role
from svmq.store.access.keys import Caller
from svmq.store.db.database import Session
from svmq.store.db.tables import Job
from svmq.store.ledger.jobs import get_job
from svmq.worker.kinds.table import kind_named


def may_handle(caller: Caller, kind: str, submitted_by: str) -> bool:
    within_reach = submitted_by == caller.name or reaches_everyones_jobs(caller)
    return within_reach and caller.role.includes(kind_named(kind).role)


def reaches_everyones_jobs(caller: Caller) -> bool:
    return caller.role.includes(Role.REVIEW)


def get_job_to_handle(session: Session, job_id: str, caller: Caller, lock: bool = False) -> Job:
    job = get_job(session, job_id, lock)
    caller.require(kind_named(job.kind).role)
    if not may_handle(caller, job.kind, job.submitted_by):
        raise ForbiddenError(
            f'Job {job.id} was not submitted by "{caller.name}", so this needs a key with the review role.'
        )
    return job
