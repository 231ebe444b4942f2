"""A cluster of hosts that share only PostgreSQL, Redis and S3."""

import pytest

from tests.support.data import loans, save
from tests.support.separate_hosts import WORKERS, run_cluster, why_impossible
from tests.support.servers import program


@pytest.mark.server
def test_three_hosts_share_the_tasks_and_the_bytes_and_give_the_results_of_one(tmp_path):
    if reason := why_impossible():
        pytest.skip(reason)
    for name in ("weed", "redis-server"):
        program(name)
    training, book = save(loans(2000), tmp_path / "loans.csv"), save(loans(36_000, 1), tmp_path / "book.csv")

    alone, together = run_cluster(
        training, {"target": "outcome", "id": "id"}, book, seconds=300, shard_rows=1000, piece_mb=0.04
    )

    assert (together["model"], together["scores"]) == (alone["model"], alone["scores"])
    assert set(alone["jobs"]["score"]["tasks"]) == {WORKERS[0]}
    assert set(together["jobs"]["train"]["tasks"]) == set(WORKERS)
    scoring = together["jobs"]["score"]
    for counts in scoring.values():
        even = sum(counts[host] for host in WORKERS) / len(WORKERS)
        assert min(counts[host] for host in WORKERS) > even / 2, scoring
    assert scoring["received"]["scheduler"] < min(scoring["received"][host] for host in WORKERS)
