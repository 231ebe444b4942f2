"""Drift, as scoring runs have measured it."""

from collections.abc import Sequence
from datetime import UTC, datetime

from svmq.core.specs.results import ScoringResult
from svmq.core.specs.segments import SCORE_NAME, Watched
from svmq.store.db.tables import Job

PLOTTED_SERIES = 5


def movements(job: Job) -> list[Watched]:
    return ScoringResult.model_validate(job.result).drift.watched()


def psi_by_night(newest_first: Sequence[Job]) -> dict[str, list[tuple[str, float]]]:
    """Return the PSI of each day's last run, for the score and for the columns that moved furthest."""
    series: dict[str, dict[str, float]] = {}
    for job in newest_first:
        moment = job.plan.get("as_of") or job.created_at
        day = job.plan.get("day") or datetime.fromtimestamp(moment, UTC).date().isoformat()
        for movement in movements(job):
            series.setdefault(movement.name, {}).setdefault(day, movement.drift.psi)
    furthest = sorted(series, key=lambda name: (name != SCORE_NAME, -max(series[name].values())))[
        :PLOTTED_SERIES
    ]
    return {name: sorted(series[name].items()) for name in furthest}
