"""Drift, as scoring runs have measured it."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from svmq.core.records import Json
from svmq.store.db.tables import Job

PLOTTED_SERIES = 5


class Movement(NamedTuple):
    name: str
    psi: float
    ks: float | None
    flagged: bool


def movements(result: Json | None) -> list[Movement]:
    """The score and every column of one run: the flagged ones first, then by PSI."""
    if not result or "drift" not in result:
        return []
    drift = result["drift"]
    watched = [("the score", drift["score"]), *drift["columns"].items()]
    found = (Movement(name, each["psi"], each["ks"], each["flagged"]) for name, each in watched if each)
    return sorted(found, key=lambda movement: (not movement.flagged, -movement.psi))


def psi_by_night(newest_first: Sequence[Job]) -> dict[str, list[tuple[str, float]]]:
    """For what moved furthest, the PSI of each day's last run. A scheduled run counts on its slot's day."""
    series: dict[str, dict[str, float]] = {}
    for job in newest_first:
        day = datetime.fromtimestamp(job.plan.get("as_of") or job.created_at, UTC).date().isoformat()
        for movement in movements(job.result):
            series.setdefault(movement.name, {}).setdefault(day, movement.psi)
    furthest = sorted(series, key=lambda name: -max(series[name].values()))[:PLOTTED_SERIES]
    return {name: sorted(series[name].items()) for name in furthest}
