"""The terminal's table of the kinds of job."""

import subprocess
import sys

import pytest

from svmq.cli.kinds import DISPLAYS, show_result
from svmq.cli.terminal import console
from svmq.core.errors import UsageError
from svmq.worker.kinds.table import KINDS
from tests.api.report.jobs import evaluate_job, train_job


def test_every_kind_of_job_is_read_as_the_record_that_it_returns():
    read_as = {name: display.record for name, display in DISPLAYS.items()}

    assert read_as == {name: kind.result for name, kind in KINDS.items()}


def test_an_unknown_kind_is_refused_and_not_shown_as_training():
    with pytest.raises(UsageError, match='of the kind "forecast": upgrade it'):
        show_result(train_job() | {"kind": "forecast"})


def test_a_result_is_shown_without_its_private_fields_and_despite_a_newer_services(capsys):
    job = evaluate_job()
    del job["result"]["changes"]
    job["result"]["newer"] = job["result"]["against"]["newer"] = 1
    console.cache_clear()

    show_result(job)

    assert "30; repaid to default: 30" in capsys.readouterr().out


def test_starting_the_command_loads_no_results_and_no_heavy_library():
    listing = "import sys, svmq.cli.main; print(*sys.modules)"

    loaded = subprocess.check_output([sys.executable, "-c", listing], text=True).split()

    assert not {"svmq.core.specs.results", "svmq.core.specs.evidence", "numpy", "sqlalchemy"} & set(loaded)
