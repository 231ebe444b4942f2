import errno
import hashlib
import json

import pytest

from svmq.core.errors import ConflictError, SvmqError, UsageError
from svmq.host.settings import Settings
from svmq.store.exchange.overwriting import SCORES, check_destination
from svmq.store.exchange.place import BrokenOffError
from svmq.store.storage.drafts import Draft
from tests.support.scores import deliver_scores


def manifest(day=1, content=b"input"):
    source = {"size": len(content), "sha256": hashlib.sha256(content).hexdigest()}
    when = f"2026-03-0{day}T02:00:00+00:00"
    return {"job": f"day-{day}", "as_of": when, "submitted_at": when, "input": source}


def test_the_manifest_holds_the_hash_of_the_scores_beside_it(tmp_path):
    deliver_scores(tmp_path / "s.csv", [b"a", b"b"], manifest())

    written = json.loads((tmp_path / "s.csv.manifest.json").read_text())
    assert written["output"] == {"name": "s.csv", "size": 2, "sha256": hashlib.sha256(b"ab").hexdigest()}


def test_a_broken_download_leaves_the_folder_as_it_was(tmp_path):
    (tmp_path / "s.csv").write_text("yesterday")

    def broken():
        yield b"half"
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        deliver_scores(tmp_path / "s.csv", broken(), manifest())

    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"s.csv": "yesterday"}


def test_mondays_job_never_replaces_tuesdays_scores(tmp_path):
    deliver_scores(tmp_path / "s.csv", [b"tuesday"], manifest(day=3))

    with pytest.raises(ConflictError, match="newer job, day-3"):
        deliver_scores(tmp_path / "s.csv", [b"monday"], manifest(day=2))

    assert (tmp_path / "s.csv").read_text() == "tuesday"


def test_the_input_is_never_replaced_under_any_name(tmp_path):
    (tmp_path / "in.csv").write_text("input")
    (tmp_path / "link.csv").symlink_to("in.csv")

    with pytest.raises(UsageError, match="is the input"):
        check_destination(tmp_path / "link.csv", SCORES, Settings.load(), True, tmp_path / "in.csv")
    with pytest.raises(ConflictError, match="input file"):
        deliver_scores(tmp_path / "link.csv", [b"scores"], manifest())


def test_replacing_a_private_file_keeps_it_private(tmp_path):
    (tmp_path / "s.csv").touch(mode=0o600)

    deliver_scores(tmp_path / "s.csv", [b"scores"], manifest())

    assert (tmp_path / "s.csv").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(("failing", "arrived"), [("s.csv", False), ("s.csv.manifest.json", True)])
def test_a_failure_tells_whether_the_scores_may_have_arrived(tmp_path, monkeypatch, failing, arrived):
    put_in_place = Draft.put_in_place

    def fail_once_there(draft, name):
        if name == failing:
            raise OSError(errno.EIO, "Input/output error")
        put_in_place(draft, name)

    monkeypatch.setattr(Draft, "put_in_place", fail_once_there)
    with pytest.raises(SvmqError, match="Input/output error") as failure:
        deliver_scores(tmp_path / "s.csv", [b"scores"], manifest())

    assert isinstance(failure.value, BrokenOffError) == (tmp_path / "s.csv").exists() == arrived
