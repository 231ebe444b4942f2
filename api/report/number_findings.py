"""The findings that only a regression has: the size of its errors, and whether its predictions run high."""

from svmq.api.report.terms import TERMS
from svmq.api.report.wording import counted, figure, percent
from svmq.core.specs.evidence import Evidence, StatedRate
from svmq.core.specs.results import Assessment, Finding

_TERMS = TERMS["regression"]


def accuracy(result: Assessment) -> Finding:
    metrics, mean_only = result.metrics, result.evidence.mean_only
    detail = f"It is off by {figure(metrics['mae'])} on average (MAE), and {_TERMS.estimate(metrics)}."
    if mean_only is None or "r2" not in metrics:
        return Finding("doubt", "The target is the same in every row, so little can be judged.", detail)
    detail += f" Predicting the mean for every row has an RMSE of {figure(mean_only.metrics['rmse'])}."
    if mean_only.gain.low <= 0:
        return Finding("bad", "The model is not shown to be better than predicting the mean.", detail)
    return Finding("plain", f"The model explains {percent(metrics['r2'])} of the target's variance.", detail)


def out_of_time(result: Assessment) -> Finding | None:
    if not ((tested := result.out_of_time) and (means := tested.risk)):
        return None
    detail = (
        f"On the {counted(tested.rows, 'row')} from {tested.since} on, which it was not trained on, "
        f"{_TERMS.estimate(tested.metrics)}. {_describe_means(means)}"
    )
    if tested.metrics["rmse_low"] > result.metrics["rmse_high"]:
        return Finding("bad", "Its errors are larger in the out-of-time test.", detail)
    if means.differs:
        way = "low" if means.stated < means.observed else "high"
        return Finding("doubt", f"In the out-of-time test its predictions run too {way}.", detail)
    return Finding("good", "It holds up in the out-of-time test.", detail)


def level(evidence: Evidence) -> Finding | None:
    if not (means := evidence.means):
        return None
    overall, detail = _describe_means(means), ""
    if bands := evidence.prediction_bands:
        worst = max(bands, key=lambda band: abs(band.observed - band.predicted))
        detail = (
            f"In the worst of {counted(len(bands), 'band')}, which holds {counted(worst.rows, 'row')}, it "
            f"predicted {figure(worst.predicted)} and the mean was {figure(worst.observed)}."
        )
    if means.differs:
        way = "low" if means.stated < means.observed else "high"
        return Finding("doubt", f"Its predictions run too {way}.", f"{overall} {detail}")
    return Finding("plain", overall, detail)


def _describe_means(means: StatedRate) -> str:
    return f"It predicted {figure(means.stated)} on average, and {figure(means.observed)} was observed."
