"""The filter by which an audit skips shards."""

import uuid

import pytest

from svmq.host.settings import Settings
from svmq.store.formats.buffers import strings
from svmq.store.rows.id_filter import may_hold, save_id_filter
from svmq.store.rows.ids import hash_ids
from svmq.store.storage.files import Files

UUID = "0F8FAD5B-D9CB-469F-A165-70867728950E"
AWKWARD = ["7.0", "-3.00", "007", "1.50", "a1", "A1", "Zoë", "", UUID, f"{{{UUID}}}", UUID.replace("-", "")]


@pytest.fixture
def files(tmp_path):
    return Files(Settings.load(home=tmp_path))


def admitted(files, stored, ids):
    return [each for each in ids if may_hold(files, stored, hash_ids(strings([each])))]


@pytest.mark.parametrize("spell", [str, "L{:09}".format, lambda number: str(uuid.UUID(int=number << 70))])
def test_every_id_of_a_shard_is_admitted_and_few_others(files, spell):
    own, others = [spell(number) for number in range(500)], [spell(number) for number in range(500, 1500)]

    stored = save_id_filter(files, "jobs/a", strings(own))

    assert admitted(files, stored, own) == own
    assert len(admitted(files, stored, others)) < 20


def test_every_spelling_of_an_id_is_admitted(files):
    stored = save_id_filter(files, "jobs/a", strings([*AWKWARD, *map(str, range(1000, 1100))]))

    spellings = [*AWKWARD, "7", "-3", "1000.0", UUID.lower()]
    assert admitted(files, stored, spellings) == spellings


def test_a_filter_that_cannot_be_trusted_admits_any_id(files):
    stored = save_id_filter(files, "jobs/a", strings(list(map(str, range(100)))))
    path = files.folder / stored.key
    assert not admitted(files, stored, ["x"])

    of_a_later_release = files.put("jobs/a", path.read_bytes().replace(b"id1", b"id2"))
    path.write_bytes(bytes(path.stat().st_size))
    assert all(admitted(files, each, ["x"]) for each in (None, of_a_later_release, stored))
    path.unlink()
    assert admitted(files, stored, ["x"])


def test_the_same_ids_give_the_filter_that_is_already_stored(files):
    """If this fails, audits would miss stored decisions: give the filter a new `_FORMAT` first."""
    stored = save_id_filter(files, "jobs/a", strings([*AWKWARD, *map(str, range(100))]))

    assert stored.sha256[:16] == "fab2a1613f3b13ca"
