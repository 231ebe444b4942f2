"""Redis as others run it: with users and their rules, and as a cluster."""

import httpx
import pytest

from svmq.core.errors import UsageError
from svmq.host.settings import Settings
from svmq.worker.celery.broker import Broker, create_app
from tests.support.data import blobs
from tests.support.servers import Redis, TlsRedis, free_port
from tests.support.site import wait_for_log
from tests.support.waiting import wait_for

pytestmark = pytest.mark.server

ADVISED = "allkeys allchannels +@all -@dangerous"


def url_of_user(server, rules):
    server.client.execute_command("ACL", "SETUSER", "scoring", "reset", "on", ">its-secret", *rules.split())
    address = f"scoring:its-secret@127.0.0.1:{server.port}/0"
    return (
        f"redis://{address}" if isinstance(server, Redis) else f"rediss://{address}?ssl_ca_certs={server.ca}"
    )


def require_usable(url):
    Broker(create_app(Settings.load(broker_url=url))).require_usable()


@pytest.mark.parametrize("kind", [Redis, TlsRedis])
def test_a_user_with_no_channels_is_told_the_rules_and_they_are_enough(site, unruly_export, kind):
    with kind() as server:
        site.settings["broker_url"], port = url_of_user(server, "allkeys resetchannels +@all"), free_port()
        for command in (["worker"], ["flower", "--port", port]):
            (said,) = site.run(*command, expect=2).stderr.splitlines()
            assert (ADVISED in said, "its-secret" in said) == (True, False)

        url_of_user(server, ADVISED)
        flower = site.start("flower", "--port", port, flower_password="secret")
        site.start("scheduler")
        site.start_worker(workers=1)
        wait_for_log(flower, "flower_ready")
        client = site.client()
        client.models.import_file(unruly_export)

        assert client.score("unruly", blobs()).wait(90).state == "succeeded"
        tasks = f"http://127.0.0.1:{port}/api/tasks"
        wait_for(
            lambda: httpx.get(tasks, auth=("svmq", "secret"), trust_env=False).json(), "Flower to see it"
        )
        assert {entry["reason"] for entry in server.client.acl_log()} == {"channel"}


def test_other_keys_and_a_wrong_password_are_named_too(redis_server):
    with pytest.raises(UsageError, match="allkeys"):
        require_usable(url_of_user(redis_server, "~other:* allchannels +@all"))
    with pytest.raises(UsageError, match="password"):
        require_usable(url_of_user(redis_server, ADVISED).replace("its-secret", "mistyped"))


def test_a_redis_cluster_is_refused_in_one_sentence(site):
    with Redis("--cluster-enabled", "yes", "--cluster-port", str(free_port())) as server:
        with pytest.raises(UsageError, match="Redis Cluster"):
            require_usable(server.url)
        server.client.execute_command("CLUSTER ADDSLOTSRANGE", 0, 16383)
        wait_for(lambda: server.client.cluster("info")["cluster_state"] == "ok", "the cluster to form")

        with pytest.raises(UsageError, match="Redis Cluster"):
            require_usable(server.url.removesuffix("0") + "1")
        (said,) = site.run("worker", broker_url=server.url, expect=2).stderr.splitlines()
        assert "name a single Redis server" in said
        wait_for_log(site.start("scheduler", broker_url=server.url), "broker_unusable")
