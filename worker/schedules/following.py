"""Following a run's job until its scores are ready to be published, or a person is needed."""

from svmq.core.specs.results import ScoringResult
from svmq.core.specs.states import UNFINISHED_JOB, JobState, RunState
from svmq.store.ledger import dead_letters, deliveries, workers
from svmq.store.ledger.jobs import get_job
from svmq.worker.schedules.turn import Turn


def follow_job(turn: Turn) -> None:
    with turn.store.database.read() as session:
        job = get_job(session, str(turn.run.job_id))
        # A job that was submitted late gets one lease's time for a worker to show itself.
        overdue = turn.now > max(turn.run.deadline, job.created_at + turn.store.settings.lease_seconds)
        unserved = overdue and job.state in UNFINISHED_JOB and not workers.is_served(session, job)
        dead_letter = dead_letters.last_error(session, job.id) if job.state == JobState.FAILED else None
        standing = deliveries.delivered_job(session, turn.run) if job.state == JobState.CANCELLED else None
    if job.state == JobState.HELD:
        command = f'svmq jobs release {job.id} --reason "..."'
        turn.end_with_alert(RunState.HELD, " ".join(ScoringResult.model_validate(job.result).holds), command)
    elif dead_letter:
        cause = f"A task is in the dead-letter queue. {dead_letter}"
        turn.end_with_alert(RunState.FAILED, cause, f"svmq dead-letters replay --job {job.id}")
    elif job.state == JobState.FAILED:
        turn.end_with_alert(RunState.FAILED, str(job.error), turn.retry_command)
    elif standing:  # Only a rerun was cancelled: the earlier scores stand. Stop watching the rerun's input.
        turn.end(state=RunState.PUBLISHED, job_id=standing, shadow_job_id=None, error=None, watch_at=None)
    elif job.state == JobState.CANCELLED:
        turn.end(state=RunState.CANCELLED, error=job.error)
    elif unserved:
        cause = "The deadline passed, and no worker is running."
        turn.end_with_alert(RunState.MISSED, cause, "svmq worker", state=RunState.RUNNING)
    else:
        # The job or its delivery is in progress. Both stall in a storage outage, so check for one and report
        # it on the run.
        turn.store.files.require_present()
        turn.end(state=RunState.RUNNING, error=None)
