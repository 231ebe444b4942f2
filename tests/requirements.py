"""Things that some tests need: absent on a laptop they skip, and in CI they fail.

A test that needs one must be marked, so that `make quick` leaves it out. conftest.py marks most of them.
"""

import os
from pathlib import Path

import pytest

# The running test's marks. Benchmarks borrow the tests' servers, and have none.
_marks = None


def note_marks(test):
    global _marks
    _marks = {mark.name for mark in test.iter_markers()}


def under_test():
    return _marks is not None


def has_mark(name):
    return under_test() and name in _marks


def require_mark(name):
    if under_test() and not has_mark(name):
        pytest.fail(f"`make quick` cannot run this test: give it @pytest.mark.{name}.")


def missing(reason):
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason)


def public_data(name):
    """The path of one public data set."""
    require_mark("public_data")
    folder = os.environ.get("SVMQ_TEST_DATA")
    if not folder or not (Path(folder) / name).exists():
        missing(f"SVMQ_TEST_DATA does not name a folder that holds {name}")
    return Path(folder) / name
