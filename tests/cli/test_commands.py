"""The command, run as a process, with nothing running beforehand."""

import json
import os
import pty
import subprocess
import sys

import pytest

from tests.support.data import GERMAN, loans, read_rows, save
from tests.support.servers import free_port
from tests.support.site import COMMAND


@pytest.mark.plain_start
def test_two_commands_at_once_on_a_new_home_folder_both_succeed(site):
    (site.folder / "core.py").write_text("raise RuntimeError('the user has a core.py of their own')")

    commands = [
        site.start("train", GERMAN, "--target", "creditability", "--name", "credit") for _ in range(2)
    ]

    assert [command.wait() for command in commands] == [0, 0]
    assert site.json("models", "list")[0]["latest_version"] == 2
    assert (site.folder / "home").stat().st_mode & 0o777 == 0o700


@pytest.mark.plain_start
def test_a_command_leaves_no_temporary_files(site, monkeypatch):
    (temporary := site.folder / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))

    site.run("train", "-", "--target", "outcome", "--name", "m", stdin=loans().to_csv(index=False))

    assert list(temporary.iterdir()) == []


def test_the_scores_are_the_same_for_any_number_of_workers(site):
    site.run("train", "-", "--target", "outcome", "--name", "m", stdin=loans().to_csv(index=False))
    save(loans(3000, seed=1), site.folder / "in.csv")

    site.run("score", "m", "in.csv", "-o", "one.csv", workers=1)
    site.run("score", "m", "in.csv", "-o", "three.csv", workers=3, shard_rows=700)

    assert (site.folder / "one.csv").read_bytes() == (site.folder / "three.csv").read_bytes()
    assert len(read_rows(site.folder / "one.csv")) == 3000


def test_detaching_with_nothing_running_says_so_and_waiting_does_the_work(site):
    save(loans(), site.folder / "in.csv")

    detached = site.run("train", "in.csv", "--target", "outcome", "--name", "m", "--detach")

    assert "svmq up" in detached.stderr
    assert site.json("jobs", "wait", detached.stdout.strip())["result"]["version"] == 1


@pytest.mark.plain_start
def test_a_terminal_shows_a_progress_bar_and_a_live_leaderboard(site):
    ours, theirs = pty.openpty()
    command = [*COMMAND, "search", str(GERMAN), "--target", "creditability", "--name", "m", "--json"]
    environment = site.environment(workers=1) | {"TERM": "xterm", "COLUMNS": "120"}
    # The result is more than a pipe holds, and nothing reads it until the terminal has closed.
    result = site.folder / "result.json"

    with (
        result.open("wb") as stdout,
        subprocess.Popen(command, env=environment, stdout=stdout, stderr=theirs),
    ):
        os.close(theirs)
        screen = b""
        with pytest.raises(OSError, match="Input/output"), os.fdopen(ours, "rb", 0) as terminal:  # noqa: PT012
            while True:
                screen += terminal.read(4096)

    assert json.loads(result.read_text())["state"] == "succeeded"
    assert b"tasks" in screen
    assert b"Candidate" in screen


@pytest.mark.parametrize(
    ("args", "settings", "code", "message"),
    [
        (
            ["train", "absent.csv", "--target", "y", "--name", "m"],
            {},
            3,
            "absent.csv cannot be read: no such file",
        ),
        (["train", "empty.csv", "--target", "y", "--name", "m"], {}, 3, "empty.csv is empty."),
        (["train", "empty.csv", "--name", "m", "-C", "-1"], {}, 2, "Invalid C"),
        (["score", "m", "empty.csv", "-o", "out.csv"], {}, 3, 'There is no model "m"'),
        (["score", "m", "empty.csv", "-o", "empty.csv"], {}, 2, "is the input file"),
        (["jobs", "list"], {"workers": "many"}, 2, "SVMQ_WORKERS is invalid"),
        (["jobs", "list"], {"url": f"http://127.0.0.1:{free_port()}"}, 6, "did not answer"),
    ],
    ids=["no file", "empty", "parameter", "no model", "overwrite", "setting", "unreachable"],
)
def test_a_mistake_gets_one_sentence_and_its_exit_code(site, args, settings, code, message):
    (site.folder / "empty.csv").touch()

    (line,) = site.run(*args, expect=code, **settings).stderr.splitlines()

    assert message in line


def test_help_and_importing_load_nothing_heavy():
    script = (
        "import sys, svmq, svmq.cli.main as cli\n"
        "cli.app(['train', '--help'], standalone_mode=False)\n"
        "print({'numpy', 'fastapi', 'sqlalchemy', 'httpx'} & set(sys.modules))\n"
        "svmq.Client\n"
        "print({'numba', 'celery'} & set(sys.modules))"
    )

    printed = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout

    assert printed.endswith("set()\nset()\n")


@pytest.mark.plain_start
def test_a_label_with_an_accent_is_printed_in_an_ascii_locale(service, client, name, monkeypatch):
    client.train(loans(60).replace("bad", "défaut"), "outcome", name=name, positive="défaut", cv=0).wait()
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")

    assert "d\\xe9faut" in service.run("models", "show", name).stdout
