"""Plain `svmq train` against LightGBM, CatBoost and the last release, on rows that none of them saw.

    SVMQ_TEST_DATA=... python -m benchmarks.quality ranking|regression|monotonic [--sets NAME ...]

ranking      the AUC on the sets of two classes
regression   the RMSE with --task regression
monotonic    the AUC under monotonic constraints, and whether any test row breaks them
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import poisson

import svmq
from benchmarks.commands import fresh_home
from benchmarks.peer_figures import PEERS, figure_of, peer_figure
from benchmarks.peers import boosting
from benchmarks.ranking_sets import LARGE, MONOTONIC, NUMBERS, TWO_CLASSES, Split, splits

TAILS = {"safest fifth": (0, 0.2), "riskiest 2%": (0.98, 1)}


def train(client: svmq.Client, split: Split, **options) -> dict:
    options |= {"task": "regression"} if split.name in NUMBERS else {"positive": "1"}
    return client.train(split.labelled(), "label", name=split.name, fresh=True, **options).wait().result


def predict(client: svmq.Client, result: dict, rows: pd.DataFrame) -> np.ndarray:
    scores = client.score(f"{result['model']}:{result['version']}", rows, max_unfamiliar=1).wait().to_frame()
    return scores[["p_0", "p_1"] if "p_1" in scores else "prediction"].to_numpy(float)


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


def measure(client: svmq.Client, split: Split, peers: tuple[str, ...], folder: Path) -> dict[str, float]:
    result, is_a_number = train(client, split), split.name in NUMBERS
    answers = predict(client, result, split.test)
    found = {peer: peer_figure(peer, split, folder) for peer in peers}
    found |= {
        "svmq": figure_of(split, answers),
        "reported": result["metrics"]["rmse" if is_a_number else "auc"],
    }
    misses = [] if is_a_number else tail_misses(split, answers[:, 1])
    print(
        f"{split.name} {split.seed}, {result['params']['kernel']}: {found['svmq']:.4f}", *misses, flush=True
    )
    return found


def means_by_set(client: svmq.Client, names: list[str], peers: tuple[str, ...], folder: Path) -> pd.DataFrame:
    found = {
        (name, each.seed): measure(client, each, peers, folder) for name in names for each in splits(name)
    }
    means = pd.DataFrame(found).T.groupby(level=0, sort=False).mean()
    print(f"\n{means.round(4).to_string()}\n")
    return means


def compare_ranking(means: pd.DataFrame) -> None:
    for peer in PEERS:
        lead = (means.svmq - means[peer]).dropna()
        print(
            f"Against {peer}: {lead.mean():+.4f} on average, ahead on {(lead > 0).sum()} of {len(lead)}, "
            f"at worst {lead.min():+.4f} ({lead.idxmin()}), {lead.filter(LARGE).mean():+.4f} on large sets"
        )
    print(
        f"Mean AUC {means.svmq.mean():.4f}. Reported less test: {(means.reported - means.svmq).mean():+.4f}"
    )


def compare_regression(means: pd.DataFrame) -> None:
    for peer in means.columns.intersection(PEERS):
        excess = means.svmq / means[peer] - 1
        print(f"RMSE against {peer}: {excess.mean():+.1%} on average, at worst {excess.max():+.1%}")


def compare_monotonic(client: svmq.Client) -> None:
    for name, signs in MONOTONIC.items():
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
        our, their = (figure_of(split, answers) for answers in (ours, theirs))
        print(f"{name}: svmq {our:.4f}, wrong way {wrong} times; LightGBM {their:.4f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=("ranking", "regression", "monotonic"))
    parser.add_argument("--sets", nargs="+", choices=[*TWO_CLASSES, *NUMBERS])
    options = parser.parse_args()
    with fresh_home() as folder, svmq.Client() as client:
        if options.part == "ranking":
            compare_ranking(means_by_set(client, options.sets or list(TWO_CLASSES), PEERS, folder))
        elif options.part == "regression":
            compare_regression(
                means_by_set(client, options.sets or NUMBERS, ("lightgbm", "catboost"), folder)
            )
        else:
            compare_monotonic(client)


if __name__ == "__main__":
    main()
