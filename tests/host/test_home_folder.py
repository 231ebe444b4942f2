"""An old SQLite, and folders on network shares."""

import errno
import fcntl
import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from svmq.host.locks import locked
from svmq.host.mounts import network_file_system
from svmq.store.db import sqlite
from tests.requirements import missing
from tests.support.site import Site

MOUNTS = r"""/dev/sda1 / ext4 rw 0 0
auto.home /home autofs rw 0 0
files:/home /home nfs4 rw 0 0
/dev/sdb1 /home/ann/local xfs rw 0 0
//files/risk /mnt/risk\040team cifs rw 0 0
"""


@pytest.mark.plain_start
def test_an_sqlite_before_3_35_is_refused_in_one_sentence(site, monkeypatch):
    old = Path(os.environ.get("SVMQ_TEST_OLD_SQLITE", "absent"), "libsqlite3.so.0")
    if not old.exists():
        missing("SVMQ_TEST_OLD_SQLITE does not name a folder that holds the library of SQLite 3.34")
    # This Python also needs a function or two that only the newer library has.
    newer = [loaded.path for loaded in psutil.Process().memory_maps() if "libsqlite3" in loaded.path]
    monkeypatch.setenv("LD_PRELOAD", ":".join([str(old), *newer]))
    asking = [sys.executable, "-c", "import sqlite3; print(sqlite3.sqlite_version)"]
    if not subprocess.check_output(asking, text=True).startswith("3.34"):
        missing("this Python has its SQLite built in")

    (said,) = site.run("jobs", "list", expect=2).stderr.splitlines()

    assert all(words in said for words in ("3.35", "3.34", "SVMQ_DATABASE_URL"))


@pytest.mark.parametrize(
    ("path", "kind"),
    [
        ("/home/ann/svmq.db", "nfs4"),
        ("/home/ann/local/svmq.db", None),
        ("/homely/svmq.db", None),
        ("/mnt/risk team/svmq.db", "cifs"),
    ],
)
def test_the_nearest_mount_says_whether_a_file_is_on_a_share(path, kind):
    assert network_file_system(Path(path), MOUNTS) == kind


def test_a_database_on_a_share_opens_with_one_warning_that_names_the_cure(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(sqlite, "read_mounts", lambda: f"files:/home {tmp_path.resolve()} nfs rw 0 0\n")

    with Site(tmp_path) as site:
        site.store()
        site.store()

    (warning,) = [message for message in caplog.messages if "network share" in message]
    assert "SVMQ_HOME" in warning


def test_work_goes_on_in_a_folder_that_has_no_locks(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOLCK, os.strerror(errno.ENOLCK))

    monkeypatch.setattr(fcntl, "flock", refuse)

    with locked(tmp_path):
        (tmp_path / "done").touch()
