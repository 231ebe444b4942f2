"""Real commands and workers, with tasks that hang, crash or are killed."""

import json
import os
import signal

import psutil
import pytest

from tests.support.data import blobs, read_rows
from tests.support.site import is_running
from tests.support.waiting import wait_for


@pytest.fixture
def site(site, unruly_export):
    site.settings["shard_rows"] = 100
    site.client().models.import_file(unruly_export)
    return site


@pytest.fixture
def undisturbed(client, unruly_export, book, tmp_path_factory):
    path = tmp_path_factory.mktemp("undisturbed") / "scores.csv"
    client.score("unruly", book, path).wait()
    return path.read_bytes()


def start_hanging_score(site, book, plain=False):
    site.order("hang")
    command = site.start("score", "unruly", book, "-o", "scores.csv", plain=plain)
    return command, site.wait_for_hang()


def only_job(site):
    client = site.client()
    (job,) = client.jobs.list()
    return client.jobs.get(job["id"])


def outcomes(task):
    return [attempt["outcome"] for attempt in task["attempts"]]


@pytest.mark.parametrize("victim", ["child", "whole worker"])
def test_a_worker_killed_in_mid_shard_costs_one_retry_and_no_row(site, book, undisturbed, victim):
    command, child = start_hanging_score(site, book)

    os.kill(child if victim == "child" else psutil.Process(child).ppid(), signal.SIGKILL)
    site.order(None)

    assert command.wait() == 0, command.log.read_text()
    assert (site.folder / "scores.csv").read_bytes() == undisturbed
    assert outcomes(only_job(site).tasks()[1]) == ["failed", "succeeded"]


@pytest.mark.parametrize(
    ("order", "cause"),
    [
        ("hang", "time limit of 1.5 seconds"),
        ("crash", "SIGKILL"),
        ("raise", "ValueError in unruly_kernel.py"),
    ],
)
def test_a_task_that_always_fails_is_a_dead_letter_after_four_attempts_and_can_be_replayed(
    site, book, undisturbed, order, cause
):
    site.order(order)

    failed = site.run("score", "unruly", book, "-o", "scores.csv", "--json", expect=4, task_timeout=1.5)

    job = json.loads(failed.stdout)
    assert (job["state"], job["tasks"]["succeeded"], job["tasks"]["dead"]) == ("failed", 2, 1)
    assert f"svmq dead-letters replay --job {job['id']}" in failed.stderr
    assert not (site.folder / "scores.csv").exists()
    (letter,) = site.client().dead_letters.list()
    assert outcomes(letter) == ["failed"] * 4
    assert all(cause in attempt["summary"] for attempt in letter["attempts"])
    assert "31337.5" not in failed.stderr + (site.folder / "home" / "worker.log").read_text()

    site.order(None)
    replayed = site.json("dead-letters", "replay", "--job", job["id"])

    assert (replayed["id"], replayed["state"]) == (job["id"], "succeeded")
    assert (site.folder / "scores.csv").read_bytes() == undisturbed
    assert [len(task["attempts"]) for task in only_job(site).tasks()] == [1, 5, 1, 1]


def test_dead_letters_can_be_listed_read_and_discarded(site, book):
    site.order("raise")
    site.run("score", "unruly", book, "-o", "scores.csv", expect=4, max_retries=0)
    (letter,) = site.client().dead_letters.list()

    assert "score unruly:1: shard 2" in site.run("dead-letters", "list").stdout
    assert "ValueError: cannot stand 31337.5" in site.run("dead-letters", "show", letter["id"]).stdout
    site.run("dead-letters", "discard", letter["id"])

    assert (site.client().dead_letters.list(), only_job(site).state) == ([], "failed")


@pytest.mark.parametrize(("stop", "state"), [(signal.SIGINT, "cancelled"), (signal.SIGKILL, "running")])
def test_stopping_the_command_leaves_no_process_and_no_output(site, book, undisturbed, stop, state):
    command, _ = start_hanging_score(site, book, plain=True)
    family = psutil.Process(command.pid).children(recursive=True)

    command.send_signal(stop)

    assert command.wait() == (4 if stop == signal.SIGINT else -signal.SIGKILL)
    assert len(family) == 3
    wait_for(lambda: not any(map(is_running, family)), "the worker to go")
    assert not [path for path in site.folder.iterdir() if "scores" in path.name or ".part" in path.name]
    job = only_job(site)
    assert job.state == state
    if stop == signal.SIGKILL:
        site.order(None)
        site.run("jobs", "wait", job.id)
        assert (site.folder / "scores.csv").read_bytes() == undisturbed
        assert outcomes(job.tasks()[1]) == ["handed back", "succeeded"]


