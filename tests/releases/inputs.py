"""The made-up files that an archive's models are trained on, and score."""

import numpy as np
import pandas as pd

from tests.support import data

TEST_FROM = "2024-10-01"


def branch_loans(rows, seed):
    """With a numbered branch, an exposure, a grade that gives the outcome away, and -999 for no income."""
    frame, rng = data.loans(rows, seed), np.random.default_rng(seed + 1000)
    return frame.assign(
        income=frame["income"].mask(frame.index % 8 == 3, -999),
        branch=rng.choice([10, 20, 30], rows),
        exposure=rng.choice([0.5, 1, 3], rows),
        grade=np.where(frame["outcome"] == "bad", "C", "A"),
    )


def loans_abroad(rows, seed):
    """With Namibia's code, NA, and postal codes that begin with a zero. Both bear on the outcome."""
    frame, rng = data.loans(rows, seed), np.random.default_rng(seed + 1000)
    lean = (frame["outcome"] == "bad").to_numpy()
    return frame.assign(
        country=np.array(["DE", "FR", "ZA", "NA"])[rng.integers(0, 3, rows) + lean],
        postal_code=np.array(["02134", "02139", "10001", "60614", "94105"])[rng.integers(0, 4, rows) + lean],
    )


def applicants(rows, seed):
    """With a date, a protected column, and two codes among the incomes."""
    frame, rng = data.loans(rows, seed), np.random.default_rng(seed + 1000)
    opened = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 365, rows), unit="D")
    return frame.assign(
        income=frame["income"].mask(frame.index % 10 == 3, -1).mask(frame.index % 10 == 7, -9),
        sex=rng.choice(["female", "male"], rows),
        opened=opened.strftime("%Y-%m-%d"),
    )


def spoilt_loans(rows, seed):
    """A tenth of the rows are rejected, which holds a run."""
    frame = data.loans(rows, seed)
    return frame.assign(debt=frame["debt"].astype(str).mask(frame.index % 10 == 9, "oops"))


def noise(rows, seed):
    """Nothing can be learned from it, so a fit with a large C is long although the file is small."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.integers(0, 10, (rows, 4)), columns=["a", "b", "c", "d"])
    return frame.assign(outcome=rng.choice(["good", "bad"], rows))


def libsvm_text(rows, seed):
    rng, lines = np.random.default_rng(seed), []
    for row in range(rows):
        sign = 1 if row % 2 else -1
        indices = np.sort(rng.choice(12, 4, replace=False)) + (5 if sign > 0 else 1)
        lines.append(f"{sign:+} " + " ".join(f"{index}:{rng.uniform(0.1, 1):.2f}" for index in indices))
    return "\n".join(lines) + "\n"


def write_inputs(folder):
    """`NAME` is for training, and `NAME-new` holds other rows like it."""
    folder.mkdir()
    for name, make in {
        "loans": data.loans,
        "branches": branch_loans,
        "abroad": loans_abroad,
        "segments": lambda rows, seed: data.blobs(rows, 5, seed),
    }.items():
        data.save(make(120, 0), folder / f"{name}.csv")
        data.save(make(20, 1), folder / f"{name}-new.csv")
    (folder / "sparse.libsvm").write_text(libsvm_text(120, 0))
    (folder / "sparse-new.libsvm").write_text(libsvm_text(20, 1))
    data.save(noise(1500, 0), folder / "noise.csv")
    data.save(noise(20, 1), folder / "noise-new.csv")
    data.save(data.loans(100, 2), folder / "quarter.csv")
    data.save(spoilt_loans(30, 3), folder / "spoilt.csv")
    data.save(data.spiral(600, 0), folder / "spiral.csv")
    data.save(data.spiral(20, 1), folder / "spiral-new.csv")
    for name, rows, seed in (("applicants", 400, 10), ("applicants-new", 20, 11), ("book", 150, 12)):
        applicants(rows, seed).to_parquet(folder / f"{name}.parquet")
    for name, rows, seed in (("applicants-new", 20, 11), ("matured", 200, 13)):
        applicants(rows, seed).to_json(folder / f"{name}.jsonl", orient="records", lines=True)
