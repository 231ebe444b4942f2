import os

import psutil

from svmq.host.tuning import NICENESS
from tests.support.waiting import wait_for


def test_task_processes_give_way_also_when_replaced_and_the_heartbeats_process_does_not(site):
    worker, ours = psutil.Process(site.start_worker(workers=1).pid), os.nice(0)

    def lowered():
        return {child for child in worker.children() if child.nice() == ours + NICENESS}

    (first,) = wait_for(lowered, "the task process to give way")
    first.kill()
    wait_for(lambda: not first.is_running(), "the worker to notice")

    wait_for(lowered, "its replacement to give way")
    assert worker.nice() == ours
