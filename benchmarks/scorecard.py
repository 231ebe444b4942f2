"""`Classifier(scorecard=True)` against OptBinning: the test AUC, and the time for five folds and a final fit.

    SVMQ_TEST_DATA=... python -m benchmarks.scorecard [--sets NAME ...]

Each is timed on one core, which is the default of both, and then on all cores. svmq's time includes all its
evidence, and so also the baseline and the default model that it compares the card with.
"""

import argparse
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import pandas as pd
from sklearn.metrics import roc_auc_score

import svmq
from benchmarks.measure import hardware
from benchmarks.ranking_sets import TWO_CLASSES, Split, splits

SETS = ["german_credit", "hmeq", "heloc", "credit_default", "lending_club_2018", "polish_bankruptcy_5y"]
SETS += ["give_me_some_credit", "taiwan_bankruptcy_30"]
PEER = "optbinning==1.0.0"


def install_peer(folder: Path) -> Path:
    uv = [sys.executable, "-m", "uv"]
    subprocess.run([*uv, "venv", "-q", "--python", sys.executable, folder / "peer"], check=True)
    subprocess.run([*uv, "pip", "install", "-q", "--python", folder / "peer", PEER, "pyarrow"], check=True)
    return folder / "peer/bin/python"


def run_peer(python: Path, split: Split, folder: Path) -> dict[str, float]:
    files = folder / "train.parquet", folder / "test.parquet"
    split.labelled().to_parquet(files[0], index=False)
    split.test.assign(label=split.truth).to_parquet(files[1], index=False)
    script = Path(__file__).parent / "peers/optbinning_script.py"
    printed = subprocess.run([python, "-I", script, *files], check=True, stdout=subprocess.PIPE, text=True)
    figures = map(float, printed.stdout.splitlines()[-1].split())
    return dict(zip(("peer", "peer_one_core", "peer_all_cores"), figures, strict=True))


def run_svmq(split: Split) -> dict[str, float]:
    found = {}
    for name, threads in (("one_core", 1), ("all_cores", -1)):
        started = time.perf_counter()
        card = svmq.Classifier(scorecard=True, positive=1, n_jobs=threads).fit(split.train, split.known)
        found[name] = time.perf_counter() - started
    auc = roc_auc_score(split.truth, card.predict_proba(split.test)[:, 1])
    sizes = {"columns": len(card.result_["columns"]), "bins": len(card.result_["characteristics"])}
    return {"svmq": auc, "reported": card.metrics_["auc"]} | sizes | found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--sets", nargs="+", choices=TWO_CLASSES, default=SETS)
    names = parser.parse_args().sets
    warnings.simplefilter("ignore", svmq.ModelWarning)
    print(hardware())
    run_svmq(splits("hmeq")[0])  # This loads the compiled code.
    with tempfile.TemporaryDirectory() as scratch:
        python = install_peer(folder := Path(scratch))
        found = {
            (name, split.seed): run_svmq(split) | run_peer(python, split, folder)
            for name in names
            for split in splits(name)
        }
    means = pd.DataFrame(found).T.groupby(level=0, sort=False).mean()
    lead = means.svmq - means.peer
    print(means.round(4).to_string())
    print(f"AUC {lead.mean():+.4f} on average, ahead on {(lead > 0).sum()} of {len(lead)}")
    print(f"Reported less test AUC: {(means.reported - means.svmq).mean():+.4f}")
    for cores in ("one_core", "all_cores"):
        peer, ours = means[f"peer_{cores}"], means[cores]
        print(f"{cores}: {peer.sum() / ours.sum():.2f}x in all, and at least {(peer / ours).min():.2f}x")


if __name__ == "__main__":
    main()
