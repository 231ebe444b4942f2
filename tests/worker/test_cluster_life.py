"""Several processes on Redis and PostgreSQL: their traffic, a cancelled job, and a database that freezes."""

import socket
from contextlib import ExitStack

import httpx
import psutil
import pytest

from tests.support.data import blobs
from tests.support.servers import Postgres
from tests.support.site import is_running
from tests.support.waiting import wait_for

PREDICT = "/v1/models/machines-blobs/predict"
MORE_THAN_THE_SERVERS_THREADS = 45
# With no timeout to free it, a prediction that waited for the frozen database would never be answered.
NEVER_GIVE_UP = """
import psycopg, sqlalchemy
connect, create_engine = psycopg.connect, sqlalchemy.create_engine
psycopg.connect = lambda *args, **options: connect(*args, **options | {"connect_timeout": 3600})
sqlalchemy.create_engine = lambda url, **options: create_engine(url, **options, pool_timeout=3600)
"""


@pytest.fixture(scope="module")
def model_file(client, tmp_path_factory):
    path = tmp_path_factory.mktemp("export") / "blobs.json"
    client.train(blobs(), "label", name="machines-blobs", kernel="rbf", cv=0).wait()
    client.models.export("machines-blobs", path)
    return path


def rows(count):
    return {"rows": blobs(count).to_dict("records")}


def test_traffic_adds_up_across_two_api_processes_and_outlives_one(cluster, model_file):
    def totals():
        versions = staying.get("/v1/models/machines-blobs/traffic").json()["versions"]
        return [(version["requests"], version["rows"]) for version in versions]

    cluster.client().models.import_file(model_file)
    first, second = cluster.start_api(), cluster.start_api()
    staying, leaving = cluster.http(first), cluster.http(second)

    for _ in range(10):
        staying.post(PREDICT, json=rows(1)).raise_for_status()
        leaving.post(PREDICT, json=rows(3)).raise_for_status()
    wait_for(lambda: totals() == [(20, 40)], "both to have saved their counts")
    leaving.post(PREDICT, json=rows(3)).raise_for_status()
    second.terminate()
    second.wait()

    assert totals() == [(21, 43)]


def test_cancelling_stops_a_running_task_and_frees_its_process(cluster, unruly_export):
    client = cluster.client(shard_rows=40)
    client.models.import_file(unruly_export)
    cluster.start("scheduler")
    cluster.start_worker(workers=1)
    cluster.order("hang")
    job = client.score("unruly", blobs().assign(x=31337.5))
    child = psutil.Process(cluster.wait_for_hang())

    cluster.run("jobs", "cancel", job.id)

    assert client.score("unruly", blobs()).wait(90).result["scored"] == 120
    assert not is_running(child)
    assert (job.refresh().state, {task["state"] for task in job.tasks()}) == ("cancelled", {"cancelled"})
    assert sum(len(task["attempts"]) for task in job.tasks()) == 1


@pytest.mark.plain_start
def test_known_keys_and_models_answer_while_postgresql_is_frozen(site, model_file, customise):
    customise(NEVER_GIVE_UP)
    with Postgres("-c", "fsync=off") as postgres:
        site.settings["database_url"] = postgres.new_database()
        site.client().models.import_file(model_file)
        http = site.http(api := site.start_api())
        asked = [(PREDICT, rows(1)), (PREDICT, rows(50)), (f"{PREDICT}?explain=true", rows(1))]
        before = [http.post(path, json=body).raise_for_status().json() for path, body in asked]

        with postgres.frozen(), ExitStack() as stack:
            for _ in range(MORE_THAN_THE_SERVERS_THREADS):
                stack.enter_context(ask_for_jobs(api, http))
            for _ in range(3):
                assert [http.post(path, json=body).json() for path, body in asked] == before

        wait_for(lambda: http.get("/v1/jobs").is_success, "the database to be back")


def ask_for_jobs(api, http):
    """Without waiting for the answer."""
    connection = socket.create_connection(("127.0.0.1", httpx.URL(api.url).port))
    request = f"GET /v1/jobs HTTP/1.1\r\nHost: svmq\r\nAuthorization: {http.headers['authorization']}\r\n\r\n"
    connection.sendall(request.encode())
    return connection
