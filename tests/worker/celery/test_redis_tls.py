"""rediss:// on a real server. No password goes to one whose certificate and name are not verified."""

import httpx
import pytest

from svmq.core.errors import UsageError
from svmq.host.settings import Settings
from svmq.worker.celery.broker import Broker, create_app
from tests.support.data import blobs
from tests.support.servers import TlsRedis, free_port
from tests.support.site import wait_for_log

DISTRUST = "Redis's certificate cannot be trusted"


def broker_at(url):
    return Broker(create_app(Settings.load(broker_url=url)))


@pytest.mark.parametrize(
    ("name", "query", "cause"),
    [
        ("127.0.0.1", "", "issuer"),
        ("127.0.0.1", "?ssl_cert_reqs=required", "issuer"),
        ("other.example", "?ssl_ca_certs={ca}", "mismatch"),
    ],
)
@pytest.mark.server
def test_an_unknown_authority_or_another_hosts_certificate_gets_no_password(name, query, cause):
    with TlsRedis(name) as server:
        broker, logins = broker_at(server.url + query.format(ca=server.ca)), server.logins()

        assert not broker.answers()
        with pytest.raises(UsageError, match=f"{DISTRUST}.*{cause}.*ssl_ca_certs"):
            broker.require_usable()
        assert server.logins() == logins


@pytest.mark.parametrize(
    "query",
    ["ssl_cert_reqs=none", "ssl_cert_reqs=mistyped", "ssl_check_hostname=false", "ssl_ca_certs=/no/ca.pem"],
)
def test_a_url_that_cannot_verify_is_refused(query):
    with pytest.raises(UsageError, match=query.partition("=")[0]):
        broker_at(f"rediss://127.0.0.1:{free_port()}/0?{query}")


def test_a_server_that_is_only_down_is_waited_for():
    broker = broker_at(f"rediss://127.0.0.1:{free_port()}/0")

    broker.require_usable()

    assert not broker.answers()


def test_every_part_says_so_at_its_start(site):
    with TlsRedis("other.example") as server:
        site.settings["broker_url"], logins = server.url, server.logins()
        api, scheduler = site.start_api(), site.start("scheduler")

        for command in (
            ["worker"],
            ["flower", "--port", free_port()],
            ["up", "--port", free_port(), "--flower-port", free_port()],
        ):
            said = site.run(*command, expect=2).stderr
            assert (DISTRUST in said, server.password in said) == (True, False)
        for process in (api, scheduler):
            wait_for_log(process, DISTRUST)
        assert site.http(api).get("/healthz").json()["broker"] == "down"
        assert server.logins() == logins


def test_a_private_authority_serves_every_part_until_the_certificate_changes(site, unruly_export):
    with TlsRedis() as server:
        port = free_port()
        site.settings |= {"broker_url": f"{server.url}?ssl_ca_certs={server.ca}", "lease_seconds": 3}
        flower = site.start("flower", "--port", port, flower_password="secret")
        worker, scheduler, client = site.start_worker(workers=1), site.start("scheduler"), site.client()
        client.models.import_file(unruly_export)
        wait_for_log(flower, "flower_ready")

        def queue_lengths():
            return httpx.get(
                f"http://127.0.0.1:{port}/api/queues/length",
                auth=("svmq", "secret"),
                trust_env=False,
                timeout=60,
            )

        assert client.score("unruly", blobs()).wait(90).state == "succeeded"
        assert queue_lengths().json()["active_queues"]

        server.stop()
        server.certify("other.example")
        server.start()
        logins = server.logins()
        client.score("unruly", blobs())
        assert queue_lengths().is_error
        for process in (scheduler, worker):
            wait_for_log(process, DISTRUST)
        assert server.logins() == logins