def test_one_commands_exit_does_not_touch_anothers_job(site, book, undisturbed):
    slow, _ = start_hanging_score(site, book)
    blobs().to_csv(site.folder / "other.csv", index=False)

    site.run("score", "unruly", "other.csv", "-o", "other-scores.csv")
    site.order(None)

    assert (slow.wait(), len(read_rows(site.folder / "other-scores.csv"))) == (0, 120)
    assert json.loads((site.folder / "scores.csv.manifest.json").read_text())["attempts"] == {
        "total": 4,
        "failed": 0,
    }


def test_cancelling_frees_a_slot_even_from_code_that_never_looks_up(site, book):
    site.start_worker(workers=1)
    client = site.client()
    site.order("hang")
    stuck = client.score("unruly", book)
    child = psutil.Process(site.wait_for_hang())

    stuck.cancel()

    assert client.score("unruly", blobs()).wait().result["scored"] == 120
    assert not is_running(child)


def test_a_fit_longer_than_the_limit_continues_and_a_kill_loses_only_its_slice(site, client, name):
    options = {
        "name": name,
        "kernel": "unruly",
        "scale": "none",
        "cv": 0,
        "C": 30,
        "loss": "hinge",
        "tol": 1e-6,
    }
    expected = client.train(blobs(900), "label", **options).wait().result["fits"]
    site.start_worker(task_timeout=4, cache_mb=0.01)
    site.order("dawdle always")
    job = site.client().train(blobs(900), "label", **options)

    def second_slice():
        attempts = job.tasks()[0]["attempts"]
        return attempts[1] if len(attempts) > 1 else None

    os.kill(wait_for(second_slice, "the fit to continue")["pid"], signal.SIGKILL)
    site.order(None)

    assert job.wait().result["fits"] == expected
    assert outcomes(job.tasks()[0])[:2] == ["continued", "failed"]


def test_a_damaged_result_is_made_again_and_a_damaged_input_is_mended_by_sending_it_again(
    site, book, undisturbed
):
    site.start_worker(workers=1)
    client, files = site.client(), site.folder / "home" / "files"
    site.order("hang")
    job = client.score("unruly", book, site.folder / "scores.csv")
    site.wait_for_hang()
    for path in [*(files / "jobs" / job.id).rglob("*"), *(files / "datasets").iterdir()]:
        if path.is_file():
            path.write_bytes(b"damaged")
    site.order(None)

    wait_for(lambda: job.refresh().state == "failed", "the job to fail")
    (letter,) = client.dead_letters.list()
    assert (outcomes(letter), "is damaged" in letter["error"]) == (["failed"], True)
    client.score("unruly", book).wait()
    client.dead_letters.replay(letter["id"]).wait()

    assert (site.folder / "scores.csv").read_bytes() == undisturbed
    assert outcomes(job.tasks()[0]) == ["succeeded", "succeeded"]


def test_tables_longer_than_the_limit_continue_and_come_out_the_same(site, client, name, tmp_path):
    frame, options = blobs(6000, classes=8), {"name": name, "kernel": "additive", "cv": 0, "tol": 1e-12}
    frame = frame.assign(
        **{f"near {at}": (frame.x * at + frame.y + frame.index % (at + 2)) for at in range(14)}
    )
    client.train(frame, "label", **options).wait()
    site.start_worker(task_timeout=3)

    job = site.client().train(frame, "label", **options).wait()

    for where, its in (("straight", client), ("paused", site.client())):
        its.models.export(name, tmp_path / f"{where}.json")
    assert outcomes(job.tasks()[0])[0] == "continued"
    assert (tmp_path / "paused.json").read_bytes() == (tmp_path / "straight.json").read_bytes()
