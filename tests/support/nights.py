"""One schedule, whose runs a test starts by hand."""

from sqlalchemy import update

from svmq.store.db.tables import Delivery, Run
from tests.support.data import save
from tests.support.waiting import wait_for


class Night:
    def __init__(self, client, name, folder, receiver):
        self.client, self.name, self.receiver = client, name, receiver
        self.input, self.output = folder / "book.csv", folder / "out" / "scores.csv"

    def add(self, model="credit", **options):
        usual = {
            "cron": "0 0 1 1 *",
            "input": self.input,
            "output": self.output,
            "settle_seconds": 0,
            "webhook": self.receiver.url,
        }
        return self.client.schedules.add(self.name, model, **usual | options)

    def run(self, frame, state, again=None):
        if frame is not None:
            save(frame, self.input)
        return self.wait_until(self.client.schedules.run(self.name, again)["id"], state=state)

    def pass_a_day(self, store):
        """Move the runs so far into the past, so that the next one is another night's."""
        with store.database.write() as session:
            for table in (Run, Delivery):
                session.execute(update(table).filter_by(schedule=self.name).values(slot=table.slot - 86_400))

    def wait_until(self, run_id, **facts):
        def arrived():
            (run,) = (run for run in self.client.schedules.runs(self.name) if run["id"] == run_id)
            return all(text in (run[fact] or "") for fact, text in facts.items()) and run

        return wait_for(arrived, f"run {run_id} to show {facts}")

    def only_alert(self):
        wait_for(lambda: self.receiver.alerts, "an alert")
        wait_for(
            lambda: any(
                a["delivered_at"] for r in self.client.schedules.runs(self.name) for a in r["alerts"]
            ),
            "its record",
        )
        (alert,) = self.receiver.alerts
        return alert
