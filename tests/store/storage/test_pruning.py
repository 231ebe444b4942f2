"""Pruning when databases are copied, moved and restored."""

import os
import shutil
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

import psycopg
import pytest

from svmq.core.errors import ConflictError
from svmq.core.specs.reading import ReadOptions
from svmq.core.specs.states import JobState
from svmq.store.db.tables import Delivery, Job
from svmq.store.storage.datasets import add_dataset, copying
from svmq.store.storage.pruning import prune
from tests.support.site import Site

RELEASE = Path(__file__).parents[2] / "releases" / "0.1.0.tar.gz"


def contents(folder):
    """Marks aside."""
    files = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {str(path) for path in files if path.parts[0] != "databases"}


def age(folder):
    for path in folder.rglob("*"):
        os.utime(path, (0, time.time() - 2 * 86_400))


def decide(store, text=b"x,y\n1,2\n"):
    """A published scoring job from long ago, with its input and its scores. Gives its folder."""
    with copying(store, "book.csv") as copy:
        copy.write(text)
        dataset = add_dataset(store, copy.whole(), ReadOptions(), "me")
    ended = {"state": JobState.SUCCEEDED, "finished_at": 0, "submitted_by": "me"}
    job = Job(
        kind="score", lane="scoring", priority=10, model="m", dataset_id=dataset.id, spec={}, plan={}, **ended
    )
    with store.database.write() as session:
        session.add(job)
    store.files.put(f"jobs/{job.id}", b"scores")
    age(store.files.folder)
    return store.files.folder / "jobs" / job.id


def prune_all(store, dry_run=False, take_over=False):
    return prune(store, 0, 0, dry_run, take_over)


def refusal(store):
    before = contents(store.files.folder)
    with pytest.raises(ConflictError, match="svmq prune --take-over") as refused:
        prune_all(store)
    assert contents(store.files.folder) == before
    return str(refused.value)


def open_home(site, home, **settings):
    site.settings |= {"home": site.folder / home, **settings}
    return site.store()


def copy_home(site, **options):
    shutil.copytree(site.folder / "home", site.folder / "copy", symlinks=True, **options)


@pytest.mark.parametrize("sharing", ["a share", "the original's own folder", "a link"])
def test_neither_a_copy_nor_its_original_prunes_what_they_share(site, sharing):
    home, share, settings = site.folder / "home", site.folder / "share", {}
    if sharing == "a share":
        site.settings["storage_url"] = str(share)
    elif sharing == "a link":
        for folder in (home, share):
            folder.mkdir()
        (home / "files").symlink_to(share)
    else:
        settings["storage_url"] = str(home / "files")
    original = site.store()
    decide(original)
    original.close()
    copy_home(site)

    copy = open_home(site, "copy", **settings)

    assert str(site.folder / "copy" / "svmq.db") in refusal(original)
    assert str(site.folder / "copy") not in refusal(copy)


def test_files_that_are_mounted_into_two_home_folders_are_shared(site):
    """As containers have them: at the same place in each, and from the same disk."""
    share, mounts = site.folder / "share", [site.folder / home / "files" for home in ("home", "copy")]
    share.mkdir()
    with ExitStack() as stack:
        for mount in mounts:
            mount.mkdir(parents=True)
            if subprocess.run(["mount", "--bind", share, mount], capture_output=True).returncode:
                pytest.skip("Mounting is not allowed here.")
            stack.callback(subprocess.run, ["umount", "--lazy", mount], check=True)
        decide(original := site.store())
        original.close()
        shutil.copy(site.folder / "home" / "svmq.db", site.folder / "copy")

        refusal(open_home(site, "copy"))
        refusal(original)


def test_a_restored_dump_prunes_once_it_has_taken_over_and_needs_no_superuser(tmp_path, postgres):
    url = postgres.new_database()
    name = url.rpartition("/")[2]
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE ROLE {name} LOGIN; GRANT ALL ON SCHEMA public TO {name}")
    with Site(tmp_path, database_url=url.replace("svmq@", f"{name}@")) as site:
        original = site.store()
        earlier = decide(original)
        original.close()
        dump = postgres.new_database(copy_of=name).replace("svmq@", f"{name}@")
        later = decide(original, b"x,y\n3,4\n")
        original.files.put("models", b"a newer model")
        age(original.files.folder)
        restored = open_home(site, "home", database_url=dump)

        assert f"PostgreSQL database {name}" in refusal(restored)
        refusal(original)
        assert prune_all(restored, dry_run=True, take_over=True).files == 2
        refusal(restored)
        assert prune_all(restored, take_over=True).files == 2

        assert (earlier.exists(), later.exists(), len(contents(restored.files.folder))) == (False, True, 3)
        assert prune_all(restored).files == 0
        refusal(original)  # It was alive after all, and says so.
        refusal(restored)


