"""What the commands show to people."""

import json
import re

from tests.support.data import loans, read_rows, save


def test_the_demo_trains_scores_and_shows_some_rows(svmq):
    shown = svmq("demo", "--rows", 3000)

    assert re.search(r"from 1,000 rows.\nPositive label +bad\n", shown)
    assert "Scored 3,000 of 3,000 rows" in shown
    assert re.search(r"A0000\d{3} +bad +\d+\.\d% +\d+ +[A-Z][a-z]+ [a-z]+", shown)
    assert "Most important" in shown


def test_a_models_life_from_the_command_line(svmq, name, tmp_path):
    save(loans(), tmp_path / "old.csv")
    save(loans(seed=1), tmp_path / "new.csv")
    fit = ["old.csv", "--target", "outcome", "--name", name, "--id", "id"]

    assert f"Registered {name}:1, the champion" in svmq("train", *fit, "--ignore", "debt", "--points", 700)
    searched = svmq("search", *fit, "--fresh", "-C", "0.001,0.002", "--gamma", "0.3", "--metric", "brier")
    assert all(
        text in searched for text in ("Selection score", "grid's edge", f"svmq models promote {name}:2")
    )
    assert "Decisions changed" in svmq("evaluate", f"{name}:2", "new.csv", "--against", name)
    assert "was not promoted" in svmq(
        "models", "promote", f"{name}:2", "--gate", "new.csv", "--min-gain", 0.5, expect=5
    )
    assert "now the champion" in svmq(
        "models", "promote", f"{name}:2", "--gate", "new.csv", "--max-shift", 0.2, "--reason", "Signed off"
    )
    job = json.loads(svmq("score", name, "new.csv", "-o", "out.csv", "--json"))
    assert job["id"] in svmq("models", "rollback", name)
    assert "Signed off" in svmq("models", "history", name)
    svmq("models", "export", name, "-o", "model.json")
    assert f"Registered {name}:3" in svmq("models", "import", "model.json")
    assert f"{name}:1 @champion" in svmq("models", "show", name)
    assert "champion: 1" in svmq("models", "list")
    assert job["id"] in svmq("jobs", "list", "--model", name)
    assert "shard 1" in svmq("jobs", "show", job["id"], "--tasks")


def test_a_held_run_exits_5_and_is_delivered_when_released(svmq, credit, tmp_path):
    save(loans(10).assign(debt="[red]\x1b[2J"), tmp_path / "in.csv")

    shown = svmq("score", "credit", "in.csv", "-o", "out.csv", expect=5)

    assert '"[red]\N{REPLACEMENT CHARACTER}[2J" is not a number' in shown
    assert not (tmp_path / "out.csv").exists()
    job = shown.split("svmq jobs release ")[1].split()[0]
    svmq("jobs", "release", job, "--reason", "Expected")
    svmq("jobs", "download", job, "-o", "copy.csv")
    assert read_rows(tmp_path / "out.csv") == read_rows(tmp_path / "copy.csv")
    assert "already succeeded" in svmq("jobs", "cancel", job, expect=2)
