"""The service that a team shares: the API with its monitoring and its dashboard, on a port."""

import asyncio
import socket
import ssl
from contextlib import suppress

import structlog
import uvicorn
import uvloop

from svmq.api.app import Application
from svmq.api.dashboard.app import install_dashboard
from svmq.api.http.openapi import install_documentation
from svmq.api.metrics import LedgerCollector, StorageCollector
from svmq.api.routes import monitoring
from svmq.core.errors import UsageError
from svmq.host.logs import configure_logs
from svmq.host.ports import listen, require_encryption
from svmq.host.settings import Settings
from svmq.store.access.keys import shared_secret
from svmq.store.store import Store
from svmq.worker.celery import broker
from svmq.worker.kinds.table import KINDS

SECONDS_TO_FINISH_REQUESTS = 10
IDLE_CONNECTION_SECONDS = 75

log = structlog.get_logger()


def create_shared_app(store: Store) -> Application:
    app = Application(store)
    app.load_all()
    for kind in KINDS.values():
        kind.work()  # Import each kind's code now, and not while predictions wait.
    with store.database.write() as session:
        app.state.hash_key = shared_secret(session, "input hash").encode()
    app.state.broker = broker.Broker(broker.create_app(store.settings))
    app.scorer.meter.registry.register(LedgerCollector(store.database))
    app.scorer.meter.registry.register(StorageCollector(store.files))
    app.include_router(monitoring.router)
    install_documentation(app)
    install_dashboard(app)
    return app


def serve(settings: Settings, host: str, port: int) -> None:
    configure_logs()
    require_encryption(settings, host)
    app = create_shared_app(Store.open(settings))
    app.state.broker.warn_if_unusable()
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        server_header=False,
        lifespan="off",
        ws="none",
        timeout_keep_alive=IDLE_CONNECTION_SECONDS,
        timeout_graceful_shutdown=SECONDS_TO_FINISH_REQUESTS,
        ssl_certfile=settings.tls_cert,
        ssl_keyfile=settings.tls_key,
        ssl_ca_certs=settings.tls_client_ca and str(settings.tls_client_ca),
        ssl_cert_reqs=ssl.CERT_REQUIRED if settings.tls_client_ca else ssl.CERT_NONE,
    )
    if not settings.tls_cert and (settings.tls_key or settings.tls_client_ca):
        raise UsageError("SVMQ_TLS_KEY and SVMQ_TLS_CLIENT_CA need SVMQ_TLS_CERT.")
    try:
        config.load()
    except ssl.SSLError as error:
        raise UsageError(
            "SVMQ_TLS_CERT and SVMQ_TLS_KEY must be a certificate and its key, in PEM."
        ) from error
    listener = listen(host, port, "--port")
    log.info("api_ready", host=host, port=listener.getsockname()[1])
    with suppress(KeyboardInterrupt, asyncio.CancelledError):
        uvloop.run(_serve_then_save(app, uvicorn.Server(config), listener))


async def _serve_then_save(app: Application, server: uvicorn.Server, listener: socket.socket) -> None:
    try:
        await server.serve([listener])
    finally:
        await app.save_traffic()
