"""Test AUC with no tuning, against logistic regression and gradient boosting at their defaults.

    SVMQ_TEST_DATA=... python -m benchmarks.quality [--splits 3] [--rows 10000] [--no-search]

Each split holds a random quarter out. The rest trains: all of it, unless --rows sets a limit.
"""

import argparse

import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import svmq
from benchmarks.commands import fresh_home
from benchmarks.datasets import data_path

# The file, its target and its risky label.
SETS = {
    "german_credit": ("german_credit.csv", "creditability", "bad"),
    "hmeq": ("hmeq.csv", "BAD", "1"),
    "credit_default": ("credit_default.csv", "default", "1"),
    "adult": ("adult_train.csv", "income", ">50K"),
    "bank_marketing": ("bank_marketing.csv", "y", "yes"),
}


def load(name: str) -> tuple[pd.DataFrame, pd.Series]:
    file, target, positive = SETS[name]
    rows = pd.read_csv(data_path(file), na_values="?").drop(columns="ID", errors="ignore")
    labels = (rows.pop(target).astype(str) == positive).astype(int)
    return rows.astype(dict.fromkeys(rows.select_dtypes(exclude="number"), "category")), labels


def logistic_regression():
    numbers = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
    columns = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_exclude="number")),
    )
    return make_pipeline(columns, LogisticRegression(max_iter=2000))


def measure(client: svmq.Client, name: str, seed: int, options: argparse.Namespace) -> dict[str, float]:
    rows, labels = load(name)
    train, test, known, truth = train_test_split(rows, labels, stratify=labels, random_state=seed)
    train, known = train[: options.rows], known[: options.rows]
    peers = {"logistic": logistic_regression(), "boosting": HistGradientBoostingClassifier(random_state=seed)}
    scores = {peer: model.fit(train, known).predict_proba(test)[:, 1] for peer, model in peers.items()}
    for kind in ("train",) if options.no_search else ("train", "search"):
        result = getattr(client, kind)(train.assign(label=known), "label", name=name).wait().result
        scores[kind] = client.score(f"{name}:{result['version']}", test).wait().to_frame().margin
    return {contender: roc_auc_score(truth, score) for contender, score in scores.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--rows", type=int)
    parser.add_argument("--no-search", action="store_true")
    options = parser.parse_args()
    found = {}
    with fresh_home(), svmq.Client() as client:
        for seed in range(options.splits):
            for name in options.sets:
                found[name, seed] = measure(client, name, seed, options)
                print(
                    f"{name}, split {seed}:",
                    *(f"{who} {auc:.4f}" for who, auc in found[name, seed].items()),
                    flush=True,
                )
    splits = pd.DataFrame(found).T
    means = splits.groupby(level=0, sort=False).mean()
    means.loc["mean"] = means.mean()
    worst = (splits.train - splits.logistic).min()
    print(f"\n{means.round(4)}\n\ntrain less logistic, in its worst split: {worst:+.4f}")


if __name__ == "__main__":
    main()
