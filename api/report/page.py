"""This module renders a finished job's metrics and curves as one self-contained HTML file."""

from datetime import UTC, datetime
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from jinja2 import BaseLoader, ChoiceLoader, Environment, PackageLoader, PrefixLoader, StrictUndefined
from markupsafe import Markup

from svmq.api.report import (
    bin_names,
    bin_plots,
    chosen_columns,
    comparisons,
    effect_plots,
    heat_maps,
    plots,
    scorecards,
    wording,
)
from svmq.api.report.decision_findings import is_rare, lacks_a_cutoff, lowest_approved, overall_bad_rate
from svmq.api.report.findings import list_findings, list_leaks, list_misstated, other_notes
from svmq.api.report.messages import in_words
from svmq.api.report.questions import QUESTIONS, list_answers, list_cautions
from svmq.api.report.terms import TERMS
from svmq.core.backtest import checks
from svmq.core.errors import ConflictError
from svmq.core.evidence.metrics import LOWER_IS_BETTER
from svmq.core.records import Json
from svmq.core.specs.evidence import Comparison, Evidence
from svmq.core.specs.results import (
    AssessedResult,
    BacktestResult,
    EvaluationResult,
    SearchResult,
    TrainingResult,
)
from svmq.core.specs.wording import (
    MARGIN_MEANINGS,
    METRIC_NAMES,
    describe_dropped,
    describe_progress,
    describe_validation,
    grid_axes,
    group_columns,
    group_inherited,
    list_special,
)
from svmq.worker.kinds.table import kind_named

SHOWN_MISTAKES = 10
# These metrics depend on the cut-off, so with two classes they are shown beside the confusion matrix.
AT_THE_CUTOFF = ("accuracy", "balanced_accuracy", "f1")


class Mistake(NamedTuple):
    """Rows of one class that were predicted as another. `share` is their share of the actual class."""

    actual: str
    predicted: str
    rows: float
    share: float


def render_report(job: Json) -> str:
    """Return the HTML report for a successful job. `job` is the job's JSON as the API returns it."""
    result = kind_named(job["kind"]).result.model_validate(job["result"])
    common = {
        "job": job,
        "result": result,
        "finished": datetime.fromisoformat(job["finished_at"]).astimezone(UTC),
        "stylesheet": Markup(stylesheet()),
    }
    if isinstance(result, BacktestResult):
        return _environment().get_template("report/backtest.html").render(**common)
    if not isinstance(result, AssessedResult):
        raise ConflictError(f"Job {job['id']} has no report, as a {job['kind']} job judges no model.")
    return (
        _environment()
        .get_template("report/report.html")
        .render(
            **common,
            # These repeat the result, for the sections that only some kinds of job have.
            training=result if isinstance(result, TrainingResult) else None,
            search=result if isinstance(result, SearchResult) else None,
            evaluation=result if isinstance(result, EvaluationResult) else None,
            evidence=result.evidence,
            terms=TERMS[result.task],
            at_the_cutoff=AT_THE_CUTOFF,
            models=_compared_models(result),
            mistakes=_commonest_mistakes(result.evidence),
        )
    )


@cache
def stylesheet() -> str:
    """Return the CSS that is inlined in the report. Other pages that show the report's plots need it too."""
    return files("svmq.api.report").joinpath("style.css").read_text(encoding="utf-8")


def new_environment(*loaders: BaseLoader) -> Environment:
    """Make a Jinja environment with the report's templates under `report/`, beside any other loaders'."""
    environment = Environment(
        loader=ChoiceLoader([*loaders, PrefixLoader({"report": PackageLoader("svmq.api.report")})]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters.update(wording.FILTERS, in_words=in_words)
    environment.globals.update(
        metric_names=METRIC_NAMES,
        lower_is_better=LOWER_IS_BETTER,
        margin_meanings=MARGIN_MEANINGS,
        terms_of=TERMS,
        grid_axes=grid_axes,
        describe_progress=describe_progress,
        effect_plots=effect_plots,
        bin_names=bin_names,
        bin_plots=bin_plots,
        scorecards=scorecards,
        chosen_columns=chosen_columns,
        list_swap_sets=comparisons.list_swap_sets,
        is_rare=is_rare,
        lowest_approved=lowest_approved,
        lacks_a_cutoff=lacks_a_cutoff,
        overall_bad_rate=overall_bad_rate,
        list_special=list_special,
        checks=checks,
        describe_validation=describe_validation,
        describe_dropped=describe_dropped,
        list_findings=list_findings,
        list_leaks=list_leaks,
        list_misstated=list_misstated,
        other_notes=other_notes,
        group_columns=group_columns,
        group_inherited=group_inherited,
    )
    return environment


@cache
def _environment() -> Environment:
    environment = new_environment()
    environment.globals.update(
        plots=plots,
        heat_maps=heat_maps,
        questions=QUESTIONS,
        list_answers=list_answers,
        list_cautions=list_cautions,
    )
    return environment


def _compared_models(result: AssessedResult) -> list[tuple[str, AssessedResult | Comparison]]:
    """List the models that head the columns of the table of metrics."""
    models: list[tuple[str, AssessedResult | Comparison]] = [(result.ref, result)]
    if rival := result.rival:
        models.append((rival.ref, rival))
    if baseline := result.evidence.baseline:
        models.append((f"{TERMS[result.task].baseline.capitalize()} regression", baseline))
    if mean_only := result.evidence.mean_only:
        models.append(("Predicting the mean", mean_only))
    return models


def _commonest_mistakes(evidence: Evidence) -> list[Mistake]:
    labels = evidence.labels or []
    mistakes = [
        Mistake(actual, predicted, rows, rows / sum(counts))
        for actual, counts in zip(labels, evidence.confusion or [], strict=False)
        for predicted, rows in zip(labels, counts, strict=True)
        if rows and predicted != actual
    ]
    return sorted(mistakes, key=lambda mistake: -mistake.rows)[:SHOWN_MISTAKES]
