"""A training describes its columns, and points out codes that nobody declared."""

import re
import shlex

import numpy as np
import pytest

from tests.support.data import loans

QUICK = {"id": "id", "kernel": "additive", "interactions": 0, "cv": 2}


def coded():
    rng = np.random.default_rng(0)
    days = np.where(np.arange(1000) < 180, 365243, rng.integers(0, 15_000, 1000))
    return loans(1000).assign(
        days=days, bureau=np.where(np.arange(1000) % 20, rng.integers(300, 850, 1000), 9999)
    )


def advice(result):
    return [
        shlex.split(found[1])
        for note in result["notes"]
        if (found := re.search(r"If so, give (.*)\.$", note))
    ]


def test_following_the_notes_turns_undeclared_codes_into_special_values(client, name):
    first = client.train(coded(), "outcome", name=name, benchmark="bureau", **QUICK).wait().result
    second = (
        client.train(coded(), "outcome", name=name, special=[each[1] for each in advice(first)], **QUICK)
        .wait()
        .result
    )

    before, after = ({each["column"]: each for each in its["data_quality"]} for its in (first, second))
    assert list(before) == ["income", "debt", "region", "days"]
    assert advice(first) == [["--special", "days=365243"], ["--special", "bureau=9999"]]
    assert (before["days"]["flags"], before["days"]["suspected_codes"]) == (["undeclared code"], [365243])
    assert (after["days"]["flags"], after["days"]["special"], advice(second)) == ([], 0.18, [])
    assert after["days"]["high"] == pytest.approx(15_000, rel=0.05)
    assert second["benchmark"]["rows_without"] == 50
    assert (
        client.models.adjust(f"{name}:2", cutoff=0.3).wait().result["data_quality"] == second["data_quality"]
    )


def test_a_job_that_takes_no_special_values_is_told_of_missing(client, name):
    trained = (
        client.train(coded(), "outcome", name=name, id="id", ignore="bureau", kernel="linear", cv=0)
        .wait()
        .result
    )
    evaluated = client.evaluate(name, coded(), benchmark="bureau").wait().result

    assert [advice(each)[0][0] for each in (trained, evaluated)] == ["--missing=365243,", "--missing=9999,"]


def test_a_dropped_column_is_described_but_gets_no_note(client, name):
    result = client.train(coded(), "outcome", name=name, max_columns=2, **QUICK).wait().result

    flags = {each["column"]: each["flags"] for each in result["data_quality"]}
    assert set(result["columns"]) == {"income", "debt"}
    assert list(flags) == ["income", "debt", "region", "days", "bureau"]
    assert (flags["days"], advice(result)) == (["undeclared code"], [])
