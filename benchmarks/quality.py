"""Plain `svmq train` against LightGBM and CatBoost at their defaults, on rows that none of them saw.

    SVMQ_TEST_DATA=... python -m benchmarks.quality [--sets NAME ...] [--against PEER ...] [--directions]

The peers' answers are kept in .benchmarks/, since CatBoost takes a quarter of an hour. `laplacian` is svmq
with that kernel alone.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import poisson
from sklearn.metrics import log_loss, roc_auc_score

import svmq
from benchmarks.commands import fresh_home
from benchmarks.peers import boosting
from benchmarks.ranking_sets import DIRECTIONS, MANY_CLASSES, TWO_CLASSES, Split, splits

KEPT = Path(".benchmarks")
PEERS = ("laplacian", "lightgbm", "catboost")
TAILS = {"safest fifth": (0, 0.2), "riskiest 2%": (0.98, 1)}


def train(client: svmq.Client, split: Split, **options) -> dict:
    positive = {} if split.name in MANY_CLASSES else {"positive": "1"}
    return (
        client.train(split.labelled(), "label", name=split.name, fresh=True, **positive, **options)
        .wait()
        .result
    )


def predict(client: svmq.Client, result: dict, rows: pd.DataFrame) -> np.ndarray:
    """A column for each label in order. With no probabilities, the margin stands in."""
    scores = client.score(f"{result['model']}:{result['version']}", rows, max_unfamiliar=1).wait().to_frame()
    names = [f"p_{label}" for label in sorted(result["labels"])]
    return scores[names if names[0] in scores else ["margin", "margin"]].to_numpy(float)


def peer_answers(client: svmq.Client, peer: str, split: Split) -> np.ndarray:
    path = KEPT / f"{peer}-{split.name}-{split.seed}.npy"
    if not path.exists():
        KEPT.mkdir(exist_ok=True)
        if peer == "laplacian":
            folds = 5 if split.name in MANY_CLASSES else 0
            np.save(path, predict(client, train(client, split, kernel=peer, cv=folds), split.test))
        else:
            np.save(path, getattr(boosting, peer)(split.train, split.known)(split.test))
    return np.load(path)


def auc(split: Split, answers: np.ndarray) -> float:
    if answers.shape[1] == 2:
        return roc_auc_score(split.truth, answers[:, 1])
    labels = sorted(split.known.unique())
    return np.mean([roc_auc_score(split.truth == label, answers[:, at]) for at, label in enumerate(labels)])


def tail_misses(split: Split, risk: np.ndarray) -> list[str]:
    """The tails whose stated and observed counts differ by over half, and by more than chance at 99%."""
    order, misses = np.argsort(risk), []
    for name, (start, stop) in TAILS.items():
        rows = order[int(start * len(risk)) : int(stop * len(risk))]
        stated, observed = risk[rows].sum(), split.truth.to_numpy()[rows].sum()
        low, high = poisson.interval(0.99, stated)
        if not (stated / 1.5 <= observed <= stated * 1.5 or low <= observed <= high):
            misses.append(f"{name}: {stated:.1f} stated, {observed} observed")
    return misses


def measure(client: svmq.Client, split: Split, peers: list[str]) -> dict[str, float]:
    result = train(client, split)
    answers = {peer: peer_answers(client, peer, split) for peer in peers}
    answers["svmq"] = predict(client, result, split.test)
    found = {who: auc(split, its) for who, its in answers.items()} | {"reported": result["metrics"]["auc"]}
    for who in {"catboost", "svmq"} & answers.keys():
        found[f"{who} log loss"] = log_loss(split.truth, answers[who], labels=sorted(split.known.unique()))
    misses = tail_misses(split, answers["svmq"][:, 1]) if split.name in TWO_CLASSES else []
    figures = (f"{name} {found[name]:.4f}" for name in (*peers, "svmq"))
    print(f"{split.name} {split.seed}, {result['params']['kernel']}:", *figures, *misses, flush=True)
    return found


def compare(client: svmq.Client, names: list[str], peers: list[str]) -> None:
    found = {(name, split.seed): measure(client, split, peers) for name in names for split in splits(name)}
    means = pd.DataFrame(found).T.groupby(level=0, sort=False).mean()
    of_two = means[means.index.isin(TWO_CLASSES)]
    print(f"\n{pd.concat([means, of_two.mean().to_frame('mean of two classes').T]).round(4).to_string()}\n")
    for peer in peers:
        lead, every = of_two.svmq - of_two[peer], means.svmq - means[peer]
        print(
            f"Against {peer}: {lead.mean():+.4f} on average, ahead on {(lead > 0).sum()} of {len(lead)}, "
            f"and at worst {every.min():+.4f} ({every.idxmin()})"
        )
    print(f"Reported less test AUC: {(of_two.reported - of_two.svmq).mean():+.4f}")


def compare_directions(client: svmq.Client) -> None:
    for name, signs in DIRECTIONS.items():
        (split,) = splits(name)
        rising, falling = ([column for column in signs if signs[column] == sign] for sign in (1, -1))
        result = train(client, split, increasing=rising, decreasing=falling)
        ours = predict(client, result, split.test)
        wrong = 0
        for column, sign in signs.items():
            raised = split.test.assign(**{column: split.test[column] + split.test[column].abs() / 4 + 1})
            wrong += np.count_nonzero(sign * (predict(client, result, raised) - ours)[:, 1] < 0)
        constraints = [signs.get(column, 0) for column in split.train]
        options = {"monotone_constraints": constraints, "monotone_constraints_method": "advanced"}
        theirs = boosting.lightgbm(split.train, split.known, **options)(split.test)
        print(
            f"{name}: svmq {auc(split, ours):.4f}, wrong way {wrong} times; LightGBM {auc(split, theirs):.4f}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "--sets", nargs="+", choices=TWO_CLASSES | MANY_CLASSES, default=[*TWO_CLASSES, *MANY_CLASSES]
    )
    parser.add_argument("--against", nargs="*", choices=PEERS, default=list(PEERS))
    parser.add_argument("--directions", action="store_true")
    options = parser.parse_args()
    with fresh_home(), svmq.Client() as client:
        if options.monotonic:
            compare_directions(client)
        else:
            compare(client, options.sets, options.against)


if __name__ == "__main__":
    main()
