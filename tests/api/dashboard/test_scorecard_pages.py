"""A real scorecard, in the dashboard, the report and the terminal."""

import re

import numpy as np

from tests.support.data import loans, save

MARKUP = "<b>[red]region</b>"
CARD = {"id": "id", "cv": 2, "scorecard": True, "max_columns": 3, "benchmark": "bureau", "fresh": True}


def book(seed=0):
    frame, random = loans(1500, seed), np.random.default_rng(seed + 100)
    noise = {f"noise_{at}": random.normal(size=len(frame)) for at in range(3)}
    bureau = 700 - 100 * frame["debt"] + random.normal(0, 40, len(frame))
    return frame.rename(columns={"region": MARKUP}).assign(bureau=bureau, **noise)


def test_every_page_of_a_scorecard_has_its_card_and_its_evidence(admin, client, name):
    client.train(book(), "outcome", name=name, **CARD).wait()
    job = client.train(book(seed=1), "outcome", name=name, **CARD).wait()
    card = sorted(each["points"] for each in job.result["characteristics"])

    for path in (f"/models/{name}?version=2", f"/jobs/{job.id}", f"/v1/jobs/{job.id}/report"):
        admin.open(path)
        shown = admin.page.locator("#scorecard td").all_inner_texts()
        base, *points = (int(text.replace("\N{MINUS SIGN}", "-")) for text in shown)

        assert (base, sorted(points)) == (job.result["base_points"], card)
        assert MARKUP in admin.text("#scorecard")
        assert "It kept 3 of 6 candidate columns. It dropped 3 as weaker" in admin.text("#chosen")
        assert admin.page.get_by_role("img", name="AUC against the number of columns").is_visible()
        assert "Swap sets against bureau" in admin.text()
        assert "an unconstrained model of all 6 columns" in admin.text()
        assert ("The base points" in admin.text()) == ("/jobs/" in path)
        assert admin.fits_a_phone()


def test_the_terminal_prints_the_card_and_the_same_evidence(svmq, client, name):
    save(book(), "old.csv")
    save(book(seed=1), "new.csv")
    options = ["--target", "outcome", "--name", name, "--id", "id", "--cv", 2, "--benchmark", "bureau"]
    options += ["--scorecard", "--max-columns", 3, "--fresh"]

    svmq("train", "old.csv", *options)
    trained = svmq("train", "new.csv", *options)
    evaluated = svmq("evaluate", f"{name}:2", "old.csv", "--against", name, "--benchmark", "bureau")
    shown, model = svmq("models", "show", name), client.models.get(name)

    for printed in (trained, evaluated, shown):
        assert "It kept 3 of 6 candidate columns." in printed
        assert "an unconstrained model of all 6 columns" in printed
        assert 'The scorecard ranks better than the benchmark "bureau".' in printed
        assert re.search(r'Swap sets against bureau +If both approve .* with "bureau"', printed)
    assert f"Swap sets against {name}:1" in evaluated
    assert "in both cards changed points" in trained
    assert f"Start from {model['base_points']} base points" in shown
    assert f"\n{MARKUP} " in shown
    for each in model["characteristics"]:
        assert re.search(rf" {re.escape(each['bin'])} +{each['points']} +{each['rows']:,}\b", shown)
