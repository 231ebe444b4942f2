"""`svmq up`, with Flower in a real browser."""

import re
import signal
from pathlib import Path

import httpx
import psutil
import pytest

from tests.support.browser import chromium_page
from tests.support.data import blobs, loans, save
from tests.support.servers import free_port
from tests.support.site import is_running, wait_for_log
from tests.support.waiting import wait_for


def start_up(site, *options):
    port, flower_port = free_port(), free_port()
    up = site.start(
        "up",
        "--port",
        port,
        "--flower-port",
        flower_port,
        *options,
        flower_password="open sesame",
        max_retries=0,
    )
    for text in ("/login?token=", "worker_ready", "flower_ready"):
        wait_for_log(up, text)
    return up, f"http://127.0.0.1:{port}", f"http://127.0.0.1:{flower_port}"


@pytest.mark.parametrize("setup", ["site", "cluster"])
def test_flower_shows_workers_and_named_tasks_with_failures_as_failures(request, setup, unruly_export):
    site = request.getfixturevalue(setup)
    up, url, flower = start_up(site)
    remote = site.client(url=url, api_key=re.search(r"svmq_\S{43}", up.log.read_text())[0])
    remote.models.import_file(unruly_export)

    assert [httpx.get(flower + path).status_code for path in ("/", "/api/tasks", "/metrics")] == [
        401,
        401,
        404,
    ]
    with chromium_page() as page:
        page.goto(flower.replace("//", "//svmq:open%20sesame@"))
        page.goto(flower)
        page.get_by_text("worker-").first.wait_for()
        site.order("raise")
        remote.score("unruly", blobs()).wait()
        failing = remote.score("unruly", blobs().assign(x=31337.5))
        wait_for(lambda: failing.refresh().state == "failed", "the job to fail")
        page.goto(f"{flower}/tasks")

        for title, state in (("score unruly:1: total", "SUCCESS"), ("score unruly:1: shard 1", "FAILURE")):
            page.get_by_role("row").filter(has_text=title).filter(has_text=state).wait_for()
        assert "31337.5" not in page.content() + up.log.read_text()


@pytest.mark.plain_start
def test_up_shows_its_first_key_once_restarts_a_dead_part_and_leaves_nothing_behind(site):
    up, url, _ = start_up(site)
    headers = {"Authorization": "Bearer " + re.search(r"svmq_\S{43}", up.log.read_text())[0]}
    (scheduler,) = (child for child in psutil.Process(up.pid).children() if "scheduler" in child.cmdline())

    scheduler.kill()

    wait_for(
        lambda: up.log.read_text().partition("starts again")[2].count("scheduler_ready"), "a new scheduler"
    )
    wait_for(lambda: httpx.get(f"{url}/healthz", headers=headers).json()["status"] == "ok", "all to be well")
    assert "already in use" in site.run("up", "--port", url.rpartition(":")[2], expect=2).stderr
    for stop, code in ((signal.SIGKILL, -signal.SIGKILL), (signal.SIGINT, 0)):
        family = psutil.Process(up.pid).children(recursive=True)
        listening = {c.laddr.ip for child in family for c in child.net_connections() if c.status == "LISTEN"}
        up.send_signal(stop)
        assert (up.wait(), listening) == (code, {"127.0.0.1"})
        wait_for(lambda family=family: not any(map(is_running, family)), "every part to go")
        if stop == signal.SIGKILL:
            up, _, _ = start_up(site)
            assert "API key" not in up.log.read_text()


def test_a_plain_up_has_a_folder_for_schedules_and_says_when_an_allowed_one_is_forgotten(site):
    (share := site.folder / "share").mkdir()
    site.client().train(loans(100), "outcome", name="credit", kernel="linear", cv=0).wait()
    assert "is not a folder" in site.run("up", "--allow", site.folder / "typo", expect=2).stderr
    up, url, _ = start_up(site, "--allow", share)
    remote = site.client(url=url, api_key=re.search(r"svmq_\S{43}", up.log.read_text())[0])
    own = Path(re.search(r"  (/\S+-schedules)\n", up.log.read_text())[1])
    assert own.stat().st_mode & 0o077 == 0
    for folder in (own, share):
        paths = {"input": save(loans(100), folder / "book.csv"), "output": folder / "scores.csv"}
        remote.schedules.add(folder.name, "credit", cron="0 0 1 1 *", settle_seconds=0, **paths)
    remote.schedules.run(own.name)
    wait_for((own / "scores.csv").exists, "the scores")
    up.terminate()
    up.wait()

    again, _, _ = start_up(site)

    assert re.findall(r'Schedule "(.+)" cannot run', again.log.read_text()) == ["share"]
