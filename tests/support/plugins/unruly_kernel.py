"""A kernel plug-in that misbehaves on order, which is how tests make a real task hang, crash or fail.

It is the RBF kernel until the file named by UNRULY_ORDERS exists. It then obeys that file on any batch
that holds a value above 1,000, or on every batch if the order ends in "always".
"""

import os
import signal
import time
from pathlib import Path

import numpy as np


def unruly(left, right, *, gamma, **_):
    orders = Path(os.environ.get("UNRULY_ORDERS", "no orders"))
    order = orders.read_text() if orders.exists() else ""
    if order.endswith("always") or max(left.max(), right.max()) > 1000:
        if order.startswith("hang"):
            (orders.parent / f"hanging-{os.getpid()}").touch()
            while orders.exists():
                time.sleep(0.02)
        elif order.startswith("crash"):
            os.kill(os.getpid(), signal.SIGKILL)
        elif order.startswith("raise"):
            raise ValueError(f"cannot stand {max(left.max(), right.max())}")
        elif order.startswith("dawdle"):
            time.sleep(0.005)
        elif order.startswith("crawl"):
            time.sleep(0.005 * min(len(left), len(right)))
    return np.exp(-gamma * ((left[:, None] - right[None]) ** 2).sum(axis=2))
