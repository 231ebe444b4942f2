"""A finished job's evidence as one HTML file that needs nothing else."""

from datetime import UTC, datetime
from functools import cache
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from svmq.api.report import heat_maps, plots, wording
from svmq.api.report.findings import list_findings
from svmq.core.records import Json

SHOWN_MISTAKES = 10


def render_report(job: Json) -> str:
    """The report on a succeeded train, search or evaluate job, given as the API shows it."""
    result = job["result"]
    evidence = result["evidence"]
    return (
        _environment()
        .get_template("report.html")
        .render(
            job=job,
            result=result,
            evidence=evidence,
            findings=list_findings(result),
            models=_compared_models(result),
            mistakes=_commonest_mistakes(evidence),
            finished=datetime.fromisoformat(job["finished_at"]).astimezone(UTC),
            stylesheet=Markup(stylesheet()),
        )
    )


@cache
def stylesheet() -> str:
    """The CSS that the report holds, and that any page with its plots needs."""
    return files("svmq.api.report").joinpath("style.css").read_text(encoding="utf-8")


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("svmq.api.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(plots=plots, heat_maps=heat_maps, metric_names=wording.METRIC_NAMES)
    environment.filters.update(wording.FILTERS)
    return environment


def _compared_models(result: Json) -> list[tuple[str, Json]]:
    """The columns of the table of metrics."""
    against, baseline = result.get("against"), result["evidence"].get("baseline")
    models = [(wording.reference(result), result)]
    if against:
        models.append((wording.reference(against), against))
    if baseline:
        models.append(("Logistic regression", baseline))
    return models


def _commonest_mistakes(evidence: Json) -> list[Json]:
    labels = evidence.get("labels", [])
    mistakes = [
        {"actual": actual, "predicted": predicted, "rows": rows, "share": rows / sum(called)}
        for actual, called in zip(labels, evidence.get("confusion", []), strict=True)
        for predicted, rows in zip(labels, called, strict=True)
        if rows and predicted != actual
    ]
    return sorted(mistakes, key=lambda mistake: -mistake["rows"])[:SHOWN_MISTAKES]
