"""OptBinning's scorecard of the 15 columns of highest information value, with 8 bins for each.

    python optbinning_script.py TRAIN.parquet TEST.parquet

It prints the test AUC, and the seconds for five folds and the final fit. It runs in an environment of its
own, since its solver needs an older protobuf than ours.
"""

import sys
import time
import warnings

import pandas as pd
from joblib import Parallel, delayed
from optbinning import BinningProcess, Scorecard
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold


def read(path: str) -> tuple[pd.DataFrame, pd.Series]:
    rows = pd.read_parquet(path)
    labels = rows.pop("label")
    return rows.astype(dict.fromkeys(rows.select_dtypes("category"), object)), labels


def fit_and_score(rows: pd.DataFrame, labels: pd.Series, new: pd.DataFrame):
    warnings.simplefilter("ignore")
    binning = BinningProcess(
        list(rows),
        categorical_variables=[name for name in rows if rows[name].dtype == object],
        max_n_bins=8,
        selection_criteria={"iv": {"strategy": "highest", "top": 15}},
    )
    # By default a gap would get no points, whatever its bad rate.
    card = Scorecard(binning, LogisticRegression(max_iter=1000)).fit(
        rows, labels, metric_missing="empirical", metric_special="empirical"
    )
    return card.predict_proba(new)[:, 1]


def main() -> None:
    (rows, labels), (test, truth) = map(read, sys.argv[1:])
    folds = StratifiedKFold(5, shuffle=True, random_state=0).split(rows, labels)
    fits = [(rows, labels, test), *((rows.iloc[a], labels.iloc[a], rows.iloc[b]) for a, b in folds)]
    seconds = []
    for processes in (1, -1):
        with Parallel(processes) as run:
            run(delayed(fit_and_score)(rows[:500], labels[:500], test[:1]) for _ in range(4))  # Warms it up.
            started = time.perf_counter()
            risks = run(delayed(fit_and_score)(*fit) for fit in fits)[0]
            seconds.append(time.perf_counter() - started)
    print(roc_auc_score(truth, risks), *seconds)


if __name__ == "__main__":
    main()
