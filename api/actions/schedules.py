"""Adding, changing and removing a schedule."""

from svmq.api.views.schedule_answers import ScheduleView
from svmq.api.views.schedules import view_schedule
from svmq.core.records import Json
from svmq.core.specs.schedules import ScheduleSpec
from svmq.store.access.keys import Caller
from svmq.store.schedules import changes, timetable
from svmq.store.store import Store


def add_schedule(store: Store, caller: Caller, spec: ScheduleSpec) -> ScheduleView:
    """Add a schedule. A remote caller may use only the paths and webhooks that the operator allows."""
    with store.database.write() as session:
        schedule = timetable.add_schedule(session, store.settings, spec, caller.name, not caller.local)
        return view_schedule(session, schedule, caller)


def edit_schedule(store: Store, caller: Caller, name: str, options: Json) -> ScheduleView:
    """Change only the options that are given. None puts an option back to its default."""
    with store.database.write() as session:
        schedule = changes.edit_schedule(session, store.settings, name, options, not caller.local)
        return view_schedule(session, schedule, caller)


def set_paused(store: Store, caller: Caller, name: str, paused: bool) -> ScheduleView:
    with store.database.write() as session:
        return view_schedule(session, timetable.set_paused(session, name, paused), caller)


def remove_schedule(store: Store, caller: Caller, name: str) -> ScheduleView:
    """Remove a schedule, and return it as it last was."""
    with store.database.write() as session:
        view = view_schedule(session, timetable.get_schedule(session, name), caller)
        timetable.remove_schedule(session, name)
        return view
