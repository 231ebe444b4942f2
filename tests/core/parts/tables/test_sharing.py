"""A fit's result does not depend on its threads, its shards, or how many rows it keeps in memory."""

import itertools
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from svmq.core.compute.threads import Crew
from svmq.core.parts.tables import fitted_rows, objective, responses
from svmq.core.parts.tables.binned import BinnedShards
from svmq.core.parts.tables.fitting import Demands, TableFit
from svmq.core.parts.tables.responses import OneClass
from svmq.core.parts.tables.settings import TableSettings
from tests.core.parts.tables.cases import applicants, start


def solve(rows, **settings):
    demands = Demands(TableSettings(**settings), {}, 1e-3)
    fit = TableFit(OneClass(rows, 1, demands.settings.loss), demands)
    while not fit.finished:
        fit.advance()
    return fit.tables().values.tobytes(), fit.certificate("bad"), np.concatenate(rows.background).tobytes()


@pytest.mark.parametrize(("loss", "sampled"), [("logistic", 1500), ("squared", 9000)])
def test_threads_shards_and_memory_change_no_bit(loss, sampled, monkeypatch):
    monkeypatch.setattr(fitted_rows, "BLOCK_ROWS", 3000)
    monkeypatch.setattr(responses, "SAMPLED_ROWS", sampled)
    table, positive = applicants(20_000)
    places, weights = np.arange(20_000), np.random.default_rng(0).lognormal(size=20_000)
    _, rows, _ = start(table, positive, weights, groups=places // 2)
    rows = replace(rows, used=(places % 5 > 0) & (places // 7000 != 1))
    alone = solve(rows, loss=loss)
    shards = [each.copy() for each in np.split(rows.binned.shards[0], [1, 1, 4321, 12_000], axis=1)]
    monkeypatch.setattr(objective, "KEPT_BYTES", 50_000)
    monkeypatch.setattr(objective, "LOOKUPS_PER_THREAD", 1)

    with Crew(itertools.cycle([7, 16, 2, 5, 1, 3, 9]).__next__) as crew:
        shared = solve(replace(rows, binned=BinnedShards(rows.binned.binner, shards), crew=crew), loss=loss)

    assert shared == alone


def test_rows_that_a_fit_does_not_use_play_no_part():
    table, positive = applicants(4000)
    _, rows, _ = start(table, positive)
    used = np.arange(4000) % 3 > 0
    others = replace(rows, truth=np.where(used, rows.truth, 1 - rows.truth), weights=np.where(used, 1, 9.5))

    assert solve(replace(others, used=used)) == solve(replace(rows, used=used))


def test_beyond_the_blocks_that_it_keeps_a_fit_needs_a_few_bytes_a_row(monkeypatch):
    monkeypatch.setattr(objective, "KEPT_BYTES", 0)
    monkeypatch.setattr(responses, "SAMPLED_ROWS", 5000)
    _, rows, _ = start(*applicants(100_000))

    def peak(copies):
        many = replace(
            rows,
            binned=BinnedShards(rows.binned.binner, [*rows.binned.shards] * copies),
            used=np.tile(rows.used, copies),
            truth=np.tile(rows.truth, copies),
            weights=np.broadcast_to(1.0, 100_000 * copies),
        )
        tracemalloc.start()
        try:
            solve(many, interactions=0)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(40) - peak(20) < 3 * 2_000_000
