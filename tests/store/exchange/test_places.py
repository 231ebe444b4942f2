"""A new kind of place is one class."""

import pyarrow as pa
import pytest

from svmq.core.errors import ForbiddenError, UsageError
from svmq.host.settings import Settings
from svmq.store.access.allowed import require_allowed_place
from svmq.store.exchange import places
from svmq.store.exchange.place import Destination
from tests.support.data import loans


@pytest.fixture
def shelves(monkeypatch):
    """Arrow tables by address, in a kind of place that is no file."""
    held = {}

    class Shelf(Destination):
        prefix, needs_keys = "shelf://", False

        def _is_under(self, root):
            return self.address.startswith(f"{root}/")

        def check_takes_scores(self):
            pass

        def holds_something_else(self, kind):
            return isinstance(held.get(self.address), str)

        def manifest(self):
            return None

        def deliver(self, scores, manifest):
            held[self.address] = pa.concat_tables(scores.tables())

    monkeypatch.setattr(places, "KINDS_OF_PLACE", (*places.KINDS_OF_PLACE, Shelf))
    return held


def test_a_client_delivers_arrow_tables_to_it_and_spares_what_else_it_holds(shelves, client, credit):
    shelves["shelf://risk/notes"] = "Somebody's notes"

    client.score("credit", loans(7, seed=3), "shelf://risk/scores").wait()

    assert shelves["shelf://risk/scores"]["id"].to_pylist() == loans(7, seed=3)["id"].tolist()
    with pytest.raises(UsageError, match="--overwrite"):
        client.score("credit", loans(7), "shelf://risk/notes")
    with pytest.raises(UsageError, match="cannot be read from"):
        client.score("credit", "shelf://risk/scores")


def test_it_is_confined_to_roots_of_its_own_kind(shelves, tmp_path):
    settings = Settings.load(home=tmp_path, allowed_roots="/, shelf://risk")

    require_allowed_place(settings, "shelf://risk/scores")
    with pytest.raises(ForbiddenError):
        require_allowed_place(settings, "shelf://payroll/scores")
