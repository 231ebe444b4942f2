"""Small finished jobs whose evidence comes from the real functions, and ways to read what is drawn."""

from xml.etree import ElementTree

import numpy as np
from markupsafe import Markup

from svmq.api.report.page import render_report
from svmq.core.evidence.curves import compare, describe
from svmq.core.evidence.metrics import Judged
from svmq.core.model.policy import Policy
from svmq.core.specs.evidence import Comparison, Evidence
from svmq.core.specs.jobs import PointsScale, TrainSpec

ROWS = 600
SCALE = PointsScale(score=500, odds=20, double=40)
AWKWARD = ("<script>alert(1)</script>", "$x^$ \\frac & 信用")
FIT = {
    "objective": 158.027,
    "primal_objective": 158.031,
    "kkt_gap": 0.00089,
    "worst_violation": 1.6,
    "iterations": 2669,
    "support_vectors": 412,
    "converged": True,
}


def judged(skill, classes=2, seed=0, calibrated=True):
    """Noisy margins on the same rows every time. A skill of zero is guessing."""
    truth = np.arange(ROWS) % classes if classes > 2 else (np.arange(ROWS) % 4 == 0).astype(int)
    signs = 2 * np.eye(classes)[truth][:, (classes == 2) :] - 1
    margins = skill * signs + np.random.default_rng(seed).normal(size=signs.shape)
    if not calibrated:
        return Judged(truth, np.ones(ROWS), margins, None)
    return Judged.out_of_fold(truth, np.ones(ROWS), margins, 0.5, np.arange(ROWS) // (ROWS // 3))


def evidence_of(labels=("repaid", "default"), skill=0.8, calibrated=True):
    return Evidence.model_validate(
        describe(
            judged(skill, len(labels), calibrated=calibrated),
            labels,
            Policy(calibration=None, cutoff=0.5, points=SCALE),
        )
    )


def compared(ours, theirs):
    return Comparison.model_validate(compare(ours, theirs)).as_json()


def train_job(labels=("repaid", "default"), skill=0.8, logistic_skill=0.3, calibrated=True):
    ours = judged(skill, len(labels), calibrated=calibrated)
    evidence = evidence_of(labels, skill, calibrated).as_json()
    if calibrated:
        evidence["baseline"] = compared(ours, judged(logistic_skill, len(labels), seed=1))
    fitting = {"tol": 0.001, "scale": "rank", "class_weight": "balanced", "seed": 0, "cv": 3 * calibrated}
    return {
        "id": "adf0c3ff1696",
        "kind": "train",
        "submitted_by": "ada",
        "finished_at": "2026-03-02T08:22:54.258985Z",
        "spec": TrainSpec(name="credit", target="outcome").as_json(),
        "result": {
            "model": "credit",
            "version": 2,
            "champion": False,
            "target": "outcome",
            "weight": None,
            "columns": {"income": "number", "region": "category", "recovered": "number"},
            "labels": list(labels),
            "positive": labels[1] if len(labels) == 2 else None,
            "params": {"kernel": "rbf", "C": 0.25, "loss": "hinge", "gamma": 0.05, **fitting},
            "cutoff": 0.5,
            "points": SCALE.as_json(),
            "fits": [FIT | {"label": label} for label in labels[len(labels) == 2 :]],
            "data": {"name": "loans.csv", "sha256": "8fee833c" * 8, "rows": ROWS},
            "metrics": ours.metrics(),
            "metrics_kind": "cross-validation",
            "evidence": evidence,
            "notes": [],
            "warnings": [],
            "rows": ROWS,
            "rejected": 0,
        },
    }


def candidate(cost, gamma, state="succeeded", kernel="rbf", folds=3, **metrics):
    params = {"kernel": kernel, "C": cost, "loss": "hinge"} | ({"gamma": gamma} if gamma else {})
    outcome = {"error": "No hard margin exists."} if state == "failed" else {"folds": folds}
    return {"params": params, "state": state, "metrics": metrics, **outcome}


def leaderboard():
    return [
        candidate(1, 0.1, auc=0.81, log_loss=0.41),
        candidate(1, 0.01, auc=0.79, log_loss=0.44),
        candidate(1, None, kernel="linear", auc=0.75, log_loss=0.52),
        candidate("inf", 0.1, "dropped", folds=1, auc=0.62, log_loss=0.9),
        candidate("inf", 0.01, "failed"),
    ]


def search_job():
    job = train_job() | {"kind": "search"}
    job["result"] |= {"metrics_kind": "selection", "metric": "auc", "candidates": leaderboard()}
    return job


def evaluate_job(labels=("repaid", "default"), calibrated=True):
    """Version 2 against a weaker version 1."""
    job = train_job(labels, calibrated=calibrated)
    ours, theirs = judged(0.8, len(labels), calibrated=calibrated), judged(0.4, len(labels), seed=2)
    moved = {"from": labels[0], "to": labels[1]}
    changes = {"changed": 30, "now_right": 21, "now_wrong": 9, "moves": [moved | {"rows": 30}]}
    job["result"] |= {
        "metrics_kind": "test",
        "scored": ROWS,
        "flattered": [],
        "against": {"model": "credit", "version": 1, **compared(ours, theirs), **changes},
        "changes": [moved | {"row": row, "id": f"A-{row}", "actual": labels[1]} for row in range(1, 31)],
    }
    del job["result"]["warnings"], job["result"]["champion"]
    return job | {"kind": "evaluate", "spec": {"kind": "evaluate", "model": "credit:2", "target": None}}


def bins_of(column, rates, points, rows=1000, names=None):
    """A column's characteristics, with `rows` in each bin. With `names`, each bin holds those values."""
    overall = np.mean(rates)
    found = []
    for at, (rate, its) in enumerate(zip(rates, points, strict=True)):
        good, bad = (1 - rate) / (1 - overall) / len(rates), rate / overall / len(rates)
        values, low, high = names[at] if names else [], 12_500 * at, 12_500 * (at + 1)
        found.append(
            {
                "column": column,
                "bin": ", ".join(values) or f"over {low} to {high}",
                "has_range": not values,
                "above": None if values else low,
                "up_to": None if values else high,
                "values": values,
                "rows": rows,
                "share": 1 / len(rates),
                "bad_rate": rate,
                "woe": np.log(good / bad),
                "iv": (good - bad) * np.log(good / bad),
                "points": its,
            }
        )
    return found


def scorecard_job(*columns):
    """A scorecard whose columns have these characteristics."""
    job = train_job()
    result, names = job["result"], [bins[0]["column"] for bins in columns]
    del result["params"]["gamma"], result["params"]["scale"]
    result["params"] |= {"kernel": "additive", "interactions": 0, "loss": "logistic", "scorecard": True}
    result["fits"][0] |= {"tables": len(names), "worst_violation": None, "support_vectors": 0}
    result |= {
        "columns": dict.fromkeys(names, "number"),
        "importance": dict.fromkeys(names, 1 / len(names)),
        "base_points": 520,
        "characteristics": [each for bins in columns for each in bins],
    }
    return job


def swap_sets(against):
    def swap(rate):
        groups = {"swapped_in": 0.2, "swapped_out": 0.5, "both_approved": 0.1, "both_declined": 0.7}
        found = {name: {"rows": 60, "share": 0.1, "bad_rate": bad} for name, bad in groups.items()}
        return found | {"approval_rate": rate, "our_bad_rate": 0.11, "their_bad_rate": 0.15}

    return swap(0.8) | {"against": against, "at_cutoff": False, "standard_rates": [swap(0.5), swap(0.8)]}


def read(job):
    """The report's words, with one space between cells."""
    return Markup(render_report(job).partition("<body>")[2].replace("<", " <")).striptags()


def texts(markup):
    return [text.text for text in ElementTree.fromstring(markup).iter("text")]
