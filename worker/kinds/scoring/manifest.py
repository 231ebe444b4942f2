"""The record that is delivered beside a scores file."""

from datetime import UTC, datetime

from svmq.core.records import Json
from svmq.core.specs.states import AttemptOutcome
from svmq.store.db.database import Session
from svmq.store.db.tables import Job
from svmq.store.ledger.tasks import count_attempts
from svmq.store.storage.datasets import input_of
from svmq.worker.kinds.scoring.plan import ScoringPlan
from svmq.worker.kinds.scoring.stored_scores import require_scores


def build_manifest(session: Session, job: Job) -> Json:
    """Build the manifest for a job's scores.

    `as_of` is the job's slot, or else its submission time. It decides which of two runs to one path is newer.
    """
    result, plan = require_scores(job), ScoringPlan.model_validate(job.plan)
    dataset, attempts = input_of(session, job), count_attempts(session, job.id)
    return {
        "job": job.id,
        "as_of": _iso(plan.as_of or job.created_at),
        "day": (plan.day or datetime.fromtimestamp(plan.as_of or job.created_at, UTC).date()).isoformat(),
        "id_column": plan.id_column,
        "submitted_by": job.submitted_by,
        "submitted_at": _iso(job.created_at),
        "finished_at": _iso(job.finished_at or job.created_at),
        "model": plan.model.name,
        "model_version": plan.model.version,
        "model_sha256": plan.model.file.sha256,
        "trial": job.trial,
        "input": {"name": dataset.name, "sha256": dataset.sha256, "size": dataset.size},
        "rows": result.rows,
        "scored": result.scored,
        "rejected": result.rejected,
        "predictions": result.predictions,
        **result.model_dump(include={"mean_prediction"}, exclude_none=True),
        "reasons": result.reasons,
        "holds": result.holds,
        "released": result.released and result.released.as_json(),
        "drift": result.drift.as_json(),
        "attempts": {"total": attempts.total(), "failed": attempts[AttemptOutcome.FAILED]},
    }


def _iso(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat()
