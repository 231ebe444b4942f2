"""A model is a sum of parts: one that only the tests define works everywhere, with no edit to the source."""

import json
import subprocess
import sys

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from svmq import InputError
from svmq.core.data.table import Numbers
from svmq.store.storage.model_files import _checksum, import_model
from tests.support.tides import tides


@pytest.fixture(scope="module")
def three_parts(client):
    return client.train(tides(curl=5), "label", name="tides", cv=3).wait()


@pytest.fixture(scope="module")
def export(client, three_parts, tmp_path_factory):
    client.models.export("tides", path := tmp_path_factory.mktemp("tides") / "tides.json")
    return path


def kinds(result):
    return [part["settings"]["kind"] for part in result["settings"]["parts"]]


def resealed(export, change):
    content = json.loads(export.read_text())
    kind, _ = content.pop("kind"), content.pop("sha256")
    change(content)
    return json.dumps({"kind": kind, "sha256": _checksum(content), **content}).encode()


def test_the_part_joins_a_blend_of_three_and_improves_it(client, name, three_parts):
    result, new = three_parts.result, tides(seed=1, curl=5)
    client.train(tides(curl=5).drop(columns="tide"), "label", name=name, cv=3).wait()

    ours, without = (
        roc_auc_score(new.label == "bad", client.score(ref, new).wait().to_frame().margin)
        for ref in ("tides", name)
    )

    parts = result["settings"]["parts"]
    assert kinds(result) == ["additive", "laplacian", "wave"]
    assert parts[2]["settings"]["frequency"] == 2
    assert sum(part["share"] for part in parts) == pytest.approx(1)
    assert (result["params"]["kernel"], result["params"]["wave_share"]) == (
        "blend",
        round(parts[2]["share"], 3),
    )
    assert 1 - ours < 0.8 * (1 - without)
    assert result["metrics"]["auc"] == pytest.approx(ours, abs=0.015)


def test_the_contributions_of_all_three_parts_sum_to_the_margin(export):
    predictor, new = import_model(export.read_bytes())[0].predictor, tides(200, seed=1, curl=5)
    table = {name: Numbers(new[name].to_numpy()) for name in predictor.reason_names}

    contributions = predictor.contributions(table, np.zeros(len(new), int))

    # What is left is the margin of the average row, which is the same for all.
    # Each part sums exactly in float64, so only the last bits of a few numbers of about 10 may differ.
    assert np.ptp(predictor.margins(table)[:, 0] - contributions.sum(axis=1)) < 1e-12
    of_the_tide = contributions[:, predictor.reason_names.index("tide")]
    assert np.corrcoef(of_the_tide, np.sin(2 * new.tide))[0, 1] > 0.9


def test_an_imported_copy_gives_the_same_scores_and_reasons(client, name, export):
    client.models.import_file(export, name)

    ours, copy = (
        client.score(ref, tides(2000, seed=1), reasons="all").wait().to_frame()
        for ref in ("tides:1", f"{name}:1")
    )

    assert "tide" in set(ours.reason_1)
    assert ours.drop(columns="model", errors="ignore").equals(copy.drop(columns="model", errors="ignore"))
    assert client.models.get(name)["description"] == client.models.get("tides")["description"]


def test_the_terminal_shows_the_part_in_its_own_words(svmq, three_parts):
    printed = " ".join(svmq("models", "show", "tides").split())

    assert "a blend of lookup tables (" in printed
    assert "Tidal wave least squares, frequency 2" in printed
    assert "ripple 0, one crest" in printed


def test_a_command_line_without_the_part_can_show_it(three_parts):
    script = (
        "import json, sys; from svmq.cli.kinds import show_result; show_result(json.load(sys.stdin)); "
        "assert not {'wave_part', 'numpy'} & sys.modules.keys()"
    )

    shown = subprocess.run(
        [sys.executable, "-c", script], input=json.dumps(three_parts.data), capture_output=True, text=True
    )

    assert shown.returncode == 0, shown.stderr
    assert "least squares, frequency 2" in shown.stdout


@pytest.mark.parametrize("kind", ["ripple", "wave_part:PART"])
def test_a_part_that_is_not_installed_gets_one_sentence_and_is_never_imported(export, kind):
    data = resealed(export, lambda content: content["predictor"]["parts"][2].update(kind=kind))

    with pytest.raises(InputError) as refusal:
        import_model(data)

    assert (
        str(refusal.value)
        == f'The model has a part of the kind "{kind}": install the package that provides it.'
    )


@pytest.mark.parametrize(
    "change",
    [
        lambda card: card["params"].update(increasing=["a"]),
        lambda card: card["settings"]["fitting"].update(increasing=["a"]),
        lambda card: card["fits"][0].update(converged=False),
    ],
)
def test_a_card_that_contradicts_itself_is_refused(export, change):
    with pytest.raises(InputError, match="damaged"):
        import_model(resealed(export, lambda content: change(content["card"])))
