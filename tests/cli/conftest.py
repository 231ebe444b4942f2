import sys

import pytest

from svmq.cli.main import main
from svmq.cli.terminal import console


@pytest.fixture
def svmq(service, monkeypatch, capsys, tmp_path):
    """Runs the command in this process against the shared worker, and returns all that it printed."""
    monkeypatch.setenv("SVMQ_HOME", str(service.settings["home"]))
    monkeypatch.chdir(tmp_path)

    def run(*args, expect=0):
        console.cache_clear()
        monkeypatch.setattr(sys, "argv", ["svmq", *map(str, args)])
        with pytest.raises(SystemExit) as stopped:
            main()
        printed = capsys.readouterr()
        assert stopped.value.code == expect, printed
        return printed.out if "--json" in args else printed.out + printed.err

    return run
