"""A cache of the report's plots, since Matplotlib is too slow to run whenever a page is loaded."""

import hashlib
import json
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, wraps
from typing import ParamSpec

from markupsafe import Markup

from svmq.api.report import heat_maps, plots
from svmq.api.views.job_answers import JobView
from svmq.api.views.predictions import Reason
from svmq.core.records import Record
from svmq.core.specs.evidence import Standing

Arguments = ParamSpec("Arguments")

REMEMBERED_PLOTS = 200
REDRAWS_PER_SEARCH = 12


@dataclass(frozen=True)
class _Drawing:
    key: Hashable
    draw: Callable[[], Markup] = field(compare=False)


@lru_cache(REMEMBERED_PLOTS)
def _drawn(drawing: _Drawing) -> Markup:
    return drawing.draw()


def _remembered(plot: Callable[Arguments, Markup]) -> Callable[Arguments, Markup]:
    @wraps(plot)
    def recall(*args: Arguments.args, **options: Arguments.kwargs) -> Markup:
        arguments = json.dumps([args, options], sort_keys=True, default=Record.as_json)
        content = hashlib.sha256(arguments.encode()).digest()
        return _drawn(_Drawing((plot, content), lambda: plot(*args, **options)))

    return recall


roc = _remembered(plots.roc_plot)
calibration = _remembered(plots.calibration_plot)
predictions = _remembered(plots.predictions_plot)
bands = _remembered(plots.bands_plot)
cutoffs = _remembered(plots.cutoffs_plot)
selection = _remembered(plots.selection_plot)
rates_by_month = _remembered(plots.rates_by_month)
auc_by_month = _remembered(plots.auc_by_month)
means_by_month = _remembered(plots.means_by_month)
rmse_by_month = _remembered(plots.rmse_by_month)
psi = _remembered(plots.psi_plot)
confusion = _remembered(heat_maps.confusion_plot)
grid = _remembered(heat_maps.grid_plot)


def live_grid(job: JobView, leaderboard: list[Standing]) -> Markup:
    """Draw a running search's heat map. Every task changes it, so it is redrawn only at intervals."""
    step = REDRAWS_PER_SEARCH * job.tasks.succeeded // job.tasks.total
    return _drawn(_Drawing((job.id, job.tasks.total, step), lambda: heat_maps.grid_plot(leaderboard)))


def reasons(given: Sequence[Reason], of: str) -> Markup:
    """Draw one decision's reasons. The plot is not cached, as it is about a single customer."""
    pairs = [(reason.column, reason.contribution) for reason in given]
    return plots.reasons_plot(pairs, of)
