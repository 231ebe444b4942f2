"""How a marker table's date is judged when no earlier run has seen the marker."""

from datetime import UTC, datetime

import pytest

from svmq.core.specs.schedules import ScheduleSpec
from svmq.store.db.tables import Run
from svmq.store.exchange.places import origin_at
from svmq.worker.schedules.markers import MarkerState, look_at_marker
from svmq.worker.schedules.turn import Turn
from tests.support.warehouse import Warehouse


@pytest.mark.parametrize(
    ("cron", "slot", "written", "standing"),
    [
        ("44 14 * * *", "2026-03-09 14:44", "2026-03-08 15:30", MarkerState.STALE),
        ("30 2 * * *", "2026-03-09 02:30", "2026-03-08 22:00", MarkerState.UNPROVEN),
        ("30 2 * * MON", "2026-03-09 02:30", "2026-03-06 18:00", MarkerState.UNPROVEN),
        ("30 2 * * MON", "2026-03-09 02:30", "2026-03-03 18:00", MarkerState.STALE),
    ],
)
def test_a_marker_that_no_run_has_seen_belongs_to_the_nearer_slot(
    store, tmp_path, monkeypatch, cron, slot, written, standing
):
    warehouse = Warehouse(f"sqlite:///{tmp_path}/warehouse.db")
    monkeypatch.setenv("SVMQ_CONNECTION_DW", warehouse.url)
    warehouse.run("CREATE TABLE done (at TIMESTAMP)", f"INSERT INTO done VALUES ('{written}:00')")
    spec = ScheduleSpec(
        name="n", model="m", cron=cron, timezone="UTC", input="sql://dw/book", output="sql://dw/s"
    )
    run = Run(schedule="n", slot=datetime.fromisoformat(slot).replace(tzinfo=UTC).timestamp())

    found, _ = look_at_marker(Turn(store, spec, False, run, run.slot), "sql://dw/done", origin_at(spec.input))

    assert found == standing
