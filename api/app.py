"""The application."""

from fastapi import FastAPI

from svmq.api.http.gate import Gate
from svmq.api.http.problems import install_handlers
from svmq.api.http.recent import Recent
from svmq.api.online.predictor import Predictor
from svmq.api.routes import audits, datasets, dead_letters, jobs, keys, models, predictions, schedules, upkeep
from svmq.store.access.keys import Caller
from svmq.store.store import Store


def create_app(store: Store, local_user: Caller | None = None) -> FastAPI:
    """The routes under /v1, behind the gate."""
    app = FastAPI(title="svmq", version="1", docs_url=None, redoc_url=None, redirect_slashes=False)
    recent = Recent(store.database)
    app.state.store, app.state.predictor = store, Predictor(store, recent)
    app.add_middleware(Gate, recent=recent, local_user=local_user)
    install_handlers(app)
    # Routes are tried in order, and predictions are the most frequent.
    for routes in (predictions, jobs, datasets, dead_letters, models, audits, schedules, keys, upkeep):
        app.include_router(routes.router, prefix="/v1")
    return app
