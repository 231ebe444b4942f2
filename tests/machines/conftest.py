import pytest

from tests.support import processes


@pytest.fixture
def customise(tmp_path, monkeypatch):
    """Gives the code that every Python runs as it starts. It needs a test marked `plain_start`."""
    folder = tmp_path / "customised"
    folder.mkdir()
    monkeypatch.setenv("PYTHONPATH", processes.import_path())
    monkeypatch.setenv("PYTHONPATH", str(folder), prepend=":")
    return (folder / "sitecustomize.py").write_text
