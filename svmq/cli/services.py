"""The commands that run the whole service, or one of its processes."""

from typing import Annotated

import typer

from svmq.cli.terminal import show
from svmq.core.specs.states import Lane

commands = typer.Typer()
database = typer.Typer(help="Look after the database.", no_args_is_help=True)
commands.add_typer(database, name="db")
storage = typer.Typer(help="Look after the stored files.", no_args_is_help=True)
commands.add_typer(storage, name="storage")


LOOPBACK = "127.0.0.1"
API_PORT = 8000
FLOWER_PORT = 5555

Host = Annotated[
    str, typer.Option(metavar="ADDRESS", help="Where to listen. 0.0.0.0 is every interface, and needs TLS.")
]
Port = Annotated[int, typer.Option(min=1, max=65535, metavar="PORT")]


@commands.command()
def up(
    host: Host = LOOPBACK,
    port: Port = API_PORT,
    flower_port: Port = FLOWER_PORT,
    allow: Annotated[
        list[str] | None,
        typer.Option(metavar="FOLDER", help="Let the dashboard's schedules read and write here. Repeatable."),
    ] = None,
) -> None:
    """Run the API, dashboard, scheduler, worker and Flower.

    \b
    Example:
      svmq up --port 8080 --allow /data/risk
    """
    from svmq.cli.up import run_everything
    from svmq.host.settings import Settings

    run_everything(Settings.load(), host, port, flower_port, allow or [])


@commands.command()
def api(host: Host = LOOPBACK, port: Port = API_PORT) -> None:
    """Run the API and the dashboard. Callers need a key from `svmq keys create`."""
    from svmq.api.server import serve
    from svmq.host.settings import Settings

    serve(Settings.load(), host, port)


@commands.command()
def worker(only: Annotated[Lane | None, typer.Option(help="Take only this kind of work.")] = None) -> None:
    """Run a Celery worker with SVMQ_WORKERS processes. On SIGTERM it finishes its tasks, then stops."""
    from svmq.host.settings import Settings
    from svmq.worker.celery.launch import new_worker_name, run_worker

    run_worker(Settings.load(), new_worker_name(only or "worker"), only)


@commands.command()
def scheduler() -> None:
    """Run a scheduler. It hands out tasks, rescues lost ones and keeps the schedules. Several may run."""
    from svmq.host.settings import Settings
    from svmq.worker.scheduler import run_scheduler

    run_scheduler(Settings.load())


@commands.command()
def flower(host: Host = LOOPBACK, port: Port = FLOWER_PORT) -> None:
    """Run Flower. Log in as svmq, with SVMQ_FLOWER_PASSWORD or else the one that the dashboard shows."""
    from svmq.host.settings import Settings
    from svmq.worker.celery.flower import run_flower

    run_flower(Settings.load(), host, port)


@database.command()
def upgrade() -> None:
    """Bring the database's schema up to this release."""
    from svmq.host.settings import Settings
    from svmq.store.db import schema
    from svmq.store.db.database import Database

    before = schema.upgrade(Database(Settings.load()))
    show(f"The schema is {'already' if before == schema.HEAD else 'now'} at revision {schema.HEAD}.")


@storage.command()
def adopt() -> None:
    """Carry on with the storage as it is now, after its files were lost. Not for an unmounted share."""
    from contextlib import closing

    from svmq.host.settings import Settings
    from svmq.store.store import Store

    with closing(Store.open(Settings.load())) as store:
        if store.adopt_storage():
            show(f"Files are now stored in {store.files.url}. Models and scores that it lacks stay missing.")
        else:
            show(f"{store.files.url} is already this database's storage.")
