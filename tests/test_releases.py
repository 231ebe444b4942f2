"""What each release stored must open, whole, in this one.

Each archive in releases/ is a home folder with one model and one scored run, beside that run's input and
output. It was written by that release's own commands, and is never written again.
"""

import shutil
from pathlib import Path

import pandas as pd
import pytest

ARCHIVES = sorted((Path(__file__).parent / "releases").glob("*.tar.gz"))


def test_there_is_a_release_to_open():
    assert ARCHIVES


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: path.name)
def test_a_releases_home_folder_opens_and_scores_the_same(site, archive):
    shutil.unpack_archive(archive, site.folder, filter="data")
    site.run("db", "upgrade")
    client, then = site.client(), site.folder / "scores.csv"
    (scored,), (trained,) = (client.jobs.list(kind=kind) for kind in ("score", "train"))

    client.jobs.get(scored["id"]).download(site.folder / "stored.csv")
    client.score(
        "credit", site.folder / "tonight.csv", site.folder / "now.csv", reasons="all", max_rejects=0.1
    ).wait()
    client.jobs.get(trained["id"]).save_report(site.folder / "report.html")

    assert (site.folder / "stored.csv").read_bytes() == then.read_bytes()
    pd.testing.assert_frame_equal(
        pd.read_csv(site.folder / "now.csv"), pd.read_csv(then), atol=1e-4, rtol=1e-4
    )
    assert [decision["matches"] for decision in client.audit("credit", "L1-000002")] == [True, True]
    assert [change["action"] for change in client.models.history("credit")] == ["promote"]
    assert client.schedules.get("nightly")["spec"]["timezone"] == "Europe/Berlin"
    assert [key["role"] for key in client.keys.list()] == ["read"]
