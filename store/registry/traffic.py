"""Online traffic by version, added up across API processes."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import takewhile
from typing import NamedTuple

from sqlalchemy import Select, delete, func, select
from sqlalchemy.orm import Session

from svmq.core.records import Record
from svmq.core.specs.loss import Task
from svmq.store.db.database import now, upsert
from svmq.store.db.tables import Traffic

# Latency buckets grow geometrically: each upper bound is 20% above the one before.
LATENCY_RATIO = 1.2


class Bin(NamedTuple):
    """The key under which requests are counted: a model version and a bucket of the latency histogram."""

    model: str
    version: int
    latency_step: int


@dataclass
class Sums:
    requests: int = 0
    failures: int = 0
    rows: int = 0
    positives: int = 0
    score_sum: float = 0.0
    refused: int = 0
    rejected_rows: int = 0

    def add(self, other: "Sums | Traffic") -> None:
        for name in vars(self):
            setattr(self, name, getattr(self, name) + getattr(other, name))


class VersionTraffic(Record):
    """A summary of one version's online requests.

    Among the `requests`, `failures` were the version's fault, and `refused` ones were the caller's. `rows`
    were scored, and `rejected_rows` could not be. `mean_score` is the mean probability of the positive label
    or, with more than two classes, of the predicted one. A regression has a `mean_prediction` instead, and no
    `positive_share`.
    """

    version: int
    requests: int
    failures: int
    refused: int
    rows: int
    rejected_rows: int
    p50_ms: float
    p95_ms: float
    p99_ms: float
    mean_score: float | None = None
    positive_share: float | None = None
    mean_prediction: float | None = None


def latency_step(seconds: float) -> int:
    return math.ceil(math.log(max(seconds, 1e-6) * 1000, LATENCY_RATIO))


def add_traffic(session: Session, bins: Mapping[Bin, Sums]) -> None:
    _add(session, bins, int(now(session) // 3600))


def begin_afresh(session: Session, model: str, moment: float) -> None:
    """Move this hour's counts so far to the hour before, so that a new canary is counted from `moment`."""
    hour, bins = int(moment // 3600), defaultdict[Bin, Sums](Sums)
    for row in session.scalars(delete(Traffic).filter_by(model=model, hour=hour).returning(Traffic)):
        bins[Bin(model, row.version, row.latency_step)].add(row)
    if bins:
        _add(session, bins, hour - 1)


def _add(session: Session, bins: Mapping[Bin, Sums], hour: int) -> None:
    adding = upsert(session, Traffic)
    totals = {name: getattr(Traffic, name) + adding.excluded[name] for name in vars(Sums())}
    # The rows are always written in one order, so that two processes cannot deadlock.
    rows = [{**place._asdict(), "hour": hour, **asdict(bins[place])} for place in sorted(bins)]
    session.connection().execute(
        adding.on_conflict_do_update(index_elements=[*Bin._fields, "hour"], set_=totals), rows
    )


def requests_ever(session: Session, model: str, version: int) -> int:
    """Count all the requests that a version has had, apart from any that were pruned."""
    return int(
        session.scalar(select(func.sum(Traffic.requests)).filter_by(model=model, version=version)) or 0
    )


def traffic_since(
    session: Session, model: str, moment: float, task: Task = "classification"
) -> list[VersionTraffic]:
    """Summarise each version's traffic from the start of the hour in which `moment` lies."""
    recent = _since(model, moment)
    by_version = defaultdict(list)
    for row in session.scalars(recent.order_by(Traffic.version, Traffic.latency_step)):
        by_version[row.version].append(row)
    return [_summarise(version, rows, task) for version, rows in by_version.items()]


def failing_hours(session: Session, model: str, version: int, share: float) -> list[tuple[int, int, int]]:
    """Return (hour, failures, requests) for the hours in which a version has been failing, newest first.

    The list ends before the first hour in which less than `share` of the requests failed, or at 24 hours.
    """
    counted = func.sum(Traffic.requests) - func.sum(Traffic.refused)
    by_hour = select(Traffic.hour, func.sum(Traffic.failures), counted).filter_by(
        model=model, version=version
    )
    newest = by_hour.group_by(Traffic.hour).having(counted > 0).order_by(Traffic.hour.desc()).limit(24)
    hours = (
        (hour, int(failures), int(requests)) for hour, failures, requests in session.execute(newest).all()
    )
    return list(takewhile(lambda each: each[1] >= share * each[2], hours))


def has_traffic(session: Session, model: str, versions: Collection[int], hours: int) -> bool:
    theirs = _since(model, now(session) - 3600 * hours).where(Traffic.version.in_(versions))
    return session.scalar(theirs.limit(1)) is not None


def _since(model: str, moment: float) -> Select[Traffic]:
    return select(Traffic).where(Traffic.model == model, Traffic.hour >= moment // 3600)


def _summarise(version: int, rows: Sequence[Traffic], task: Task) -> VersionTraffic:
    total, reached = Sums(), []
    for row in rows:
        total.add(row)
        reached.append((total.requests, row.latency_step))
    percentiles = {
        f"p{level}_ms": round(
            LATENCY_RATIO ** next(step for count, step in reached if count >= total.requests * level / 100), 2
        )
        for level in (50, 95, 99)
    }
    return VersionTraffic(
        version=version,
        requests=total.requests,
        failures=total.failures,
        refused=total.refused,
        rows=total.rows,
        rejected_rows=total.rejected_rows,
        **(_means(total, task) if total.rows else {}),
        **percentiles,
    )


def _means(total: Sums, task: Task) -> dict[str, float | None]:
    mean = total.score_sum / total.rows
    if task == "regression":
        return {"mean_prediction": mean}
    return {"mean_score": mean or None, "positive_share": total.positives / total.rows}
