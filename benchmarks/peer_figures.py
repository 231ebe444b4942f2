"""The peers' figures on the test rows. They take hours, so they are kept in peer_figures.csv.

Delete a peer's lines there to measure it again, as after a change of its version or of the splits.
"""

import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score, root_mean_squared_error

from benchmarks.peers import boosting
from benchmarks.peers.release import release
from benchmarks.ranking_sets import NUMBERS, Split

KEPT = Path(__file__).with_suffix(".csv")
PEERS = ("release", "lightgbm", "catboost", "careful_catboost")


def figure_of(split: Split, answers: np.ndarray) -> float:
    """Give the RMSE for a number, and otherwise the AUC."""
    if split.name in NUMBERS:
        return root_mean_squared_error(split.truth, answers)
    return roc_auc_score(split.truth, answers[:, 1])


def peer_figure(peer: str, split: Split, folder: Path) -> float:
    """Give a peer's figure, which is NaN if it refuses the set."""
    kept, key = pd.read_csv(KEPT, index_col=["peer", "set", "seed"]).figure, (peer, split.name, split.seed)
    if key not in kept:
        fit: Callable = partial(release, folder) if peer == "release" else getattr(boosting, peer)
        try:
            kept[key] = figure_of(split, fit(split.train, split.known)(split.test))
        except subprocess.CalledProcessError:
            kept[key] = np.nan
        kept.sort_index().round(5).to_csv(KEPT)
    return kept[key]
