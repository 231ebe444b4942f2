"""The same product on Redis and PostgreSQL, by settings alone."""

import os
import signal

from tests.support.data import loans, save
from tests.support.site import wait_for_log
from tests.support.waiting import wait_for


def test_a_cluster_trains_and_scores_to_the_same_bytes_as_one_machine(cluster, client, credit, tmp_path):
    cluster.start("scheduler")
    cluster.start_worker("--only", "training", workers=1)
    cluster.start_worker("--only", "scoring", workers=1)
    tonight = save(loans(2000, seed=1), tmp_path / "tonight.csv")
    client.score("credit", tonight, tmp_path / "local.csv").wait()

    trained = cluster.client().train(loans(1000), "outcome", name="credit", id="id").wait()
    scored = cluster.json("score", "credit", tonight, "-o", "scores.csv", shard_rows=300)

    assert (tmp_path / "scores.csv").read_bytes() == (tmp_path / "local.csv").read_bytes()
    for job, lane in ((trained.id, "training"), (scored["id"], "scoring")):
        tasks = cluster.client().jobs.get(job).tasks()
        assert {attempt["worker"].partition("-")[0] for task in tasks for attempt in task["attempts"]} == {
            lane
        }


def test_a_dead_hosts_task_is_rescued_and_a_worker_drains_on_sigterm(cluster, unruly_export, book):
    cluster.settings |= {"shard_rows": 100, "lease_seconds": 2, "workers": 1}
    client = cluster.client()
    client.models.import_file(unruly_export)
    cluster.start("scheduler")
    doomed = cluster.start_worker()
    cluster.order("hang")
    job = client.score("unruly", book)
    cluster.wait_for_hang()

    os.killpg(doomed.pid, signal.SIGKILL)
    cluster.order("hang")
    draining = cluster.start_worker()
    cluster.wait_for_hang()
    draining.terminate()
    wait_for(
        lambda: job.refresh().data["progress"]["waiting_for"] == "worker", "the worker to stop accepting"
    )
    cluster.order(None)

    assert draining.wait() == 0
    lost, drained = job.tasks()[1]["attempts"]
    assert ("lease ran out" in lost["summary"], drained["outcome"]) == (True, "succeeded")
    wait_for_log(cluster.start_worker(), "task_ended")
    assert job.wait().result["scored"] == 300
