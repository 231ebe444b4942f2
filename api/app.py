"""The FastAPI application, which a shared service and a local command both run."""

import re
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING

from fastapi import FastAPI
from starlette.types import Receive, Scope, Send

from svmq.api.http.gate import Gate
from svmq.api.http.problems import install_handlers
from svmq.api.http.recent import Recent
from svmq.store.access.keys import Caller
from svmq.store.store import Store

if TYPE_CHECKING:
    from svmq.api.online.scorer import OnlineScorer

# The modules of routes, each with the paths that need it. Routes are tried in this order, and predictions
# are the most frequent.
ROUTES = {
    "predictions": r"models/[^/]+/predict",
    "uploads": r"jobs/upload",
    "jobs": r"jobs(?!/upload$).*",
    "datasets": r"datasets.*",
    "dead_letters": r"dead-letters.*|jobs/[^/]+/(replay|discard)",
    "catalogue": r"models(/[^/]+(/history|/traffic)?)?",
    "models": r"models/[^/]+/(promote|rollback|canary)",
    "model_files": r"models/[^/]+/export|POST models",
    "audits": r"models/[^/]+/audit",
    "schedules": r"schedules.*",
    "keys": r"keys.*",
    "upkeep": r"prune",
}


class Application(FastAPI):
    """The routes under /v1, behind the gate.

    Each module of routes is loaded when a request first needs it, since loading them all would be most of a
    short command's time. A service loads them all at once.
    """

    def __init__(self, store: Store, local_user: Caller | None = None) -> None:
        super().__init__(title="svmq", version="1", docs_url=None, redoc_url=None, redirect_slashes=False)
        self.state.store, self._recent, self._unloaded = store, Recent(store.database), dict(ROUTES)
        self.add_middleware(Gate, recent=self._recent, local_user=local_user)
        install_handlers(self)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope.get("path", "").removeprefix("/v1/")
        for module, paths in list(self._unloaded.items()):
            if re.fullmatch(paths, path) or re.fullmatch(paths, f"{scope.get('method')} {path}"):
                self._load(module)
        await super().__call__(scope, receive, send)

    def load_all(self) -> None:
        for module in list(self._unloaded):
            self._load(module)

    @cached_property
    def scorer(self) -> "OnlineScorer":
        from svmq.api.online.scorer import OnlineScorer

        return OnlineScorer(self.state.store, self._recent)

    async def save_traffic(self) -> None:
        if "scorer" in vars(self):
            await self.scorer.meter.save()

    def _load(self, module: str) -> None:
        self.include_router(import_module(f"svmq.api.routes.{module}").router, prefix="/v1")
        del self._unloaded[module]
