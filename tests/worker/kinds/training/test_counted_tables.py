"""A table of counts is trained, judged and recalibrated as one row for each loan."""

import json

import numpy as np
import pandas as pd
import pytest


def counted_book(loans_in_a_cell, seed=0, scale=1):
    rng = np.random.default_rng(seed)
    cells = pd.DataFrame([(late, home) for late in range(8) for home in "abc"], columns=["late", "home"])
    risk = scale / (1 + np.exp(3.5 - 0.35 * cells.late - 0.6 * (cells.home == "b") - 0.7 * (cells.late == 5)))
    loans = rng.poisson(loans_in_a_cell, len(cells))
    bad = rng.binomial(loans, risk)
    table = pd.concat([cells.assign(bad=1, n=bad), cells.assign(bad=0, n=loans - bad)], ignore_index=True)
    return table.assign(row=[f"R{row}" for row in table.index]), cells, bad / loans


def probabilities(client, model, cells):
    return np.array([each["probabilities"]["1"] for each in client.predict(model, cells)["predictions"]])


def test_a_counted_table_trains_as_its_loans_would(client, name):
    table, cells, _ = counted_book(150)
    loans = table.loc[table.index.repeat(table.n)].drop(columns=["n", "row"])
    options = {"cv": 3, "kernel": "additive"}

    counted = client.train(table, "bad", name=name, weight="n", id="row", **options).wait().result
    single = client.train(loans, "bad", name=f"{name}-loans", **options).wait().result

    assert counted["metrics"] == pytest.approx(single["metrics"])
    assert probabilities(client, name, cells) == pytest.approx(probabilities(client, f"{name}-loans", cells))
    assert counted["rows"] == np.count_nonzero(table.n)
    assert not any("--group" in note for note in counted["notes"])
    on_counts, on_loans = (client.evaluate(name, each).wait().result for each in (table, loans))
    assert on_counts["metrics"] == pytest.approx(on_loans["metrics"])

    worse, _, rates = counted_book(2000, seed=1, scale=2)
    adjusted = client.models.adjust(name, calibrate_on=worse).wait().result
    assert probabilities(client, f"{name}:{adjusted['version']}", cells) == pytest.approx(rates, abs=0.15)
    assert adjusted["adjusted"]["after"]["stated"] == pytest.approx(rates.mean(), abs=0.002)


def test_a_word_in_only_two_counted_rows_has_its_own_probability(client, name):
    rates = {"0": 0.05, "1": 0.1, "2": 0.15, "3": 0.2, "4": 0.25, "never": 0.02}
    rows = [
        (late, bad, round(2000 * (rate if bad else 1 - rate)))
        for late, rate in rates.items()
        for bad in (0, 1)
    ]

    client.train(
        pd.DataFrame(rows, columns=["late", "bad", "n"]), "bad", name=name, weight="n", cv=2, interactions=0
    ).wait()

    cells = pd.DataFrame({"late": list(rates)})
    assert probabilities(client, name, cells) == pytest.approx(list(rates.values()), abs=0.01)


def test_a_named_kernel_keeps_one_support_vector_for_each_cell(client, name, tmp_path):
    table, cells, rates = counted_book(1000)

    client.train(table, "bad", name=name, weight="n", ignore="row", cv=2, kernel="laplacian").wait()
    client.models.export(name, tmp_path / "model.json")

    assert json.loads((tmp_path / "model.json").read_text())["arrays"]["coefs"]["shape"] == [len(cells), 1]
    assert probabilities(client, name, cells) == pytest.approx(rates, abs=0.03)
