"""An output replaces only an empty file or an earlier output of its kind, and never svmq's own files."""

import os
from pathlib import Path

import pandas as pd
import pytest

from svmq import UsageError
from svmq.host.settings import Settings
from svmq.store.storage.own_files import is_own_file
from tests.support.data import loans, save


@pytest.fixture
def commands(credit, client, name, svmq):
    save(loans(20), "tonight.csv")
    scored = client.score("credit", "tonight.csv").wait()
    return {
        "score": ("score", "credit", "tonight.csv", "--reasons", "all", "-o"),
        "download": ("jobs", "download", scored.id, "-o"),
        "wait": ("jobs", "wait", scored.id, "-o"),
        "report": ("evaluate", "credit", "tonight.csv", "--report"),
        "saved report": ("jobs", "download", credit.id, "-o"),
        "export": ("models", "export", "credit", "-o"),
    }


@pytest.mark.parametrize(
    ("command", "file"),
    [
        ("score", "train.csv"),
        ("download", "train.csv"),
        ("download", "train.parquet"),
        ("wait", "train.jsonl"),
        ("report", "other.csv"),
        ("saved report", "index.html"),
        ("export", "notes.json"),
    ],
)
def test_a_file_of_another_kind_needs_the_option_and_an_earlier_output_does_not(
    svmq, commands, command, file
):
    Path(file).write_bytes(before := loans().to_parquet() if "parquet" in file else loans().to_csv().encode())

    assert "--overwrite" in svmq(*commands[command], file, expect=2)
    assert Path(file).read_bytes() == before
    svmq(*commands[command], file, "--overwrite")
    assert Path(file).read_bytes() != before
    Path(f"{file}.manifest.json").unlink(missing_ok=True)
    svmq(*commands[command], file)


def test_an_empty_file_is_replaced_but_not_scores_with_additions_or_anothers_manifest(svmq, commands):
    Path("scores.csv").touch()
    svmq(*commands["download"], "scores.csv")
    annotated = pd.read_csv("scores.csv")
    annotated.insert(1, "outcome", "bad")
    save(annotated, "scores.csv")
    Path("new.csv.manifest.json").write_text("{}")

    assert "scores.csv exists" in svmq(*commands["download"], "scores.csv", expect=2)
    assert "new.csv.manifest.json exists" in svmq(*commands["download"], "new.csv", expect=2)


def test_own_files_and_devices_are_refused_even_with_the_option(svmq, commands, service):
    home = service.settings["home"]
    Path("link.csv").symlink_to(home / "svmq.db")
    os.mkfifo("pipe.json")

    for path in (home / "svmq.db", home / "svmq.db-wal", next((home / "files/models").iterdir())):
        (link := Path(f"{path.name}.json")).symlink_to(path)
        assert "own files" in svmq(*commands["export"], link, "--overwrite", expect=2)
    assert "own files" in svmq(*commands["score"], "link.csv", "--overwrite", expect=2)
    assert "not an ordinary file" in svmq(*commands["export"], "pipe.json", "--overwrite", expect=2)


def test_leave_to_overwrite_one_path_goes_with_a_detached_job_and_covers_no_other(svmq, commands):
    for file in ("old.csv", "other.csv"):
        save(loans(), file)
    job = svmq(*commands["score"], "old.csv", "--overwrite", "--detach").split()[0]

    svmq("jobs", "wait", job, "-o", "other.csv", expect=2)
    svmq("jobs", "wait", job)

    assert "prediction" in pd.read_csv("old.csv")


def test_a_schedule_is_refused_an_output_that_it_may_not_replace(client, credit, name, tmp_path):
    options = {
        "cron": "0 0 1 1 *",
        "input": tmp_path / "in.csv",
        "output": save(loans(), tmp_path / "train.csv"),
    }

    with pytest.raises(UsageError, match="--overwrite"):
        client.schedules.add(name, "credit", **options)


@pytest.mark.parametrize(
    ("settings", "place", "own"),
    [
        ({"database_url": "sqlite:////data/ledger.db"}, "/data/ledger.db-wal", True),
        ({"storage_url": "/share"}, "/share/models/a.csv", True),
        ({"storage_url": "/share"}, "/share/scores.csv", False),
        ({"storage_url": "s3://bank/svmq/"}, "s3://bank/svmq/jobs/a.csv", True),
        ({"storage_url": "s3://bank"}, "s3://bank/jobs-done/a.csv", False),
        ({"home": "/data"}, "/data/scores.csv", False),
    ],
)
def test_own_files_are_wherever_the_settings_put_them(settings, place, own):
    assert is_own_file(Settings.load(**settings), place) == own
