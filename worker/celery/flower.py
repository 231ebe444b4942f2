"""Flower, behind a login and read-only: the ledger decides what runs, so Flower must not."""

import asyncio
import logging
from base64 import b64decode, b64encode
from contextlib import closing, suppress
from typing import Any
from urllib.parse import quote

import structlog
from flower.app import Flower
from flower.urls import settings as tornado_settings
from tornado.httpserver import HTTPServer
from tornado.httputil import HTTPServerRequest
from tornado.ioloop import IOLoop
from tornado.options import options
from tornado.web import ErrorHandler

from svmq.core.errors import UsageError
from svmq.host.logs import configure_logs
from svmq.host.ports import is_beyond_loopback, listen
from svmq.host.settings import Settings
from svmq.store.access.keys import FLOWER_USER, flower_password
from svmq.store.store import Store
from svmq.worker.celery.broker import Broker, create_app
from svmq.worker.celery.filesystem import forget_event_readers

log = structlog.get_logger()


class _Flower(Flower):  # type: ignore[misc]
    def find_handler(self, request: HTTPServerRequest, **options: Any) -> Any:
        """Percent-encode the submitted login to match the configured one. Flower compares only ASCII."""
        scheme, _, given = request.headers.pop("Authorization", "").partition(" ")
        with suppress(ValueError):
            login = b64encode(_as_ascii(b64decode(given)).encode()).decode()
            request.headers["Authorization"] = f"{scheme} {login}"
        return super().find_handler(request, **options)


def _as_ascii(login: bytes) -> str:
    return quote(login, safe=":")


def run_flower(settings: Settings, host: str, port: int) -> None:
    if not settings.plain_http and is_beyond_loopback(host):
        raise UsageError(
            f'Flower has no TLS, so its password would travel in clear to "{host}". '
            "Leave out --host or, if a proxy with TLS stands in front, set SVMQ_PLAIN_HTTP=1."
        )
    configure_logs()
    logging.getLogger("flower.inspector").setLevel(logging.ERROR)  # It warns until a worker is up.
    options.basic_auth = [_as_ascii(f"{FLOWER_USER}:{_password(settings)}".encode(errors="surrogateescape"))]
    options.read_only, options.enable_events, options.purge_offline_workers = True, False, 3600
    options.tasks_columns = "name,state,result,exception,started,runtime,worker"
    app = create_app(settings)
    Broker(app).require_usable()
    listener = listen(host, port, "--port")
    listener.setblocking(False)
    if settings.embedded:
        forget_event_readers(app.conf.broker_transport_options["control_folder"])
    asyncio.set_event_loop(asyncio.new_event_loop())
    flower = _Flower(capp=app, options=options, io_loop=IOLoop.current(), **tornado_settings)
    # Flower would show its own metrics with no login.
    flower.add_handlers(".*", [("/metrics", ErrorHandler, {"status_code": 404})])
    HTTPServer(flower).add_socket(listener)
    log.info("flower_ready", host=host, port=port)
    with suppress(KeyboardInterrupt):
        flower.start()
    flower.stop()


def _password(settings: Settings) -> str:
    if settings.flower_password is not None:
        return settings.flower_password.get_secret_value()
    with closing(Store.open(settings)) as store, store.database.write() as session:
        return flower_password(session)
