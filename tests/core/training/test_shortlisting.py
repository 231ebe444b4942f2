"""A fold's choice of columns and bins depends on its own training rows alone."""

from dataclasses import dataclass, replace

import numpy as np

from svmq.core.parts.tables.binned import BinnedShards, bin_shard
from svmq.core.training.bins import choose_bins
from svmq.core.training.shortlisting import run_narrow
from svmq.core.training.steps import NarrowStep
from tests.core.training.test_baseline_step import Resources, StoppedError, plan_and_rows

STEP = NarrowStep(title="fold 1", fold=0)


@dataclass
class Driver(Resources):
    bins: BinnedShards | None = None

    def binned(self):
        return self.bins


def prepare(monkeypatch):
    plan, rows = plan_and_rows(monkeypatch, scorecard=True, max_columns=2)
    binner = choose_bins(plan.spec, rows.sample[0])
    return plan, rows, BinnedShards(binner, [bin_shard(binner, rows.shard(0))])


def test_pauses_change_nothing(monkeypatch):
    plan, rows, bins = prepare(monkeypatch)
    driver, pauses = Driver(2, pausing=True, bins=bins), 0

    while True:
        try:
            result = run_narrow(STEP, plan, rows, driver)
            break
        except StoppedError:
            pauses += 1

    assert pauses > 0
    assert result.header == run_narrow(STEP, plan, rows, Driver(1, bins=bins)).header


def test_the_held_out_labels_change_only_the_curve(monkeypatch):
    plan, rows, bins = prepare(monkeypatch)
    truth = np.where(rows.folds.of_row == 0, 1 - rows.outline.truth, rows.outline.truth)
    flipped = replace(rows, outline=replace(rows.outline, truth=truth))

    plain, other = (run_narrow(STEP, plan, each, Driver(1, bins=bins)).header for each in (rows, flipped))

    assert plain.pop("figures") != other.pop("figures")
    assert plain == other
