"""The seeded fault test. SVMQ_TEST_FAULTS makes it long, and SVMQ_TEST_SEED deals other faults."""

import json
import os
from collections import Counter

import pytest

from tests.faults.checks import (
    check_ledger,
    check_results,
    check_warehouse,
    failed_attempts,
    failed_attempts_by_kind,
)
from tests.faults.faults import applicable_faults
from tests.faults.installation import SHARD_ROWS, Installation
from tests.faults.orders import prepare, write_orders
from tests.faults.storm import Storm, deal
from tests.support.data import loans

FAULTS = int(os.environ.get("SVMQ_TEST_FAULTS", "0"))
SEED = int(os.environ.get("SVMQ_TEST_SEED", "1"))
OUTAGE_SHARE = 0.1


@pytest.fixture(scope="module")
def loans_export(client, tmp_path_factory):
    client.train(loans(), "outcome", name="tabled", id="id", kernel="additive", interactions=0, cv=2).wait()
    path = tmp_path_factory.mktemp("export") / "tabled.json"
    client.models.export("tabled", path)
    return path


@pytest.fixture(scope="module")
def undisturbed(service, unruly_export, loans_export, tmp_path_factory):
    folder, client = tmp_path_factory.mktemp("undisturbed"), service.client(shard_rows=SHARD_ROWS)
    prepare(client, unruly_export, loans_export)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SVMQ_CONNECTION_DW", f"sqlite:///{folder}/warehouse.db")
        jobs = {order: order.submit(client, detach=True) for order in write_orders(folder)}
        return {order: order.collect(client, job.wait(), folder) for order, job in jobs.items()}


@pytest.mark.parametrize("kind", ["cluster", "embedded"])
def test_faults_change_no_result_and_hang_no_job(kind, undisturbed, unruly_export, loans_export, tmp_path):
    with Installation(tmp_path, cluster=kind == "cluster") as setup:
        setup.client().models.import_file(unruly_export)
        prepared = prepare(setup.client(), unruly_export, loans_export)
        storm, faults = Storm(setup, list(undisturbed), SEED), applicable_faults(setup)

        storm.blow(deal([fault for fault in faults if fault.outage], int(OUTAGE_SHARE * FAULTS), storm.rng))
        assert not failed_attempts(setup), "An outage of the broker or the database used up retries."
        outages = len(storm.counted)
        mixed = faults if FAULTS else [fault for fault in faults if not fault.outage]
        storm.blow(deal(mixed, FAULTS - outages, storm.rng))
        storm.finish_every_kind()

        check_results(storm.finished, undisturbed)
        check_warehouse(setup, storm.finished)
        check_ledger(setup, storm.finished, prepared)
        assert failed_attempts(setup), "No fault cost an attempt, so recovery was never put to the test."
        assert len(storm.counted) >= max(FAULTS, len(faults))
        assert set(storm.counted) == {fault.name for fault in faults}
        report = {
            "set-up": kind,
            "seed": SEED,
            "faults": len(storm.counted),
            "outages alone": outages,
            "by kind": Counter(storm.counted),
            "jobs": Counter(job.order.kind for job in storm.finished),
            "dead letters": sum(job.dead_letters for job in storm.finished),
            "failed attempts": failed_attempts(setup),
            "failed attempts by kind of job": failed_attempts_by_kind(setup),
        }
        print(json.dumps(report, indent=2, sort_keys=True))
