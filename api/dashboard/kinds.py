"""How the dashboard shows each kind of job."""

from dataclasses import dataclass

from svmq.core.errors import UsageError


@dataclass(frozen=True, kw_only=True)
class Display:
    """The words and templates for one kind of job.

    `name` heads a job's page. `verb` and `purpose` make its tab on the page for a new job. The rest name
    templates: `form` has its options, `result` shows `typed_result`, `actions` are offered once it has
    succeeded, and `progress` shows more than its tasks while it runs.
    """

    name: str
    verb: str
    purpose: str
    needs_model: bool
    form: str
    result: str
    actions: str
    progress: str | None = None
    suits_regression: bool = True


DISPLAYS = {
    "train": Display(
        name="Training",
        verb="Train",
        purpose="Fit and validate one model",
        needs_model=False,
        form="kinds/form_train.html",
        result="kinds/result_train.html",
        actions="kinds/actions_report.html",
    ),
    "search": Display(
        name="Search",
        verb="Search",
        purpose="Try a grid and keep the best",
        needs_model=False,
        form="kinds/form_search.html",
        result="kinds/result_search.html",
        actions="kinds/actions_report.html",
        progress="kinds/progress_search.html",
    ),
    "score": Display(
        name="Scoring",
        verb="Score",
        purpose="Apply a model to every row",
        needs_model=True,
        form="kinds/form_score.html",
        result="kinds/result_score.html",
        actions="kinds/actions_scores.html",
    ),
    "evaluate": Display(
        name="Evaluation",
        verb="Evaluate",
        purpose="Test a model on known outcomes",
        needs_model=True,
        form="kinds/form_evaluate.html",
        result="kinds/result_assessed.html",
        actions="kinds/actions_report.html",
    ),
    "adjust": Display(
        name="Adjustment",
        verb="Recalibrate",
        purpose="Fit a model's probabilities to new outcomes",
        needs_model=True,
        suits_regression=False,
        form="kinds/form_adjust.html",
        result="kinds/result_adjust.html",
        actions="kinds/actions_report.html",
    ),
    "backtest": Display(
        name="Back-test",
        verb="Back-test",
        purpose="Check published scores against outcomes",
        needs_model=True,
        form="kinds/form_backtest.html",
        result="kinds/result_backtest.html",
        actions="kinds/actions_report.html",
    ),
}


def display_of(kind: str) -> Display:
    if kind not in DISPLAYS:
        raise UsageError(f'This dashboard cannot show a job of the kind "{kind}": upgrade svmq.')
    return DISPLAYS[kind]
