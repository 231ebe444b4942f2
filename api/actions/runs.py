"""Starting, repeating and cancelling a schedule's runs."""

from svmq.api.views.schedule_answers import RunView
from svmq.api.views.schedules import view_runs
from svmq.store.access.keys import Caller
from svmq.store.schedules import changes
from svmq.store.store import Store


def run_now(store: Store, caller: Caller, name: str) -> RunView:
    with store.database.write() as session:
        return view_runs(session, [changes.run_now(session, name, caller.name)], caller)[0]


def run_again(store: Store, caller: Caller, name: str, run_id: int) -> RunView:
    with store.database.write() as session:
        return view_runs(session, [changes.run_again(session, name, run_id, caller.name)], caller)[0]


def cancel_run(store: Store, caller: Caller, name: str, run_id: int) -> RunView:
    with store.database.write() as session:
        return view_runs(session, [changes.cancel_run(session, name, run_id, caller.name)], caller)[0]
