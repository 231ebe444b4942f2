import os
import subprocess
import sys

import psutil
import pytest

from svmq.host.children import Child
from tests.support.data import blobs, save
from tests.support.site import is_running
from tests.support.waiting import wait_for

CHILD = """
import os, pathlib, subprocess, sys
from svmq.host.children import die_with_parent

folder = pathlib.Path(sys.argv[1])
die_with_parent((folder / "tidied").touch)
grandchild = subprocess.Popen(["sleep", "120"])
(folder / "draft").write_text(f"{os.getpid()} {grandchild.pid}")
(folder / "draft").rename(folder / "pids")
grandchild.wait()
"""
PARENT = """
import os, sys
from svmq.host.children import Child

Child("example_child", sys.argv[1], environment=os.environ, fork=sys.argv[2] == "fork").wait()
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (tmp_path / "example_child.py").write_text(CHILD)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    return tmp_path


def family(folder):
    wait_for((folder / "pids").exists, "the child to start its own")
    return [psutil.Process(int(pid)) for pid in (folder / "pids").read_text().split()]


@pytest.mark.parametrize("start", ["fork", "new interpreter"])
def test_a_killed_parent_takes_its_child_and_grandchild_along_once_the_child_has_tidied_up(folder, start):
    with subprocess.Popen([sys.executable, "-c", PARENT, folder, start]) as parent:
        try:
            processes = family(folder)
        finally:
            parent.kill()

    wait_for(lambda: not any(map(is_running, processes)), "both to go")
    assert (folder / "tidied").exists()


@pytest.mark.plain_start
def test_killing_a_child_that_has_stopped_ends_what_it_left_behind(folder):
    child = Child("example_child", str(folder), environment=os.environ)
    _, grandchild = family(folder)
    assert not child.has_stopped()
    child.ask_to_stop()
    child.wait()
    assert (child.has_stopped(), is_running(grandchild)) == (True, True)

    child.kill()

    wait_for(lambda: not is_running(grandchild), "the grandchild to go")


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux allows the fork.")
@pytest.mark.parametrize("plain", [True, False], ids=["as a user starts it", "from the preloaded parent"])
def test_a_command_forks_its_own_worker(site, plain):
    save(blobs(), site.folder / "in.csv")
    site.order("hang always")
    options = ["--target", "label", "--name", "m", "--kernel", "unruly", "--scale", "none", "--cv", 0]

    command = psutil.Process(site.start("train", "in.csv", *options, plain=plain).pid)
    worker = psutil.Process(site.wait_for_hang()).parent()

    assert (worker.parent(), worker.cmdline()) == (command, command.cmdline())
