"""Things that some tests need: absent on a laptop they skip, and in CI they fail."""

import os
from pathlib import Path

import pytest


def missing(reason):
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason)


def public_data(name):
    """The path of one public data set."""
    folder = os.environ.get("SVMQ_TEST_DATA")
    if not folder or not (Path(folder) / name).exists():
        missing(f"SVMQ_TEST_DATA does not name a folder that holds {name}")
    return Path(folder) / name
