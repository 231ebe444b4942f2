"""Answering a request's rows: route each, score them, and fall back from a version that keeps failing."""

import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import structlog

from svmq.api.http.recent import Recent
from svmq.api.online.batches import Batcher, Prediction
from svmq.api.online.breaker import Breaker
from svmq.api.online.loaded import LoadedModels
from svmq.api.online.meter import Meter
from svmq.api.online.routing import Routes, read_routes
from svmq.core.errors import NoRiskyLabelError, TooLargeError, UnreachableError
from svmq.core.specs.jobs import Explained
from svmq.host.logs import origin_of
from svmq.store.registry.pinned import PinnedModel
from svmq.store.rows.requests import align
from svmq.store.storage.files import StorageOutageError
from svmq.store.store import Store

Records = Sequence[Mapping[str, Any]]

log = structlog.get_logger()


class OnlineScorer:
    def __init__(self, store: Store, recent: Recent) -> None:
        self.models, self.meter = LoadedModels(store.files), Meter(store.database)
        self._recent = recent
        self._batchers: dict[str, Batcher] = {}
        self._breakers: dict[str, Breaker] = defaultdict(lambda: Breaker(store.settings.breaker_seconds))

    async def routes(self, ref: str) -> Routes:
        return await self._recent.get(read_routes, ref)

    async def predict(self, routes: Routes, records: Records, explain: Explained | None) -> list[Prediction]:
        places: dict[PinnedModel, list[int]] = defaultdict(list)
        for place, record in enumerate(records):
            places[routes.choose(record)].append(place)
        predictions: dict[int, Prediction] = {}
        for chosen, its_places in places.items():
            answers = await self._with_fallback(chosen, routes, [records[at] for at in its_places], explain)
            predictions.update(zip(its_places, answers, strict=True))
        return [predictions[place] for place in range(len(records))]

    def open_breakers(self) -> list[str]:
        return sorted(ref for ref, breaker in self._breakers.items() if breaker.is_open)

    async def _with_fallback(
        self, chosen: PinnedModel, routes: Routes, records: Records, explain: Explained | None
    ) -> list[Prediction]:
        for pinned in dict.fromkeys((chosen, *routes.stand_ins)):
            breaker = self._breakers[pinned.ref]
            if not breaker.allows(time.monotonic()):
                continue
            predictions = await self._attempt(pinned, breaker, records, explain)
            if predictions is not None:
                mark = {} if pinned is chosen else {"fallback_from": chosen.version}
                return [prediction | mark for prediction in predictions]
            if not breaker.is_open:
                raise UnreachableError(
                    f"{pinned.ref} failed to score the request: the service's log says why."
                )
        raise UnreachableError(f"{chosen.ref} keeps failing, and no other version can stand in for it.")

    async def _attempt(
        self, pinned: PinnedModel, breaker: Breaker, records: Records, explain: Explained | None
    ) -> list[Prediction] | None:
        """Score with one version, tell its breaker, and return None if the version failed.

        A caller's mistake gives a refusal or a row that could not be scored, and never counts against the
        version.
        """
        started, was_open = time.monotonic(), breaker.is_open
        predictions = positive = None
        try:
            model = await self.models.get(pinned)
            model.card.require_explainable(explain)
            if pinned.ref not in self._batchers:
                self._batchers[pinned.ref] = Batcher(model, pinned.version)
            rows, positive = [align(record, model.card) for record in records], model.card.positive
            predictions = await self._batchers[pinned.ref].predict(model, rows, explain)
        except (NoRiskyLabelError, TooLargeError, StorageOutageError):
            raise
        except Exception as error:  # In a user's own process, `log.exception` would print a traceback.
            log.error("version_failed", model=pinned.name, model_version=pinned.version, **origin_of(error))
        now = time.monotonic()
        if predictions is None or any(prediction["status"] == "scored" for prediction in predictions):
            breaker.record(predictions is not None, now)
        self.meter.count_answer(pinned, now - started, predictions, positive)
        if breaker.is_open != was_open:
            log.warning(
                "breaker_opened" if breaker.is_open else "breaker_closed",
                model=pinned.name,
                model_version=pinned.version,
            )
        return predictions
