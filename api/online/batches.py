"""Micro-batching: concurrent requests to one version are scored together, which is far cheaper per row."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from svmq.core.model.model import Model
from svmq.core.records import Json
from svmq.core.specs.jobs import Explained
from svmq.store.rows.output import predictions_of
from svmq.store.rows.requests import Row, as_cells
from svmq.store.rows.scored import score_cells

Prediction = Json

# Up to a few milliseconds of work is done on the event loop, as handing it to a thread would cost more.
INLINE_ROWS = 16
INLINE_WORK = 20_000_000

# Scoring has its own thread pool, because all the server's threads may be blocked on a hung database.
_THREADS = ThreadPoolExecutor(40)


class Batcher:
    def __init__(self, model: Model, version: int) -> None:
        predictor, self._version = model.predictor, version
        self._inline_rows = (
            0 if predictor.runs_a_plugin else min(INLINE_ROWS, INLINE_WORK // predictor.work_per_row)
        )
        self._waiting: list[tuple[Sequence[Row], asyncio.Future[list[Prediction]]]] = []

    async def predict(self, model: Model, rows: Sequence[Row], explain: Explained | None) -> list[Prediction]:
        """Score a request's rows. The model is passed in each time, so only the cache keeps it in memory."""
        loop = asyncio.get_running_loop()
        if explain or len(rows) > self._inline_rows:
            return await loop.run_in_executor(_THREADS, self._score, model, rows, explain)
        if not self._waiting:
            # Score once the loop has handled the requests that it has already read, without waiting for more.
            loop.call_soon(self._score_waiting, model)
        answer: asyncio.Future[list[Prediction]] = loop.create_future()
        self._waiting.append((rows, answer))
        return await answer

    def _score_waiting(self, model: Model) -> None:
        waiting, self._waiting = [entry for entry in self._waiting if not entry[1].done()], []
        if not waiting:
            return
        try:
            predictions = iter(self._score(model, [row for rows, _ in waiting for row in rows], explain=None))
        except Exception as error:
            for _, answer in waiting:
                answer.set_exception(error)
        else:
            for rows, answer in waiting:
                answer.set_result([next(predictions) for _ in rows])

    def _score(self, model: Model, rows: Sequence[Row], explain: Explained | None) -> list[Prediction]:
        scored = score_cells(model, as_cells(rows, model.card), explain=explain)
        return predictions_of(scored, model, self._version)
