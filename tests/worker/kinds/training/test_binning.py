"""A training of several shards, whose rows are binned once by tasks."""

import gc

import psutil
import pytest
from threadpoolctl import threadpool_limits

import svmq
from svmq.core.limits import MAX_SHARD_ROWS
from tests.faults.test_damaged_results import damage, ledger_of, run_by_hand
from tests.support.data import applications, loans


@pytest.mark.filterwarnings("ignore::svmq.ModelWarning")
def test_damaged_shards_and_bins_are_made_again_and_the_model_is_the_estimators(site):
    frame, options = loans(MAX_SHARD_ROWS + 500), {"id": "id", "interactions": 1, "cv": 2}
    job, ledger = site.client().train(frame, "outcome", name="m", detach=True, **options), ledger_of(site)

    def first(step):
        return next(task for task in ledger.tasks() if task.step == step)

    with threadpool_limits(1, "blas"):  # A worker has the same limit.
        run_by_hand(ledger, until_step="bin")
        damage(site, first("read").result["features"])
        run_by_hand(ledger, until_step="fit")
        damage(site, first("bin").result["bins"])
        run_by_hand(ledger)

    model = svmq.Classifier(**options).fit(frame.drop(columns="outcome"), frame["outcome"])
    assert job.refresh().result["metrics"] == model.result_["metrics"]
    assert [task.step for task in ledger.tasks()].count("bin") == 2
    assert first("read").token == 2
    assert first("bin").token == 3  # It waited once for the shard, and then ran twice.
    assert list((site.folder / "home" / "mapped").iterdir()) == []


@pytest.mark.filterwarnings("ignore::svmq.ModelWarning")
def test_a_scorecard_of_several_shards_is_the_estimators(site):
    frame, options = (
        applications(MAX_SHARD_ROWS + 500, noise=2),
        {"scorecard": True, "max_columns": 3, "cv": 2},
    )
    job = site.client().train(frame, "outcome", name="m", detach=True, **options)

    with threadpool_limits(1, "blas"):
        run_by_hand(ledger_of(site))

    result = svmq.Classifier(**options).fit(frame.drop(columns="outcome"), frame["outcome"]).result_
    for field in ("characteristics", "selection", "dropped", "unconstrained", "metrics"):
        assert job.refresh().result[field] == result[field]
    assert sum(each["rows"] for each in result["characteristics"]) == 3 * len(frame)


def test_a_finished_task_keeps_no_rows_mapped(site):
    options = {"id": "id", "kernel": "additive", "interactions": 0, "cv": 2}
    job = site.client().train(loans(MAX_SHARD_ROWS + 500), "outcome", name="m", detach=True, **options)
    ledger = ledger_of(site)

    gc.disable()  # A worker's collector seldom starts by itself.
    try:
        run_by_hand(ledger)
        mapped = [each.path for each in psutil.Process().memory_maps()]
    finally:
        gc.enable()

    assert job.refresh().state == "succeeded"
    assert [path for path in mapped if str(site.folder / "home" / "mapped") in path] == []
