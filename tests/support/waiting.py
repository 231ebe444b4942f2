import time

import pytest

PATIENCE_SECONDS = 90


def wait_for(condition, what, seconds=PATIENCE_SECONDS, pause_seconds=0.03):
    """The first truthy value of `condition`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            pytest.fail(f"Gave up waiting for {what}.")
        time.sleep(pause_seconds)
    return value
