"""A folder's name is never read as a URL or a pattern."""

import shutil
from pathlib import Path

import pytest

from tests.support.data import loans

RELEASE = Path(__file__).parents[2] / "releases" / "0.1.0.tar.gz"
ODD = "risk%20team #1 [a*] prêt::x?y=z"


@pytest.mark.parametrize("storage", [None, "{}", "file://{}"])
def test_everything_stays_inside_folders_with_odd_names(site, storage):
    home, share = site.folder / "in" / ODD, site.folder / "in" / f"share {ODD}"
    site.settings |= {"home": home, "workers": 1} | (
        {"storage_url": storage.format(share)} if storage else {}
    )
    client = site.client()

    client.train(loans(200), "outcome", name="m", id="id", cv=0).wait()
    assert len(client.score("m", loans(20, seed=1)).wait().to_frame()) == 20

    assert client.prune(keep_days=0)["files"] > 0
    assert client.audit("m", "L1-000003")[0]["matches"]
    assert set(home.parent.iterdir()) == ({home, share} if storage else {home})
    assert ((home / "svmq.db").is_file(), (home / "files").exists()) == (True, not storage)


@pytest.mark.parametrize(
    ("name", "moved", "stray"),
    [
        ("risk?team", "svmq.db", "risk"),
        ("risk%20team", "svmq.db", "risk team/svmq.db"),
        ("a::b", "files", "a"),
    ],
)
def test_what_the_first_release_misplaced_is_fetched(site, name, moved, stray):
    shutil.unpack_archive(RELEASE, site.folder, filter="data")
    home, stray = (site.folder / "home").rename(site.folder / name), site.folder / stray
    stray.parent.mkdir(exist_ok=True)
    (home / moved).rename(stray)
    site.settings["home"] = home

    said = site.run("db", "upgrade").stderr + site.run("jobs", "list").stderr

    assert f"{stray} w" in said
    shutil.rmtree(stray) if stray.is_dir() else stray.unlink()
    assert [decision["matches"] for decision in site.client().audit("credit", "L1-000002")] == [True]


def test_a_misplaced_database_is_fetched_even_if_the_first_command_is_not_the_upgrade(site):
    shutil.unpack_archive(RELEASE, site.folder, filter="data")
    site.settings["home"] = home = (site.folder / "home").rename(site.folder / "risk?team")
    (home / "svmq.db").rename(site.folder / "risk")

    assert "credit" in [model["name"] for model in site.client().models.list()]


def test_a_new_home_folder_does_not_take_a_neighbours_database(site, caplog):
    shutil.unpack_archive(RELEASE, site.folder, filter="data")
    site.settings["home"] = site.folder / "h%6Fme"

    assert site.client().jobs.list() == []
    assert "gets a new database" in caplog.text
