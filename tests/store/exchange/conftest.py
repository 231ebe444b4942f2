import pytest

from tests.support.warehouse import Warehouse


def _named_dw(url, monkeypatch):
    monkeypatch.setenv("SVMQ_CONNECTION_DW", url)
    return Warehouse(url)


@pytest.fixture
def pg(postgres, monkeypatch):
    """An empty PostgreSQL database, as the connection `dw`."""
    return _named_dw(postgres.new_database(), monkeypatch)


@pytest.fixture
def lite(tmp_path, monkeypatch):
    """An SQLite database, as the connection `dw`."""
    return _named_dw(f"sqlite:///{tmp_path}/dw.db", monkeypatch)


@pytest.fixture(params=["sqlite", "postgresql"])
def dw(request):
    return request.getfixturevalue("pg" if request.param == "postgresql" else "lite")
