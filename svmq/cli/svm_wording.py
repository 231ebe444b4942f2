"""The terminal's words for a support vector machine."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from svmq.cli.terminal import plain
from svmq.core.records import Json

if TYPE_CHECKING:
    from svmq.core.specs.evidence import Fit


def describe_params(params: Json) -> str:
    names = ("interactions", "C", "gamma", "degree", "coef0")
    numbers = [f"{name} {plain(params[name])}" for name in names if name in params]
    kernel = params["kernel"] + (" in a learned geometry" if "geometry" in params else "")
    if "laplacian_share" in params:
        kernel += f" ({params['laplacian_share']:.0%} Laplacian)"
    return ", ".join([kernel, f"{params['loss']} loss", *numbers])


def describe_fits(fits: Sequence["Fit"]) -> str:
    state, first = "converged" if all(fit.converged for fit in fits) else "NOT converged", fits[0]
    gap = max(float("inf") if fit.kkt_gap is None else fit.kkt_gap for fit in fits)
    sizes = [f"{first.tables:,} tables"] if first.tables else []
    if first.laplacian or not first.tables:
        sizes.append(f"{first.support_vectors:,} support vectors")
    size = " and ".join(sizes) if len(fits) == 1 else f"{len(fits)} one-vs-rest fits"
    return f"{state}, {first.gap_name} {gap:.2g}, {size}"


def describe_progress(progress: Json) -> str:
    """What a running task has reported, which is nothing until it is a fit with a gap."""
    return f"KKT gap {gap:.3g}" if (gap := progress.get("kkt_gap")) else ""
