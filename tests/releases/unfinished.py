"""An archive's unfinished jobs. Each is run by a local client, which is closed at the right moment."""

import time
from contextlib import suppress

import psutil

import svmq
from tests.releases.policies import BACKTEST, BLEND

# So tight that any correct solver finishes a fit with the same model.
TOL = 1e-8
LONG_FIT = {"kernel": "rbf", "loss": "hinge", "C": 1e4, "gamma": 0.5, "cv": 0, "tol": TOL}
TASK_TIMEOUT = 2
TIME_BUDGET = 1.8


def leave_unfinished(settings, inputs):
    """Returns the jobs by how they were left."""

    def client(**more):
        return svmq.Client(**settings | {"workers": 1} | more)

    jobs, loans, quarter = {}, inputs / "loans.csv", inputs / "quarter.csv"
    with client() as local:
        jobs["dead"] = _lose_model_for_a_while(local, inputs, settings["home"] / "files" / "models")
    with client(shard_rows=10) as local:
        jobs["score"] = _partway(local.score("credit", quarter, reasons="all"))
    with client(shard_rows=10) as local:
        jobs["evaluate"] = _partway(local.evaluate("credit:3", quarter, against="credit"))
    with client() as local:
        grid = {"C": [0.25, 1], "gamma": [0.1, 0.3, 1], "cv": 3, "tol": TOL}
        jobs["search"] = _partway(local.search(loans, "outcome", name="searched", id="id", **grid))
    with client(task_timeout=TASK_TIMEOUT) as local:
        jobs["paused"] = _paused(local.train(inputs / "noise.csv", "outcome", name="paused", **LONG_FIT))
    with client(task_timeout=TASK_TIMEOUT) as local:
        job = local.train(
            inputs / "noise.csv", "outcome", name="overdue", time_budget=TIME_BUDGET, **LONG_FIT
        )
        jobs["overdue"] = _use_up_budget(_paused(job))
    with client() as local:
        job = local.train(inputs / "spiral.csv", name="blending", tol=TOL, **BLEND)
        jobs["blending"] = _until_it_has(job, "choose the mix")
    with client(shard_rows=10) as local:
        jobs["adjusting"] = _partway(local.models.adjust("steady:3", calibrate_on=inputs / "matured.jsonl"))
    with client(shard_rows=10) as local:
        jobs["backtesting"] = _partway(local.backtest("steady", inputs / "book.parquet", **BACKTEST))
    with client() as local:
        jobs["queued"] = local.train(loans, "outcome", name="queued", id="id", cv=2, tol=TOL, detach=True)
        states = [local.jobs.get(job.id).state for job in jobs.values()]
    assert states == ["failed", *["running"] * 8, "queued"], f"A job slipped through: try again. {states}"
    return {how: job.id for how, job in jobs.items()}


def _lose_model_for_a_while(local, inputs, models):
    job = local.score("credit", inputs / "loans-new.csv", reasons="all", detach=True)
    away = models.rename(models.with_name("away"))
    with suppress(svmq.JobFailedError):
        job.wait()
    away.rename(models)
    return job


def _partway(job):
    _watch(job, lambda: job.data["tasks"]["succeeded"] >= 2)
    return job


def _until_it_has(job, title):
    """A task is listed once its stage has begun."""
    _watch(job, lambda: any(title in task["title"] for task in job.tasks()))
    return job


def _paused(job):
    _watch(job, lambda: any(attempt["outcome"] == "continued" for attempt in _attempts(job)))
    return job


def _use_up_budget(job):
    """With no time left, a fit that started again would get nowhere unless it had its budget again."""
    _watch(job, lambda: _attempts(job)[-1]["outcome"] is None)
    psutil.Process(_attempts(job)[-1]["pid"]).suspend()
    time.sleep(TIME_BUDGET)
    return job


def _attempts(job):
    return [attempt for task in job.tasks() for attempt in task["attempts"]]


def _watch(job, condition):
    """With no rest between looks, as these tasks take milliseconds."""
    deadline = time.monotonic() + 60
    while not condition():
        assert job.refresh().state in ("queued", "running"), f"{job} slipped through: try again."
        assert time.monotonic() < deadline, f"{job} does not move."
