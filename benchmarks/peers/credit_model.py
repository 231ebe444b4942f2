"""Models of credit_default: ours, and those of the scripts."""

import sys
from pathlib import Path

import joblib
import pandas as pd
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks.commands import SVMQ, run
from benchmarks.datasets import data_path

TRAINING_ROWS = 24_000


def train_ours(folder: Path, options: list[str], **settings: object) -> pd.DataFrame:
    """Register it as `credit`, and return the whole table."""
    table = pd.read_csv(data_path("credit_default.csv"))
    table[:TRAINING_ROWS].to_csv(folder / "train.csv", index=False)
    run(
        *SVMQ,
        "train",
        folder / "train.csv",
        "--target",
        "default",
        "--id",
        "ID",
        "--name",
        "credit",
        *options,
        **settings,
    )
    return table


def train_lightgbm(folder: Path) -> Path:
    """On the rows that `train_ours` saved."""
    script = [sys.executable, "-m", "benchmarks.peers.boost_script"]
    run(*script, "lightgbm", folder / "train.csv", "default", folder / "model", 0)
    return folder / "model"


def train_rbf(table: pd.DataFrame, folder: Path) -> Path:
    rows, labels = table.drop(columns=["ID", "default"]), table["default"]
    svm = make_pipeline(StandardScaler(), SVC(cache_size=2000)).fit(
        rows[:TRAINING_ROWS].to_numpy(), labels[:TRAINING_ROWS]
    )
    model = CalibratedClassifierCV(FrozenEstimator(svm)).fit(
        rows[TRAINING_ROWS:].to_numpy(), labels[TRAINING_ROWS:]
    )
    joblib.dump((model, list(rows.columns)), folder / "model.joblib")
    return folder / "model.joblib"
