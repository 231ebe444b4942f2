"""A worker keeps the solver's memory between tasks, and only then."""

import threading
import weakref

import pytest

from svmq.core.compute.keeper import WorkspaceKeeper


def test_the_next_task_gets_the_same_workspace_even_after_a_failure():
    keeper = WorkspaceKeeper(idle_seconds=60)
    with pytest.raises(ValueError, match="failed"), keeper.lend() as first:
        raise ValueError("failed")

    with keeper.lend() as second, keeper.lend() as meanwhile:
        assert second is first
        assert meanwhile is not first


def test_an_idle_worker_lets_it_go():
    keeper, freed = WorkspaceKeeper(idle_seconds=0.01), threading.Event()
    with keeper.lend() as workspace:
        weakref.finalize(workspace, freed.set)
    del workspace

    assert freed.wait(30)
