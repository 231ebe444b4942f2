"""The terminal's words for a support vector machine."""

from svmq.cli.terminal import plain
from svmq.core.records import Json


def describe_params(params: Json) -> str:
    names = ("interactions", "C", "gamma", "degree", "coef0")
    numbers = [f"{name} {plain(params[name])}" for name in names if name in params]
    kernel = params["kernel"] + (" in a learned geometry" if "geometry" in params else "")
    if "laplacian_share" in params:
        kernel += f" ({params['laplacian_share']:.0%} Laplacian)"
    return ", ".join([kernel, f"{params['loss']} loss", *numbers])


def describe_progress(progress: Json) -> str:
    """What a running task has reported, which is nothing until it is a fit with a gap."""
    return f"KKT gap {gap:.3g}" if (gap := progress.get("kkt_gap")) else ""
