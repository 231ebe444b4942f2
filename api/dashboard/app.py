"""Adding the dashboard to the application."""

from fastapi import FastAPI

from svmq.api.dashboard import (
    adjusting,
    applicants,
    assets,
    dead_letters,
    home,
    jobs,
    keys,
    login,
    models,
    promoting,
    schedules,
    scheduling,
    submitting,
)
from svmq.api.dashboard.refusals import RefusalPages

PAGES = (
    assets,
    login,
    home,
    submitting,
    jobs,
    models,
    promoting,
    adjusting,
    schedules,
    scheduling,
    dead_letters,
    applicants,
    keys,
)


def install_dashboard(app: FastAPI) -> None:
    for pages in PAGES:
        app.include_router(pages.router, include_in_schema=False)
    # Middleware that is added last runs outermost, so this one sees the refusals of `Gate` too.
    app.add_middleware(RefusalPages)
