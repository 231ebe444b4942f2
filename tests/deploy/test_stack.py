"""The compose file's own commands and the manual's, run on real servers.

The tests share one stack, and those that take it down come last.
"""

import json
import math
import re
import shutil
from functools import partial

import httpx
import pytest
import redis

import svmq
from tests.deploy.stack import ROOT, Stack
from tests.support.data import loans, read_rows, save
from tests.support.servers import Postgres
from tests.support.waiting import wait_for

pytestmark = pytest.mark.server

PARTS = ("api", "scheduler", "worker")
APPLICANT = {"income": 40_000, "debt": 0.5, "region": "north"}

get = partial(httpx.get, trust_env=False, timeout=30)


def manual(heading):
    """The lines under a heading of the manual that run a command in a container."""
    section = (ROOT / "docs" / "cluster.md").read_text().partition(f"# {heading}\n")[2].partition("\n## ")[0]
    lines = re.findall(r"^docker compose (?:exec|run) .*", section, re.MULTILINE)
    assert lines
    return lines


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with Postgres() as postgres, Stack(tmp_path_factory.mktemp("stack"), postgres) as stack:
        # Prometheus takes five seconds to find its target, and reads its key anew for each scrape.
        stack.start("redis", "migrate", "prometheus")
        stack.wait_until_healthy("redis")
        assert stack.finish("migrate") == 0
        stack.start(*PARTS, "flower")
        stack.wait_until_healthy("api")
        stack.start("metrics-key")
        (first_key,) = manual("With Docker Compose")
        stack.key = stack.type(first_key).decode().strip()
        assert stack.finish("metrics-key") == 0
        yield stack


@pytest.fixture(scope="module")
def bank(stack):
    """A client of the stack, which has trained the model `credit` and scored with it."""
    with svmq.Client(stack.url("api"), stack.key, home=stack.folder / "laptop") as client:
        client.train(loans(300), "outcome", name="credit", id="id", cv=2).wait(90)
        client.score("credit", loans(200, seed=1), stack.folder / "scores.csv").wait(90)
        yield client


def query(stack, expression):
    answer = get(f"{stack.url('prometheus')}/api/v1/query", params={"query": expression}).json()
    assert answer["status"] == "success", answer
    return [float(series["value"][1]) for series in answer["data"]["result"]]


def test_the_stack_trains_scores_and_passes_its_health_checks(stack, bank):
    assert [row["status"] for row in read_rows(stack.folder / "scores.csv")] == ["scored"] * 200
    assert stack.is_healthy("postgres")
    for service in ("redis", *PARTS, "flower", "prometheus"):
        stack.wait_until_healthy(service)
    health = get(f"{stack.url('api')}/healthz", headers={"Authorization": f"Bearer {stack.key}"}).json()
    assert (health["status"], health["workers"]) == ("ok", 1)


def test_nothing_answers_without_its_password(stack):
    stack.wait_until_healthy("flower")
    flower = f"{stack.url('flower')}/api/workers"

    assert [get(url).status_code for url in (flower, f"{stack.url('api')}/metrics")] == [401, 401]
    assert get(flower, auth=("svmq", stack.secret("flower_password"))).status_code == 200
    with pytest.raises(redis.AuthenticationError):
        redis.Redis("127.0.0.1", stack.ports["6379"], retry=None).ping()


def test_a_schedule_reads_and_writes_the_schedulers_data_folder(stack, bank):
    data = stack.path("scheduler", "/data")
    save(loans(200, seed=2), data / "book.csv")
    # The API has no such volume, and in the real stack knows it by the same name.
    named = stack.path("api", "/data")
    named.parent.mkdir(parents=True, exist_ok=True)
    named.symlink_to(data)
    places = {"input": data / "book.csv", "output": data / "out" / "scores.csv"}
    bank.schedules.add("nightly", "credit", cron="0 0 1 1 *", settle_seconds=0, **places)

    bank.schedules.run("nightly")

    wait_for(lambda: bank.schedules.runs("nightly")[0]["state"] not in ("waiting", "running"), "the run")
    assert len(read_rows(places["output"])) == 200


def test_every_query_of_the_dashboard_has_data(stack, bank):
    dashboard = json.loads((ROOT / "deploy/grafana/dashboards/svmq.json").read_text())
    expressions = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    # A rate needs a scrape before the work and one after.
    bank.predict("credit", APPLICANT)
    wait_for(lambda: query(stack, "svmq_predictions_total"), "a scrape")

    bank.predict("credit", APPLICANT)
    bank.score("credit", loans(200, seed=3)).wait(90)

    for expression in expressions:
        asked = expression.replace("$__rate_interval", "5m")
        wait_for(lambda asked=asked: any(map(math.isfinite, query(stack, asked))), f"data from {asked}")
    wait_for(lambda: query(stack, "rate(svmq_rows_scored_total[5m]) > 0"), "the rows to show")


def test_a_drifted_file_raises_the_drift_alert_and_no_other(stack, bank):
    def firing():
        alerts = get(f"{stack.url('prometheus')}/api/v1/alerts").json()["data"]["alerts"]
        return {
            (a["labels"]["alertname"], a["labels"].get("column")) for a in alerts if a["state"] == "firing"
        }

    book = loans(500, seed=4)
    book["income"] *= 2

    bank.score("credit", book).wait(90)

    assert wait_for(firing, "an alert") == {("SvmqDrift", "income"), ("SvmqDrift", "(score)")}


def test_the_rules_name_only_metrics_that_are_served(stack):
    served = get(f"{stack.url('api')}/metrics", headers={"Authorization": f"Bearer {stack.key}"}).text

    for name in re.findall(r"svmq_\w+", (ROOT / "deploy/prometheus/rules.yml").read_text()):
        assert f"# TYPE {name} " in served


def test_prometheus_keeps_its_read_only_key_until_that_is_revoked(stack, bank):
    def renew():
        stack.start("metrics-key")
        assert stack.finish("metrics-key") == 0
        return [key for key in bank.keys.list() if key["role"] == "read" and not key["revoked_at"]]

    (first,) = renew()
    bank.keys.revoke(first["name"])
    wait_for(lambda: query(stack, "up") == [0], "a scrape to be refused")

    (second,) = renew()

    assert second["name"] != first["name"]
    wait_for(lambda: query(stack, "up") == [1], "a scrape with the new key")


def test_the_manuals_backup_restores_keys_models_and_decisions(stack, bank):
    predicted = bank.predict("credit", APPLICANT)
    for line in manual("Back up"):
        stack.type(line)
    stack.kill(*PARTS, "flower", "prometheus")
    stack.execute("DROP DATABASE svmq WITH (FORCE)", "postgres")
    stack.execute("CREATE DATABASE svmq", "postgres")
    shutil.rmtree(stack.path("api", "/var/lib/svmq/files"))

    for line in manual("Restore"):
        stack.type(line)
    stack.start("api")
    stack.wait_until_healthy("api")

    assert bank.predict("credit", APPLICANT) == predicted
    assert [decision["matches"] for decision in bank.audit("credit", "L1-000007")] == [True]


def test_with_an_old_schema_no_part_starts_or_looks_healthy(stack):
    stack.kill(*(part for part in PARTS if part in stack.processes))
    stack.execute("UPDATE alembic_version SET version_num = '0000'")
    # As if their heartbeats had had time to run out.
    stack.execute("UPDATE workers SET alive_until = 0; UPDATE heartbeats SET at = 0")

    stack.start(*PARTS)

    for part in PARTS:
        assert stack.finish(part) == 2
        assert "svmq db upgrade" in stack.log(part).read_text()
        assert not stack.is_healthy(part)