@pytest.mark.parametrize("carry", [shutil.copytree, shutil.move])
@pytest.mark.parametrize("written_by", ["this release", "0.1.0"])
def test_a_home_folder_that_took_its_files_along_prunes_as_before(site, carry, written_by):
    if written_by == "0.1.0":
        shutil.unpack_archive(RELEASE, site.folder, filter="data")
    else:
        decide(store := site.store())
        store.close()
    carry(site.folder / "home", site.folder / "copy")
    age(site.folder / "copy")
    site.run("db", "upgrade", home=site.folder / "copy")

    assert prune_all(open_home(site, "copy")).unauditable_runs == 1

    assert all(key.startswith("models/") for key in contents(site.folder / "copy" / "files"))


def test_a_copy_spares_an_original_that_is_still_on_the_first_release(site):
    shutil.unpack_archive(RELEASE, site.folder, filter="data")
    files = site.folder / "home" / "files"
    copy_home(site, ignore=shutil.ignore_patterns("files"))
    age(files)
    (anchor,), before = (files / "databases").iterdir(), contents(files)
    site.settings |= {"home": site.folder / "copy", "storage_url": str(files)}
    site.run("db", "upgrade")
    everything = ("prune", "--keep-days", 0, "--keep-decisions", 0)

    assert "svmq 0.1.0" in site.run(*everything, expect=2).stderr
    assert "svmq 0.1.0" in refusal(site.store())
    assert contents(files) == before
    # That release refuses to prune beside any mark but its own.
    assert any(not mark.name.startswith(anchor.name) for mark in anchor.parent.iterdir())

    assert site.json(*everything, "--take-over")["files"] == len(before) - 1
    assert site.client().prune()["files"] == 0


def test_taking_over_from_another_installation_leaves_its_files_and_does_not_stop_it(site):
    share = str(site.folder / "share")
    ours, theirs = (open_home(site, home, storage_url=share) for home in ("ours", "theirs"))
    kept, gone = decide(theirs, b"x,y\n3,4\n"), decide(ours)
    refusal(ours)

    assert prune_all(ours, take_over=True).files == 2

    assert (kept.exists(), gone.exists(), prune_all(ours).files) == (True, False, 0)
    decide(theirs)
    refusal(ours)


def test_a_look_with_the_wrong_database_does_not_stop_the_right_one(site):
    decide(right := site.store())

    refusal(open_home(site, "wrong", storage_url=str(right.files.folder)))

    assert prune_all(right).files == 2


def test_what_crashes_left_goes_with_its_job_and_files_that_no_row_names_stay(store):
    job, files = decide(store), store.files.folder
    (chunk,) = (files / "datasets").iterdir()
    store.files.put(f"jobs/{job.name}/checkpoints/1-1", b"of a killed attempt")
    for draft in (job / "abc.0123abcd", chunk.with_suffix(".0123abcd")):
        draft.touch()
    unnamed = {store.files.put(folder, b"whose?").key for folder in ("models", "datasets", "jobs/unknown")}
    age(files)

    assert prune_all(store).files == 5

    assert (contents(files), job.exists()) == (unnamed, False)


def test_a_chunk_that_was_just_sent_again_waits_for_a_later_prune(store):
    decide(store)
    (chunk,) = (store.files.folder / "datasets").iterdir()
    chunk.touch()

    assert (prune_all(store).files, chunk.exists()) == (1, True)
    age(store.files.folder)
    assert (prune_all(store).files, chunk.exists()) == (1, False)


@pytest.mark.parametrize(("decision_days", "published"), [(None, []), (0, ["delivered", "unknown"])])
def test_what_may_have_been_published_or_can_still_be_delivered_stays(store, decision_days, published):
    states = ("pending", "writing", "delivered", "unknown", "superseded", "abandoned")
    endings = {state: (state, None) for state in states} | {"just abandoned": ("abandoned", time.time())}
    folders = {fate: decide(store) for fate in endings}
    with store.database.write() as session:
        where = {"schedule": "n", "slot": 0, "output": "/s.csv", "confined": False, "overwrite": False}
        for fate, (state, ended_at) in endings.items():
            session.add(Delivery(job_id=folders[fate].name, state=state, ended_at=ended_at, **where))

    pruned = prune(store, 30, decision_days, dry_run=False)

    gone = [fate for fate, folder in folders.items() if not folder.exists()]
    assert (gone, pruned.unauditable_runs) == ([*published, "superseded", "abandoned"], len(published))
