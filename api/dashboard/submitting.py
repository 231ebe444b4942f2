"""The pages that submit a job. The browser's script uploads the file to the API, and these do the rest."""

import secrets
from contextlib import suppress
from typing import Annotated, get_args

from fastapi import APIRouter, Form, Request, Response
from starlette.concurrency import run_in_threadpool

from svmq.api.actions import jobs
from svmq.api.dashboard.choices import (
    model_references,
    options_to_repeat,
    regression_names,
    with_only_as_headers,
)
from svmq.api.dashboard.forms import Values, WholeForm, as_pasted, spec_in
from svmq.api.dashboard.kinds import display_of
from svmq.api.dashboard.pages import go_to, render
from svmq.api.http.access import Scorer, StoreDep, Trainer
from svmq.api.http.bodies import read_within
from svmq.api.http.paths import PathWord
from svmq.api.views.base import Sentence, Word
from svmq.api.views.datasets import DatasetView
from svmq.core.errors import BusyError, InputError, SvmqError, UsageError
from svmq.core.specs.jobs import Metric, Scale
from svmq.core.specs.reading import Layout
from svmq.core.specs.roles import Role
from svmq.core.specs.tasks import REGRESSION_METRICS
from svmq.core.training.candidates import kernel_choices
from svmq.store.access.keys import Caller
from svmq.store.db.tables import Dataset
from svmq.store.ledger.jobs import get_job
from svmq.store.rows.policy_files import MOST_BYTES, read_policy_file
from svmq.store.storage.datasets import RowRange, get_usable_dataset, list_datasets
from svmq.store.store import Store
from svmq.wire.problems import problem_of
from svmq.worker.kinds.table import KindName, kind_named

router = APIRouter(prefix="/new")

SHOWN_FILES = 8
SHOWN_ROWS = 3


@router.get("")
def choose_file(request: Request, caller: Scorer, store: StoreDep) -> Response:
    with store.database.read() as session:
        recent = DatasetView.of_all(list_datasets(session, caller, SHOWN_FILES).rows)
    return render(request, "upload.html", recent=recent, settings=store.settings)


@router.get("/{dataset_id}")
def choose_options(
    request: Request,
    caller: Scorer,
    store: StoreDep,
    dataset_id: PathWord,
    kind: KindName | None = None,
    like: Word | None = None,
) -> Response:
    """Show the form for a job's options. `like` names an earlier job whose options fill it in."""
    kind = kind or ("train" if caller.role.includes(Role.TRAIN) else "score")
    caller.require(kind_named(kind).role)
    values: Values = request.query_params
    if like:
        with store.database.read() as session:
            earlier = options_to_repeat(get_job(session, like)).multi_items()
        values = Values([*(item for item in earlier if item[0] not in values), *values.multi_items()])
    return _options_page(request, caller, store, dataset_id, kind, values)


@router.post("/bins")
async def read_bins(request: Request, _: Trainer, name: Sentence) -> dict[str, str]:
    """Turn a file of bins into the text of the form's field, so that the form shows what will be trained."""
    content = await read_within(request, MOST_BYTES)
    return {"text": as_pasted("bins", await run_in_threadpool(read_policy_file, "bins", name, [content]))}


@router.post("/{dataset_id}")
def submit_job(
    request: Request,
    caller: Scorer,
    store: StoreDep,
    dataset_id: PathWord,
    form: WholeForm,
    kind: Annotated[KindName, Form()],
    once: Annotated[Word | None, Form()] = None,
) -> Response:
    """Submit the job. `once` is an idempotency key, so a form that is sent twice makes one job."""
    caller.require(kind_named(kind).role)  # A bad option shows the form again, which needs the role too.
    try:
        job_id = jobs.submit_job(store, caller, spec_in(form, kind_named(kind).spec), dataset_id, once)
    except (UsageError, InputError, BusyError) as error:
        return _options_page(request, caller, store, dataset_id, kind, form, error)
    return go_to(f"/jobs/{job_id}")


def _options_page(
    request: Request,
    caller: Caller,
    store: Store,
    dataset_id: str,
    kind: KindName,
    values: Values,
    error: SvmqError | None = None,
) -> Response:
    with store.database.read() as session:
        dataset = get_usable_dataset(session, dataset_id, caller)
    layout, regressions = Layout.model_validate(dataset.layout), regression_names(store)
    unsuited = () if display_of(kind).suits_regression else regressions
    return render(
        request,
        "submit.html",
        problem_of(error).status if error else 200,
        dataset=dataset,
        layout=layout,
        # A file may be someone's training data, whose values the score role must not see.
        examples=_first_values(store, dataset, layout) if caller.role.includes(Role.TRAIN) else {},
        doubtful=_doubtful_columns(layout),
        kind=kind,
        values=with_only_as_headers(values, layout.columns),
        error=str(error or ""),
        once=secrets.token_hex(16),
        references={name: its for name, its in model_references(store).items() if name not in unsuited},
        regressions=regressions,
        most_bins_mb=MOST_BYTES // 1_000_000,
        kernels=kernel_choices(),
        scales=get_args(Scale),
        metrics=[
            (name, name, "regression" if name in REGRESSION_METRICS else "classification")
            for name in get_args(Metric)
        ],
    )


def _first_values(store: Store, dataset: Dataset, layout: Layout) -> dict[str, list[str]]:
    if layout.format == "libsvm" or not dataset.rows:
        return {}
    rows = RowRange.whole(dataset).part(0, min(SHOWN_ROWS, dataset.rows))
    cells = rows.cells(store.files, layout, dataset.name, ())
    values = {}
    for name in layout.columns:
        with suppress(InputError):  # A duplicate column name matters only to a job that uses that column.
            values[name] = [text or "" for text in cells.text(name).to_pylist()]
    return values


def _doubtful_columns(layout: Layout) -> list[str]:
    """Return the columns whose numbers or dates can be read in two ways."""
    return [
        name
        for name, notation in zip(layout.columns, layout.notations, strict=False)
        if (notation.doubtful_number and not notation.decimal)
        or (notation.doubtful_date and not notation.date_order)
    ]
