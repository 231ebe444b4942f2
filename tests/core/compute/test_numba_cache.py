"""Processes that compile into one cache at the same time."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.server

LOOP = """
from svmq.core.compute.compiler import compiled

@compiled
def scale(value):
    return value * {factor}
"""
CALL = """
import sys
from numba.core.caching import IndexDataCacheFile as File
from loop import scale

def when_told(save):
    def saving(*args):
        print("saving", flush=True)
        sys.stdin.readline()
        save(*args)
    return saving

for method in sys.argv[2:]:
    setattr(File, method, when_told(getattr(File, method)))
print(*map(scale, eval(sys.argv[1])), len(scale.stats.cache_hits))
"""


def start(folder, values, *pause_before):
    return subprocess.Popen(
        [sys.executable, "-B", "-c", CALL, repr(values), *pause_before],
        cwd=folder,
        env=os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def answers(process):
    """The results, and then how many came from the cache."""
    return process.communicate(timeout=90)[0].splitlines()[-1]


def test_two_first_compiles_each_keep_their_own_code(tmp_path):
    (tmp_path / "loop.py").write_text(LOOP.format(factor=2))
    both = [start(tmp_path, [value], "_save_index") for value in (3, 0.25)]
    assert [process.stdout.readline() for process in both] == ["saving\n"] * 2

    assert [answers(process) for process in both] == ["6 0", "0.5 0"]
    assert answers(start(tmp_path, [3, 0.25])) == "6 0.5 2"


def test_a_save_that_is_half_done_never_brings_back_an_older_releases_code(tmp_path):
    (tmp_path / "loop.py").write_text(LOOP.format(factor=2))
    assert answers(start(tmp_path, [3])) == "6 0"
    (tmp_path / "loop.py").write_text(LOOP.format(factor=10))

    with start(tmp_path, [3], "_save_data") as halfway:
        assert halfway.stdout.readline() == "saving\n"
        assert answers(start(tmp_path, [3])) == "30 0"
        assert answers(halfway) == "30 0"
