"""The manual's page on scorecards, on real loans."""

import io
from pathlib import Path

import pandas as pd
import pytest

from tests.requirements import public_data
from tests.test_docs import command_lines, examples, page


@pytest.mark.public_data
def test_the_page_goes_from_a_wide_file_to_a_signed_card(svmq, site, monkeypatch):
    site.start_worker()
    monkeypatch.setenv("SVMQ_HOME", str(site.settings["home"]))
    text, loans = page("scorecard.md"), pd.read_csv(public_data("more/lending_club_2018.csv.gz"))
    month = pd.to_datetime(loans.issue_d).dt.month
    for name, rows in {"loans": month <= 6, "july": month == 7, "three-quarters": month <= 9}.items():
        loans[rows].to_csv(f"{name}.csv", index=False)

    for line in command_lines("".join(examples(text, "sh"))):
        svmq(*line)
        if line[-1] == "card.csv":
            card = pd.read_csv("card.csv", dtype=str)
            edited = pd.read_csv(io.StringIO(examples(text, "csv")[0]), dtype=str)
            pd.concat([card[card.column_1 != "dti"], edited]).to_csv("card.csv", index=False)

    client, scores = site.client(), pd.read_csv("scores.csv")
    draft, signed, retrained = (
        client.jobs.get(job["id"]).result for job in client.jobs.list(kind="train")[::-1]
    )
    dti = {each["bin"]: each["points"] for each in signed["characteristics"] if each["column"] == "dti"}
    assert (len(draft["columns"]), set(draft["columns"]) - set(signed["columns"])) == (15, {"dti_joint"})
    assert list(dti) == ["up to 15", "over 15 to 20", "over 20 to 25", "over 25 to 30", "over 30, (missing)"]
    assert list(dti.values()) == sorted(dti.values(), reverse=True)
    assert signed["benchmark"]["auc_difference"]["low"] > 0
    assert signed["swap_sets"]["swapped_in"]["bad_rate"] < signed["swap_sets"]["swapped_out"]["bad_rate"]
    assert (scores.points.dtype.kind, client.models.get("card")["version"]) == ("i", 2)
    assert (scores.prediction == 0).mean() == pytest.approx(0.8, abs=0.05)
    assert all(None not in (each["was"], each["now"]) for each in retrained["differences"]["points"])
    assert len(retrained["differences"]["points"]) == len(signed["characteristics"])
    assert "Sign-off" in Path("committee.html").read_text()
