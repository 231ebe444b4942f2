"""Small made-up data sets."""

import csv
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd

GERMAN = Path(str(files("svmq") / "data" / "german_credit.csv"))


def loans(rows=400, seed=0):
    """Applicants whose risk rises with debt and in the north, and falls with income."""
    rng = np.random.default_rng(seed)
    income = rng.lognormal(10.5, 0.5, rows).round(2)
    debt = rng.uniform(0, 1, rows).round(3)
    region = rng.choice(["north", "south", "west"], rows)
    risk = 5 * (debt - 0.7) - 2 * (np.log(income) - 10.5) + (region == "north") + rng.logistic(size=rows) / 2
    return pd.DataFrame(
        {
            "id": [f"L{seed}-{row:06}" for row in range(rows)],
            "income": income,
            "debt": debt,
            "region": region,
            "outcome": np.where(risk > 0, "bad", "good"),
        }
    )


def blobs(rows=120, classes=2, seed=0):
    """Overlapping clouds in two dimensions, labelled 0, 1, 2..."""
    rng = np.random.default_rng(seed)
    label = np.arange(rows) % classes
    angle = 2 * np.pi * label / classes
    points = classes / 2 * np.c_[np.cos(angle), np.sin(angle)] + rng.normal(scale=0.7, size=(rows, 2))
    return pd.DataFrame({"x": points[:, 0].round(4), "y": points[:, 1].round(4), "label": label})


def spiral(rows=1500, seed=0, curl=3):
    """Labels that turn with the distance from the centre of four columns, which no few of them can tell."""
    rng = np.random.default_rng(seed)
    points = rng.uniform(-1, 1, (rows, 4)).round(4)
    risk = 2 * points[:, 0] + curl * np.sin(3 * np.linalg.norm(points - 0.3, axis=1) + 2 * points[:, 1])
    label = (risk + rng.logistic(size=rows) / 2 > 0).astype(int)
    return pd.DataFrame(points, columns=list("abcd")).assign(
        id=[f"S{seed}-{row}" for row in range(rows)], label=label
    )


def save(frame, path):
    frame.to_csv(path, index=False)
    return path


def read_rows(path):
    with Path(path).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def defaults(rows=600, seed=0):
    """Defaulted loans with three targets: a share, a skewed amount, and a number that may be negative."""
    rng = np.random.default_rng(seed)
    ltv, age, region = rng.uniform(0.2, 1.6, rows), rng.uniform(0, 10, rows), rng.integers(3, size=rows)
    signal = 2 * (ltv - 1) + 0.5 * np.sin(age) + 0.6 * (region == 1)
    return pd.DataFrame(
        {
            "ltv": ltv,
            "age": age,
            "region": np.array(["north", "south", "west"])[region],
            "lgd": (0.4 + 0.3 * signal + rng.normal(0, 0.1, rows)).clip(0, 1),
            "exposure": 5_000 * np.exp(signal) * rng.gamma(8, 1 / 8, rows),
            "profit": -100 * signal + rng.normal(0, 20, rows),
        }
    )


def applications(rows=4000, seed=0, noise=6):
    """A wide file. Risk follows five columns, of which `age` turns once, and `twin` nearly repeats `debt`."""
    rng = np.random.default_rng(seed)
    debt, age = rng.uniform(0, 1, rows).round(3), rng.integers(18, 80, rows)
    income, late = rng.lognormal(10.5, 0.5, rows).round(2), rng.poisson(0.6, rows)
    job = rng.choice(list("ABCDEFGH"), rows)
    has_no_income, has_no_file = rng.random(rows) < 0.06, rng.random(rows) < 0.04
    risk = 3 * debt + ((age - 50) / 22) ** 2 + 0.5 * np.isin(job, list("ABC")) - 0.5 * (job == "H") - 4.2
    risk += np.where(has_no_income, 0.8, 10.5 - np.log(income)) + np.where(has_no_file, 1.5, 0.6 * late)
    columns = {
        "debt": debt,
        "twin": (100 * debt + rng.normal(0, 12, rows)).round(1),
        "age": age,
        "income": np.where(has_no_income, np.nan, income),
        "late": np.where(has_no_file, -9, late),
        "job": job,
        **{f"noise_{at}": rng.normal(size=rows).round(3) for at in range(noise)},
    }
    return pd.DataFrame(columns).assign(outcome=np.where(risk + rng.logistic(size=rows) > 0, "bad", "good"))
