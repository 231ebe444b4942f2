"""The application."""

from fastapi import FastAPI

from svmq.api.access import Caller
from svmq.api.problems import install_handlers
from svmq.api.routes import datasets, dead_letters, jobs, models
from svmq.store.store import Store


def create_app(store: Store, local_user: Caller) -> FastAPI:
    app = FastAPI(title="svmq", docs_url=None, redoc_url=None)
    app.state.store, app.state.local_user = store, local_user
    install_handlers(app)
    for routes in (datasets, jobs, dead_letters, models):
        app.include_router(routes.router, prefix="/v1")
    return app
