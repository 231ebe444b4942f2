"""A loaded version. Requests that arrive together are scored together, which is far cheaper per row."""

import asyncio
from collections.abc import Sequence
from typing import Any

from starlette.concurrency import run_in_threadpool

from svmq.core.model.model import Model
from svmq.store.rows.requests import Row, as_cells
from svmq.store.rows.scored import score_cells

Prediction = dict[str, Any]

# Up to a few milliseconds of work is done on the event loop, as handing it to a thread would cost more.
INLINE_ROWS = 16
INLINE_WORK = 20_000_000


class LoadedModel:
    def __init__(self, model: Model, version: int) -> None:
        self.model, self._version = model, version
        self._inline_rows = (
            min(INLINE_ROWS, INLINE_WORK // model.machine.work_per_row)
            if model.record.kernel.is_built_in
            else 0
        )
        self._waiting: list[tuple[Sequence[Row], asyncio.Future[list[Prediction]]]] = []

    async def predict(self, rows: Sequence[Row], explain: bool) -> list[Prediction]:
        if explain or len(rows) > self._inline_rows:
            return await run_in_threadpool(self._score, rows, explain)
        loop = asyncio.get_running_loop()
        if not self._waiting:
            # After the requests that the loop has already read, and with no wait for any others.
            loop.call_soon(self._score_waiting)
        answer: asyncio.Future[list[Prediction]] = loop.create_future()
        self._waiting.append((rows, answer))
        return await answer

    def _score_waiting(self) -> None:
        waiting, self._waiting = [entry for entry in self._waiting if not entry[1].done()], []
        if not waiting:
            return
        try:
            predictions = iter(self._score([row for rows, _ in waiting for row in rows], explain=False))
        except Exception as error:
            for _, answer in waiting:
                answer.set_exception(error)
        else:
            for rows, answer in waiting:
                answer.set_result([next(predictions) for _ in rows])

    def _score(self, rows: Sequence[Row], explain: bool) -> list[Prediction]:
        card = self.model.card
        scored = score_cells(self.model, as_cells(rows, card), explain="all" if explain else None)
        scores, notes, predictions = scored.scores, scored.remarks.notes(), []
        for place, accepted in enumerate(scored.accepted.tolist()):
            prediction: Prediction = {
                "status": "scored" if accepted else "rejected",
                "note": notes.get(place),
                "prediction": card.labels[scores.predicted[place]] if accepted else None,
                "model_version": self._version,
            }
            if accepted:
                if scores.probabilities is not None:
                    prediction["probabilities"] = dict(
                        zip(card.labels, scores.probabilities[place].tolist(), strict=True)
                    )
                if card.positive is not None:
                    prediction["margin"] = float(scores.margins[place, 0])
                if scores.points is not None:
                    prediction["points"] = float(scores.points[place])
                if scored.reasons is not None:
                    prediction["reasons"] = scored.reasons.of_row(place)
                    prediction["exact_reasons"] = self.model.explainer.exact
            predictions.append(prediction)
        return predictions
