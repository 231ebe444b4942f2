"""The seeded fault test. SVMQ_TEST_FAULTS makes it long, and SVMQ_TEST_SEED deals other faults."""

import json
import os
from collections import Counter

import pytest

from tests.faults.checks import check_ledger, check_results, failed_attempts
from tests.faults.faults import applicable_faults
from tests.faults.installation import SHARD_ROWS, Installation
from tests.faults.storm import Storm, deal
from tests.faults.workload import write_orders

FAULTS = int(os.environ.get("SVMQ_TEST_FAULTS", "0"))
SEED = int(os.environ.get("SVMQ_TEST_SEED", "1"))
OUTAGE_SHARE = 0.1


@pytest.fixture(scope="module")
def undisturbed(service, unruly_export, tmp_path_factory):
    folder, client = tmp_path_factory.mktemp("undisturbed"), service.client(shard_rows=SHARD_ROWS)
    return {
        order: order.collect(order.submit(client, detach=True).wait(), folder)
        for order in write_orders(folder)
    }


@pytest.mark.parametrize("kind", ["cluster", "embedded"])
def test_faults_change_no_result_and_hang_no_job(kind, undisturbed, unruly_export, tmp_path):
    with Installation(tmp_path, cluster=kind == "cluster") as setup:
        setup.client().models.import_file(unruly_export)
        storm, faults = Storm(setup, list(undisturbed), SEED), applicable_faults(setup)

        storm.blow(deal([fault for fault in faults if fault.outage], int(OUTAGE_SHARE * FAULTS), storm.rng))
        assert not failed_attempts(setup), "An outage of the broker or the database used up retries."
        outages = len(storm.counted)
        mixed = faults if FAULTS else [fault for fault in faults if not fault.outage]
        storm.blow(deal(mixed, FAULTS - outages, storm.rng))

        check_results(storm.finished, undisturbed)
        check_ledger(setup, storm.finished)
        assert failed_attempts(setup), "No fault cost an attempt, so recovery was never put to the test."
        assert len(storm.counted) >= max(FAULTS, len(faults))
        assert set(storm.counted) == {fault.name for fault in faults}
        report = {
            "seed": SEED,
            "faults": len(storm.counted),
            "outages alone": outages,
            "by kind": Counter(storm.counted),
            "jobs": Counter(job.order.kind for job in storm.finished),
            "dead letters": sum(job.dead_letters for job in storm.finished),
            "failed attempts": failed_attempts(setup),
        }
        print(json.dumps(report, indent=2, sort_keys=True))
