"""The report's words for a support vector machine. Its facts and tables are in templates/svm.html."""

from collections.abc import Sequence

from svmq.api.report.wording import number
from svmq.core.records import Json
from svmq.core.specs.evidence import Fit
from svmq.core.specs.results import Assessment
from svmq.core.specs.wording import validators_name

NAME = "support vector machine"
SHORT_NAME = "SVM"
# The parameters that a search's heat map runs across and down.
GRID_ACROSS, GRID_DOWN = "gamma", "C"


def introduce(model: Assessment) -> str:
    """The phrase completes a sentence that begins "This is"."""
    ours, theirs = f"a {NAME} ({SHORT_NAME})", validators_name(model)
    return f"{ours}, which in a validator's terms is {theirs}" if theirs else ours


def family(params: Json) -> str:
    """What a candidate is, apart from its place in the grid."""
    loss = "squared hinge" if params["loss"] == "squared" else params["loss"]
    if "interactions" in params:
        most = params["interactions"]
        tables = f"{loss} loss, {f'up to {most:,}' if most else 'no'} interactions"
        if params["kernel"] == "blend":
            return f"blend of tables ({tables}) and a Laplacian"
        return f"additive kernel, {tables}"
    degree = f" of degree {params['degree']}" if "degree" in params else ""
    geometry = " in a learned geometry" if "geometry" in params else ""
    return f"{params['kernel']} kernel{degree}{geometry}, {loss} loss"


def describe_gap(fits: Sequence[Fit]) -> str:
    """How far from the optimum the solver stopped, as the start of a sentence."""
    largest = max(float("inf") if fit.kkt_gap is None else fit.kkt_gap for fit in fits)
    size = "infinite" if largest == float("inf") else number(largest, 3)
    return f"The {'largest ' if len(fits) > 1 else ''}{fits[0].gap_name} is {size}"
