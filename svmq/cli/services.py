"""The commands that run one part of the service."""

import time
from contextlib import suppress
from typing import Annotated

import typer

from svmq.cli.terminal import show
from svmq.core.states import Lane

commands = typer.Typer()
database = typer.Typer(help="Look after the database.", no_args_is_help=True)
commands.add_typer(database, name="db")


@commands.command()
def worker(only: Annotated[Lane | None, typer.Option(help="Take only this kind of work.")] = None) -> None:
    """Run a Celery worker with SVMQ_WORKERS slots. On SIGTERM it finishes its tasks, then stops."""
    from svmq.store.settings import Settings
    from svmq.worker.launch import new_worker_name, run_worker

    run_worker(Settings.load(), new_worker_name(only or "worker"), only)


@commands.command()
def scheduler() -> None:
    """Run a scheduler, which hands out tasks and rescues lost ones. Several may run."""
    from svmq.store.settings import Settings
    from svmq.store.store import Store
    from svmq.worker.broker import Broker, create_app
    from svmq.worker.logs import configure_logs
    from svmq.worker.scheduler import TICK_SECONDS, Scheduler

    configure_logs()
    settings = Settings.load()
    loop = Scheduler(Store.open(settings), Broker(create_app(settings)))
    with suppress(KeyboardInterrupt):
        while True:
            loop.tick()
            time.sleep(TICK_SECONDS)


@database.command()
def upgrade() -> None:
    """Bring the database's schema up to this release."""
    from svmq.store import schema
    from svmq.store.database import Database
    from svmq.store.settings import Settings

    before = schema.upgrade(Database(Settings.load()))
    show(f"The schema is {'already' if before == schema.HEAD else 'now'} at revision {schema.HEAD}.")
