"""Counting predictions: for /healthz, for /metrics, and for comparing a canary with its champion."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Sequence

from prometheus_client import CollectorRegistry, Counter, Histogram
from starlette.concurrency import run_in_threadpool

from svmq.api.online.batches import Prediction
from svmq.store.db.database import Database, DatabaseOutageError
from svmq.store.registry.pinned import PinnedModel
from svmq.store.registry.traffic import Bin, Sums, add_traffic, latency_step

SAVE_SECONDS = 1.0
RECENT_PREDICTIONS = 100
LATENCY_BUCKETS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5)


class Meter:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._recent: deque[bool] = deque(maxlen=RECENT_PREDICTIONS)
        self._unsaved: dict[Bin, Sums] = defaultdict(Sums)
        self._saving: asyncio.Task[None] | None = None
        self.registry = CollectorRegistry()
        self._requests = Counter(
            "svmq_predictions", "Online requests.", ("model", "version", "status"), registry=self.registry
        )
        self._latency = Histogram(
            "svmq_prediction_seconds",
            "Their latency.",
            ("model",),
            buckets=LATENCY_BUCKETS,
            registry=self.registry,
        )

    def count_request(self, model: str, version: int | None, status: int, seconds: float) -> None:
        self._requests.labels(model, version or "", status).inc()
        self._latency.labels(model).observe(seconds)
        if not 400 <= status < 500:
            self._recent.append(status < 400)

    def success_rate(self) -> float | None:
        return sum(self._recent) / len(self._recent) if self._recent else None

    def count_answer(
        self,
        pinned: PinnedModel,
        seconds: float,
        predictions: Sequence[Prediction] | None,
        positive: str | None = None,
    ) -> None:
        """Count a request. It failed if `predictions` is None, and was refused if no row could be scored."""
        sums = self._count(pinned, seconds)
        if predictions is None:
            sums.failures += 1
            return
        rejected = 0
        for prediction in predictions:
            if (label := prediction["prediction"]) is not None:
                sums.rows += 1
                sums.positives += label == positive
                probability = prediction.get("probabilities", {}).get(positive or label, 0.0)
                sums.score_sum += probability if isinstance(label, str) else label
            else:
                rejected += 1
        sums.rejected_rows += rejected
        sums.refused += rejected == len(predictions)

    def count_refusal(self, pinned: PinnedModel, seconds: float) -> None:
        self._count(pinned, seconds).refused += 1

    def _count(self, pinned: PinnedModel, seconds: float) -> Sums:
        sums = self._unsaved[Bin(pinned.name, pinned.version, latency_step(seconds))]
        sums.requests += 1
        if self._saving is None:
            self._saving = asyncio.create_task(self._save_soon())
        return sums

    async def save(self) -> None:
        bins, self._unsaved = self._unsaved, defaultdict(Sums)

        def write() -> None:
            with self._database.write() as session:
                add_traffic(session, bins)

        try:
            if bins:
                await run_in_threadpool(write)
        except DatabaseOutageError:
            for place, sums in bins.items():
                self._unsaved[place].add(sums)

    async def _save_soon(self) -> None:
        try:
            while self._unsaved:
                await asyncio.sleep(SAVE_SECONDS)
                await self.save()
        finally:
            self._saving = None
