"""The baseline's step gives the same result however it is run."""

from dataclasses import dataclass

import pyarrow as pa
import pytest

from svmq.core.parts.trainer import Saved
from svmq.core.specs.jobs import TrainSpec
from svmq.core.specs.reading import ReadOptions
from svmq.core.training import baseline
from svmq.estimators import training
from svmq.store.storage import bundles
from tests.support.data import loans


class StoppedError(Exception):
    pass


@dataclass
class Resources:
    threads: int
    pausing: bool = False
    saved: bytes | None = None

    def should_pause(self):
        return self.pausing

    def pause(self, header, arrays):
        self.saved = bundles.pack(header, arrays)
        raise StoppedError

    def resume(self):
        return self.saved and Saved(*bundles.unpack(self.saved))


def plan_and_rows(monkeypatch, **options):
    def stop(plan, rows, *_):
        raise StoppedError(plan, rows)

    monkeypatch.setattr(training, "train", stop)
    spec = TrainSpec(name="m", target="outcome", id="id", cv=7, **options)
    with pytest.raises(StoppedError) as stopped:
        training.train_on_table(pa.table(loans()), "loans", spec, ReadOptions(), 1)
    return stopped.value.args


@pytest.mark.parametrize("threads", [1, 3])
def test_threads_and_pauses_change_no_bit(threads, monkeypatch):
    plan, rows = plan_and_rows(monkeypatch)
    straight = baseline.run_baseline(plan, rows, Resources(1))
    monkeypatch.setattr(baseline, "_CELLS_PER_THREAD", 1)
    resources, pauses = Resources(threads, pausing=True), 0

    while True:
        try:
            result = baseline.run_baseline(plan, rows, resources)
            break
        except StoppedError:
            pauses += 1

    assert pauses == 7 // threads
    assert straight.arrays["margins"].all()
    assert bundles.pack(*result) == bundles.pack(*straight)
