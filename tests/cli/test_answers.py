"""The records through which the command line reads the API's answers."""

import subprocess
import sys


def modules_after(statement):
    listing = f"import sys; {statement}; print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", listing], text=True).split())


def test_starting_the_command_defines_no_answer():
    assert not [name for name in modules_after("import svmq.cli.main") if name.startswith("svmq.api")]


def test_reading_an_answer_loads_nothing_of_the_service():
    answers = "audit_answers, job_answers, key_answers, schedule_answers"

    loaded = modules_after(f"from svmq.api.views import {answers}")

    assert not {"fastapi", "sqlalchemy", "numpy", "svmq.store"} & loaded
