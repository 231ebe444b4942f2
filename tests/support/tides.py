"""Data that asks for the toy part in plugins/wave_part.py."""

import numpy as np
import pandas as pd


def tides(rows=2500, seed=0, curl=0):
    """Risk follows "a" and a quick wave in "tide". `curl` adds a turn that only a kernel sees."""
    rng = np.random.default_rng(seed)
    points, tide = rng.uniform(-1, 1, (rows, 4)).round(4), rng.uniform(0, 5000, rows).round(3)
    turning = np.sin(3 * np.linalg.norm(points - 0.3, axis=1) + 2 * points[:, 1])
    risk = 2 * points[:, 0] + 1.2 * np.sin(2 * tide) + curl * turning
    label = np.where(risk + rng.logistic(size=rows) / 2 > 0, "bad", "good")
    return pd.DataFrame(points, columns=list("abcd")).assign(tide=tide, label=label)
