"""A whole `svmq search` on two workers, against GridSearchCV on the same folds with two processes.

    SVMQ_TEST_DATA=... python -m benchmarks.search [--peers intelex] [--rows 16000]

svmq's time is the median of three runs.
The peers are timed without their start-up, with svmq's cache size and with a scaler fitted in each fold.
"""

import argparse
import time

import numpy as np
import pandas as pd
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.commands import SVMQ, TEXTBOOK, fresh_home, median_run, run
from benchmarks.datasets import data_path
from benchmarks.measure import hardware
from svmq.host.settings import MAX_CACHE_MB, Settings
from svmq.store.ledger.jobs import get_job
from svmq.store.storage.example_files import load_training_rows
from svmq.store.storage.files import StoredFile
from svmq.store.store import Store

C = (0.1, 0.3, 1, 3, 10)
GAMMA = (0.003, 0.01, 0.03, 0.1)


def folds_of(job_id: str) -> np.ndarray:
    store = Store.open(Settings.load())
    with store.database.read() as session:
        return load_training_rows(
            store.files.get, StoredFile(**get_job(session, job_id).plan["prepared"]["rows"])
        ).folds.of_row


def search_with(peer: str, table: pd.DataFrame, folds: np.ndarray) -> tuple[float, dict]:
    if peer == "intelex":
        from sklearnex.svm import SVC
    else:
        from sklearn.svm import SVC
    rows = table.drop(columns=["ID", "default"]).to_numpy(np.float32 if peer == "intelex" else np.float64)
    model = Pipeline([("scale", StandardScaler()), ("svc", SVC(cache_size=MAX_CACHE_MB))])
    grid = {"svc__C": C, "svc__gamma": GAMMA}
    started = time.perf_counter()
    found = GridSearchCV(model, grid, scoring="roc_auc", cv=PredefinedSplit(folds), n_jobs=2).fit(
        rows, table["default"]
    )
    seconds, results = time.perf_counter() - started, found.cv_results_
    return seconds, {
        tuple(p.values()): auc for p, auc in zip(results["params"], results["mean_test_score"], strict=True)
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=16_000)
    parser.add_argument("--peers", nargs="*", choices=("sklearn", "intelex"), default=("intelex", "sklearn"))
    options = parser.parse_args()
    table = pd.read_csv(data_path("credit_default.csv"), nrows=options.rows)
    print(f"{hardware()}\nC {C} x gamma {GAMMA} x 5 folds on {len(table):,} rows\n")
    with fresh_home() as folder:
        table.to_csv(folder / "all.csv", index=False)
        table[:1000].to_csv(folder / "few.csv", index=False)
        grid = ["-C", ",".join(map(str, C)), "--gamma", ",".join(map(str, GAMMA))]
        asked = ["--target", "default", "--id", "ID", "--name", "m", "--fresh", "--json", *TEXTBOOK, *grid]
        run(*SVMQ, "search", folder / "few.csv", *asked)  # Compiles, if need be.
        ours = median_run([*SVMQ, "search", folder / "all.csv", *asked], workers=2)
        folds = folds_of(ours.json()["id"])
    candidates = ours.json()["result"]["candidates"]
    aucs = {(entry["params"]["C"], entry["params"]["gamma"]): entry["metrics"]["auc"] for entry in candidates}
    print(f"svmq     {ours.seconds:7.1f} s         best {max(aucs, key=aucs.get)}", flush=True)
    for peer in options.peers:
        seconds, theirs = search_with(peer, table, folds)
        worst = max(abs(aucs[candidate] - auc) for candidate, auc in theirs.items())
        print(
            f"{peer:9}{seconds:7.1f} s {seconds / ours.seconds:6.1f}x "
            f"best {max(theirs, key=theirs.get)}, AUCs within {worst:.5f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
