"""Health and metrics."""

from typing import Literal

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool

from svmq.api.http.access import Reader, StoreDep
from svmq.api.online.scorer import OnlineScorer
from svmq.core.errors import UnreachableError
from svmq.store.db.database import takes_writes
from svmq.store.ledger import heartbeats
from svmq.store.ledger.workers import live_workers, unlike_workers
from svmq.store.store import Store
from svmq.wire.releases import RELEASE, UNNAMED_RELEASES
from svmq.worker.celery.broker import Broker

router = APIRouter(tags=["monitoring"])

Answer = Literal["ok", "down"]


class Health(BaseModel):
    status: Literal["ok", "degraded"]
    database: Answer | None = None
    broker: Answer | None = None
    storage: Answer | None = None
    scheduler: Answer | None = None
    workers: int | None = None
    release: str | None = None
    workers_of_other_releases: dict[str, str] | None = Field(
        None,
        description="The release of each, by its name. They take no tasks, and `workers` leaves them out.",
    )
    loaded_models: list[str] | None = None
    open_breakers: list[str] | None = None
    success_rate: float | None = Field(
        None, description="Of the last 100 predictions, callers' mistakes aside."
    )
    cache_hit_rate: float | None = None


@router.get("/healthz", response_model_exclude_unset=True)
async def show_health(request: Request, store: StoreDep) -> Health:
    """Report the health of each service. Without a key, report only that this process is alive."""
    if request.state.caller is None:
        return Health(status="ok")
    scorer: OnlineScorer = request.app.scorer
    parts, workers, unlike = await run_in_threadpool(_probe, store, request.app.state.broker)
    sound = all(parts.values()) and workers and not unlike and not scorer.open_breakers()
    return Health(
        status="ok" if sound else "degraded",
        **{part: "ok" if answers else "down" for part, answers in parts.items()},
        workers=workers,
        release=RELEASE,
        workers_of_other_releases=unlike,
        loaded_models=scorer.models.loaded(),
        open_breakers=scorer.open_breakers(),
        success_rate=scorer.meter.success_rate(),
        cache_hit_rate=scorer.models.hit_rate(),
    )


def _probe(store: Store, broker: Broker) -> tuple[dict[str, bool], int | None, dict[str, str]]:
    parts, workers = {"database": False, "broker": broker.answers(), "scheduler": False}, None
    unlike = {}
    try:
        parts["storage"] = store.files.outage() is None
        with store.database.read() as session:
            workers = len(live_workers(session))
            unlike = {worker.name: worker.release or UNNAMED_RELEASES for worker in unlike_workers(session)}
            parts["scheduler"] = heartbeats.is_beating(session, heartbeats.SCHEDULES)
            parts["database"] = takes_writes(session)
    except UnreachableError:
        pass
    return parts, workers, unlike


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def show_metrics(_: Reader, request: Request) -> Response:
    """Return the service's metrics in Prometheus's text format."""
    return Response(generate_latest(request.app.scorer.meter.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)
