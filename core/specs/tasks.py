"""Refusing the options that make no sense for a job's task. The task may be inherited, so this comes late."""

from svmq.core.errors import UsageError
from svmq.core.specs.jobs import AdjustSpec, FitSpec, PointsScale, SearchSpec
from svmq.core.specs.wording import POINTS_OPTIONS

REGRESSION_METRICS = ("rmse", "mae", "r2")


def refuse_unsuited_options(spec: FitSpec) -> None:
    metric = spec.metric if isinstance(spec, SearchSpec) else None
    if spec.task == "regression":
        given = {
            "labels": spec.labels,
            "positive": spec.positive is not None,
            "cutoff": "cutoff" in spec.model_fields_set,
            "approve": spec.approve,
            "base-rate": spec.base_rate,
            "grades": spec.grades,
            "points": spec.points != PointsScale(),
            "class-weight": "class_weight" in spec.model_fields_set,
            "reference": spec.reference,
            f"metric {metric}": metric and metric not in REGRESSION_METRICS,
        }
        fault = "is for classes, and --task regression predicts a number: leave it out."
    else:
        given = {
            "epsilon": spec.epsilon,
            "loss poisson": "poisson" in spec.loss,
            f"metric {metric}": metric in REGRESSION_METRICS,
        }
        fault = "is for a target that is a number: leave it out, or give --task regression."
    if unsuited := [option for option, is_given in given.items() if is_given]:
        raise UsageError(f"--{unsuited[0]} {fault}")


def refuse_adjusting_a_number(spec: AdjustSpec, ref: str, has_outcomes: bool) -> None:
    """Raise UsageError unless only the reason codes are to change, as a regression has no other policy."""
    given = {
        "calibrate-on": has_outcomes,
        "cutoff": spec.cutoff,
        "approve": spec.approve,
        "base-rate": spec.base_rate,
        "grades": spec.grades is not None,
        **{option: getattr(spec.points, part) is not None for part, option in POINTS_OPTIONS.items()},
    }
    if unsuited := [option for option, is_given in given.items() if is_given]:
        remedy = "train it again on those rows" if has_outcomes else "only its --reason-codes can be adjusted"
        raise UsageError(f"--{unsuited[0]} is for classes, and {ref} predicts a number: {remedy}.")
    if spec.reason_codes is None:
        raise UsageError("There is nothing to adjust: give --reason-codes.")
