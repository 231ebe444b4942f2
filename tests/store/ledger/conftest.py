import pytest

from tests.support.ledger import Ledger


@pytest.fixture
def ledger(store):
    ledger = Ledger(store)
    ledger.add_worker()
    return ledger
