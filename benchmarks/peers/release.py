"""The last release of svmq, taken from this clone's history, as a peer."""

import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

VERSION, COMMIT = "0.2.0", "5db8a86"
ROOT = Path(__file__).parents[2]


def release_command(folder: Path) -> list:
    """Give the command that runs the release, with a home of its own in `folder`."""
    if not (source := folder / "release").exists():
        subprocess.run(["git", "clone", "-q", ROOT, source], check=True)
        subprocess.run(["git", "-C", source, "checkout", "-q", COMMIT], check=True)
    settings = [f"PYTHONPATH={source}", f"SVMQ_HOME={folder / 'release-home'}"]
    return ["env", *settings, sys.executable, "-P", "-m", "svmq"]


def release(folder: Path, rows: pd.DataFrame, labels: pd.Series) -> Callable[[pd.DataFrame], np.ndarray]:
    """Train with no options. Raises CalledProcessError if the release refuses the rows."""
    data, scores = folder / "rows.csv", folder / "scores.csv"

    def run(*arguments: object) -> None:
        subprocess.run([*release_command(folder), *arguments], check=True, capture_output=True)

    def answers(new: pd.DataFrame) -> np.ndarray:
        new.to_csv(data, index=False)
        scores.unlink(missing_ok=True)
        run("score", name, data, "--max-unfamiliar", "1", "-o", scores)
        return pd.read_csv(scores)[["p_0", "p_1"]].to_numpy()

    name = f"m{pd.util.hash_pandas_object(labels).sum()}"
    rows.assign(label=labels).to_csv(data, index=False)
    run("train", data, "--target", "label", "--positive", "1", "--name", name)
    return answers
