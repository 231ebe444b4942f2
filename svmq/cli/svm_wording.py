"""The terminal's words for a support vector machine."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from svmq.cli.terminal import plain
from svmq.core.records import Json

if TYPE_CHECKING:
    from svmq.core.specs.evidence import Fit


def describe_params(params: Json) -> str:
    numbers = [
        f"{name} {plain(params[name])}" for name in ("C", "gamma", "degree", "coef0") if name in params
    ]
    return ", ".join([params["kernel"], f"{params['loss']} loss", *numbers])


def describe_fits(fits: Sequence["Fit"]) -> str:
    state = "converged" if all(fit.converged for fit in fits) else "NOT converged"
    gap = max(float("inf") if fit.kkt_gap is None else fit.kkt_gap for fit in fits)
    size = (
        f"{fits[0].support_vectors:,} support vectors" if len(fits) == 1 else f"{len(fits)} one-vs-rest fits"
    )
    return f"{state}, KKT gap {gap:.2g}, {size}"


def describe_progress(progress: Json) -> str:
    """What a running task has reported, which is nothing until it is a fit with a gap."""
    return f"KKT gap {gap:.3g}" if (gap := progress.get("kkt_gap")) else ""
