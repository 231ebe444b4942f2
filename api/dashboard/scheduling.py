"""The form that adds or changes a schedule."""

from collections.abc import Iterable
from typing import get_args

from fastapi import APIRouter, Request, Response
from starlette.datastructures import FormData, MultiDict

from svmq.api.actions import schedules
from svmq.api.dashboard.choices import model_references, regression_names
from svmq.api.dashboard.forms import Values, WholeForm, options_in, values_of
from svmq.api.dashboard.pages import go_to, render
from svmq.api.http.access import Admin, StoreDep
from svmq.api.http.paths import PathWord
from svmq.api.views.schedules import masked_webhook, view_schedule
from svmq.core.errors import InputError, SvmqError, UsageError
from svmq.core.records import Json
from svmq.core.specs.reading import ReadOptions
from svmq.core.specs.schedules import ScheduleSpec, WebhookFormat
from svmq.host.settings import connection_names
from svmq.store.access.allowed import allowed_roots, listed
from svmq.store.schedules import timetable
from svmq.store.store import Store
from svmq.wire.problems import problem_of

router = APIRouter()


# This is not under /schedules/, where any word may be a schedule's name.
@router.get("/new-schedule")
def describe_schedule(request: Request, _: Admin, store: StoreDep) -> Response:
    return _form(request, store, request.query_params)


@router.post("/new-schedule")
def add_schedule(request: Request, caller: Admin, store: StoreDep, form: WholeForm) -> Response:
    try:
        spec = ScheduleSpec.from_options(**_options_in(form))
        schedules.add_schedule(store, caller, spec)
    except (UsageError, InputError) as error:
        return _form(request, store, form, error=error)
    return go_to(f"/schedules/{spec.name}")


@router.get("/schedules/{name}/edit")
def describe_changes(request: Request, caller: Admin, store: StoreDep, name: PathWord) -> Response:
    with store.database.read() as session:
        spec = view_schedule(session, timetable.get_schedule(session, name), caller).spec
    values = MultiDict(request.query_params or values_of(ScheduleSpec.model_validate(spec)))
    values["webhook"] = spec["webhook"] or ""  # The webhook may be secret, so it is never put in a URL.
    return _form(request, store, values, name)


@router.post("/schedules/{name}/edit")
def edit_schedule(
    request: Request, caller: Admin, store: StoreDep, name: PathWord, form: WholeForm
) -> Response:
    with store.database.read() as session:
        spec = view_schedule(session, timetable.get_schedule(session, name), caller).spec
    try:
        edited = _edited(form, values_of(ScheduleSpec.model_validate(spec)))
        schedules.edit_schedule(store, caller, name, edited)
    except (UsageError, InputError) as error:
        return _form(request, store, form, name, error)
    return go_to(f"/schedules/{name}", "edited")


def _edited(form: FormData, shown: Values) -> Json:
    """Return only the options that differ from what the form showed, so that the rest stay as they are."""

    def typed(values: Values, name: str) -> list[str]:
        return "\n".join(values.getlist(name)).strip().splitlines()

    def differing(names: Iterable[str], given: Json) -> Json:
        return {name: given.get(name) for name in names if typed(form, name) != typed(shown, name)}

    given = _options_in(form)
    reading = differing(ReadOptions.model_fields, given["reading"])
    return differing(ScheduleSpec.model_fields.keys() - {"name"}, given) | {"reading": reading}


def _options_in(form: FormData) -> Json:
    options = options_in(form, ScheduleSpec.model_fields)
    options["reading"] = options_in(form, ReadOptions.model_fields)
    if "query" in options:
        options["query"] = options["query"].replace("\r\n", "\n")
    if "keep" in options:  # There is no file yet to list as checkboxes, so columns are typed one per line.
        options["keep"] = [
            column.strip() for lines in options["keep"] for column in lines.splitlines() if column.strip()
        ]
    return options


def _form(
    request: Request, store: Store, values: Values, name: str | None = None, error: SvmqError | None = None
) -> Response:
    return render(
        request,
        "schedule_form.html",
        problem_of(error).status if error else 200,
        editing=name,
        values=values,
        error=str(error or ""),
        references=model_references(store),
        regressions=regression_names(store),
        roots=allowed_roots(store.settings),
        connections=connection_names(),
        webhooks=[*dict.fromkeys(map(masked_webhook, listed(store.settings.allowed_webhooks)))],
        webhook_formats=get_args(WebhookFormat),
    )
