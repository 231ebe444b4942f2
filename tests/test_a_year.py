"""The manual's page on a model's life, on real loans."""

from pathlib import Path

import pandas as pd
import pytest

from tests.requirements import public_data
from tests.test_docs import command_lines, examples, page

MONTHS = {"july": 7, "august": 8, "september": 9, "october": 10}


@pytest.mark.public_data
def test_the_page_can_be_followed_from_first_to_last(svmq, site, monkeypatch):
    site.start_worker()
    monkeypatch.setenv("SVMQ_HOME", str(site.settings["home"]))
    text = page("a-year.md")
    for name, content in zip(("grades.csv", "codes.csv"), examples(text, "csv"), strict=True):
        Path(name).write_text(content)
    used = ["id", "issue_d", "addr_state", "loan_status", *pd.read_csv("codes.csv")["column"]]
    loans = pd.read_csv(public_data("more/lending_club_2018.csv.gz"), usecols=used)
    month = pd.to_datetime(loans.issue_d).dt.month
    files = {"loans": month <= 6, "recent": month.between(8, 10), "november": month == 11}
    for name, rows in files.items():
        loans[rows].to_csv(f"{name}.csv", index=False)
    for name, number in MONTHS.items():
        loans[month == number].drop(columns="loan_status").to_csv(f"{name}.csv", index=False)
    loans[month > 6][["id", "loan_status", "purpose"]].to_csv("outcomes.csv", index=False)

    printed = {" ".join(line[:2]): svmq(*line) for line in command_lines("".join(examples(text, "sh")))}

    july, client = pd.read_csv("scores-july.csv"), site.client()
    backtest = client.jobs.get(client.jobs.list(kind="backtest")[0]["id"]).result
    never_late = july.id.isin(loans.id[loans.num_tl_90g_dpd_24m == 0])
    assert "Out-of-time test" in printed["train loans.csv"]
    assert (july.prediction == 0).mean() == pytest.approx(0.8, abs=0.05)
    assert july.reason_text_1[july.prediction == 1].notna().all()
    assert not (july[never_late].filter(like="reason_code") == "R5").any(axis=None)
    no_dti = july[july.id.isin(loans.id[loans.dti.isna()])].filter(like="reason_code")
    assert (len(no_dti) > 0, (no_dti == "R2").any(axis=None)) == (True, False)
    assert [each["period"] for each in backtest["periods"]] == [
        f"2018-{number:02}" for number in MONTHS.values()
    ]
    assert "overstates risk" in backtest["verdict"]
    assert client.models.get("lending")["version"] == 3
    assert "adjusted from version 2" in " ".join(printed["models show"].split())
    assert all(
        Path(name).stat().st_size for name in ("lending.sql", "lending.onnx", "scorecard.csv", "policy.html")
    )
