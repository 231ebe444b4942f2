"""The estimator and the service give one model, and each reads the other's files."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_svmlight_file
from threadpoolctl import threadpool_limits

import svmq
from svmq.core.limits import MAX_SHARD_ROWS
from svmq.estimators.data import sparse_width
from tests.support.data import loans, spiral

pytestmark = pytest.mark.filterwarnings("ignore::svmq.ModelWarning")

RELEASES = sorted((Path(__file__).parent.parent / "releases").glob("*-full.tar.xz"))


def assert_same_export(client, name, model, folder):
    client.models.export(name, folder / "service.json")
    model.save(folder / f"{name}.json")
    assert json.loads((folder / f"{name}.json").read_text()) == json.loads(
        (folder / "service.json").read_text()
    )


def test_the_default_blend_is_the_services_on_any_number_of_threads(client, name, tmp_path):
    frame = spiral(1000)
    job = client.train(frame, "label", name=name, id="id", seed=3)

    for n_jobs in (None, 7):
        with threadpool_limits(2, "blas"):
            model = svmq.Classifier(name=name, id="id", seed=3, n_jobs=n_jobs)
            model.fit(frame.drop(columns="label"), frame["label"])
        job.wait()
        assert_same_export(client, name, model, tmp_path)

    assert model.result_["params"]["kernel"] == "blend"
    assert model.result_ == {key: job.result[key] for key in model.result_}
    scores = client.score(name, frame, reasons="all").wait().to_frame()
    own = client.models.load(name).score_rows(frame, reasons="all").astype({"prediction": str})
    pd.testing.assert_frame_equal(own, scores[own.columns])


def test_several_shards_with_weights_gaps_and_a_bad_row_give_the_services_model(client, name, tmp_path):
    frame = loans(MAX_SHARD_ROWS + 500).drop(columns="id").astype({"region": "category"})
    frame["income"] = frame["income"].mask(frame.index % 11 == 0)
    frame["share"] = np.random.default_rng(0).uniform(0, 2, len(frame)).round(1)
    frame.loc[MAX_SHARD_ROWS + 7, "debt"] = np.inf
    options = {"increasing": ["debt"], "interactions": 1, "cv": 2, "approve": 0.8}
    job = client.train(frame, "outcome", name=name, weight="share", **options)

    model = svmq.Classifier(n_jobs=2, **options).fit(frame, frame["outcome"], frame["share"])

    assert sum("read shard" in task["title"] for task in job.wait().tasks()) == 2
    assert model.result_["rejections"] == job.result["rejections"] != []
    assert_same_export(client, name, model, tmp_path)
    assert client.models.import_file(tmp_path / f"{name}.json")["version"] == 2


@pytest.mark.parametrize("archive", RELEASES, ids=lambda path: path.name)
def test_every_released_export_loads_and_scores_as_it_did(archive, tmp_path):
    shutil.unpack_archive(archive, tmp_path, filter="data")
    folder = tmp_path / "sqlite"
    versions = json.loads((folder / "facts.json").read_text())["versions"]

    for ref, version in versions.items():
        model = svmq.load(folder / version["export"])
        then = pd.read_csv(folder / "scores" / f"{version['job']}.csv")
        now = model.score_rows(read_as_a_notebook_would(folder / version["input"], model))
        figures = [name for name in then if name.startswith("p_") or name == "margin"]

        assert figures
        np.testing.assert_allclose(now[figures], then[figures], rtol=0, atol=1e-5, err_msg=ref)
        assert now["prediction"].dropna().tolist() == then["prediction"].dropna().tolist(), ref


def read_as_a_notebook_would(path, model):
    if path.suffix == ".libsvm":
        return load_svmlight_file(path, zero_based=True, n_features=sparse_width(model._model))[0]
    if path.suffix == ".csv":
        return pd.read_csv(path, dtype=str, keep_default_na=False, sep=None, engine="python")
    return pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_json(path, lines=True, dtype=False)
