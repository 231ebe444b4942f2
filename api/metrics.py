"""The ledger's state as Prometheus metrics. Workers need no port, as the ledger records all that they do."""

import itertools
import math
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from svmq.core.errors import UnreachableError
from svmq.core.specs.results import ScoringResult
from svmq.core.specs.states import JobState, TaskState
from svmq.store.db.database import Database, Session, now
from svmq.store.ledger import heartbeats, published, statistics
from svmq.store.ledger.workers import live_workers
from svmq.store.registry.catalogue import model_names
from svmq.store.schedules import history
from svmq.store.storage.files import Files

# Work that ended this long ago is surely committed, so its totals are cached to keep each scrape cheap.
SETTLED_SECONDS = 120


class LedgerCollector(Collector):
    def __init__(self, database: Database) -> None:
        self._database = database
        self._lock = threading.Lock()
        self._settled, self._settled_until = statistics.Tallies(), 0.0

    def collect(self) -> Iterable[Metric]:
        try:
            with self._lock, self._database.read() as session:
                models = model_names(session)
                metrics = [
                    *_queues(session),
                    *_totals(self._tallies(session), models),
                    *_schedules(session),
                    *_drift(session, models),
                ]
        except UnreachableError:
            metrics = []
        return [
            GaugeMetricFamily("svmq_database_up", "Whether the database answers.", bool(metrics)),
            *metrics,
        ]

    def _tallies(self, session: Session) -> statistics.Tallies:
        moment = now(session)
        until = max(self._settled_until, moment - SETTLED_SECONDS)
        self._settled += statistics.tally(session, self._settled_until, until)
        self._settled_until = until
        return self._settled + statistics.tally(session, until, moment + SETTLED_SECONDS)


class StorageCollector(Collector):
    def __init__(self, files: Files) -> None:
        self._files = files

    def collect(self) -> Iterator[Metric]:
        with suppress(UnreachableError):
            present = self._files.outage() is None
            yield GaugeMetricFamily("svmq_storage_up", "Whether the stored files are there.", present)


def _queues(session: Session) -> Iterator[Metric]:
    queues = statistics.queues(session)
    yield _gauge(
        "queue_depth",
        "Tasks that wait for a free process.",
        ["lane"],
        {(lane,): size for lane, (size, _) in queues.items()},
    )
    yield _gauge(
        "queue_age_seconds",
        "How long the oldest has waited.",
        ["lane"],
        {(lane,): age for lane, (_, age) in queues.items()},
    )
    concurrency = sum(worker.concurrency for worker in live_workers(session))
    silence = heartbeats.seconds_since(session, heartbeats.SCHEDULES)
    for name, meaning, value in (
        ("tasks_running", "Tasks that are running.", statistics.count_tasks_in(session, TaskState.RUNNING)),
        (
            "dead_letters",
            "Tasks in the dead-letter queue.",
            statistics.count_tasks_in(session, TaskState.DEAD),
        ),
        ("jobs_held", "Runs that a gate holds.", statistics.count_jobs_in(session, JobState.HELD)),
        ("worker_slots", "The concurrency of the live workers.", concurrency),
        (
            "scheduler_heartbeat_age_seconds",
            "Since a scheduler last ticked.",
            math.inf if silence is None else silence,
        ),
    ):
        yield GaugeMetricFamily(f"svmq_{name}", meaning, float(value))


def _totals(tallies: statistics.Tallies, models: Sequence[str]) -> Iterator[Metric]:
    durations = HistogramMetricFamily("svmq_task_seconds", "The durations of attempts.", labels=["step"])
    failures = CounterMetricFamily("svmq_task_failures", "Attempts that failed.", labels=["step"])
    retries = CounterMetricFamily("svmq_task_retries", "Attempts that followed a failure.", labels=["step"])
    bounds = [*map(str, map(float, statistics.DURATION_BOUNDS)), "+Inf"]
    for step in sorted({step for step, _ in tallies.attempts}):
        counts = itertools.accumulate(tallies.attempts[step, place] for place in range(len(bounds)))
        durations.add_metric(
            [step], list(zip(bounds, counts, strict=True)), tallies.milliseconds[step] / 1000
        )
        failures.add_metric([step], tallies.failures[step])
        retries.add_metric([step], tallies.retries[step])
    yield from (durations, failures, retries)
    for status in ("scored", "rejected"):
        rows = CounterMetricFamily(f"svmq_rows_{status}", f"Rows that jobs {status}.", labels=["model"])
        for model in models:  # Export zeros too, or Prometheus would miss a model's first increase.
            rows.add_metric([model], tallies.rows[model, status])
        yield rows


def _schedules(session: Session) -> Iterator[Metric]:
    missed = {(name,): behind for name, behind in history.behind(session).items()}
    yield _gauge(
        "schedule_missed", "Whether its last run is overdue or did not publish.", ["schedule"], missed
    )


def _drift(session: Session, models: Sequence[str]) -> Iterator[Metric]:
    """Yield the drift that each model's last run measured."""
    watched = {
        (model, "(score)" if column is None else column): drift
        for model in models
        for job in published.watched_runs(session, model, 1)
        for column, drift in ScoringResult.model_validate(job.result).drift.watched()
    }
    psi = {labels: drift.psi for labels, drift in watched.items()}
    ks = {labels: drift.ks for labels, drift in watched.items() if drift.ks is not None}
    flags = {labels: drift.flagged for labels, drift in watched.items()}
    yield _gauge("drift_psi", "Population stability index in the last run.", ["model", "column"], psi)
    yield _gauge("drift_ks", "Kolmogorov-Smirnov distance in the last run.", ["model", "column"], ks)
    yield _gauge(
        "drift_flagged", "Whether that is past its limit and beyond chance.", ["model", "column"], flags
    )


def _gauge(name: str, meaning: str, labels: list[str], values: Mapping[Any, float]) -> Metric:
    gauge = GaugeMetricFamily(f"svmq_{name}", meaning, labels=labels)
    for labelled, value in values.items():
        gauge.add_metric(labelled, float(value))
    return gauge
