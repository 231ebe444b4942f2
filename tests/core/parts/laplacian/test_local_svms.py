"""Local SVMs, with regions made small so that a few rows fill several."""

import itertools
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pytest
from sklearn.metrics import roc_auc_score

from svmq.core.data.table import Numbers, take_rows
from svmq.core.errors import InputError
from svmq.core.parts.laplacian import sizes, trainer
from svmq.core.parts.laplacian.geometry import Geometry
from svmq.core.parts.laplacian.predictor import LocalRecord
from svmq.core.parts.laplacian.regions import Regions
from svmq.core.parts.tables.bins import ColumnBins
from svmq.core.parts.trainer import Saved
from svmq.core.specs.jobs import TrainSpec
from svmq.core.specs.reading import ReadOptions
from svmq.estimators.training import train_on_table
from svmq.store.storage import bundles
from tests.core.parts.tables import cases
from tests.support.data import spiral

ROWS = 1600


def applicants():
    """Make rows with few enough bins to enumerate, with gaps in one number, and with a category."""
    frame = spiral(ROWS, curl=8).drop(columns="id")
    frame[["a", "b", "c", "d"]] = (frame[["a", "b", "c", "d"]] * 3).round()
    return frame.assign(a=frame.a.mask(frame.index % 9 == 0), d=frame.d.map("level {:g}".format))


@pytest.fixture(scope="module", autouse=True)
def small_regions():
    with pytest.MonkeyPatch.context() as patch:
        for name in ("ONE_REGION", "SMALLEST_REGION", "REGION_OF_MANY"):
            patch.setattr(sizes, name, 600)
        patch.setattr(trainer, "ROWS_OF_A_PIECE", 800)
        yield


def train(frame, threads=1, **options):
    spec = TrainSpec(name="m", target="label", cv=2, **options)
    return train_on_table(pa.table(frame), "rows", spec, ReadOptions(), threads).trained


def task_of(frame, **options):
    """Catch the first task that fits local SVMs on a fold, and widen it to all the rows and regions."""

    def stop(_, task):
        raise LookupError(task)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(trainer.LaplacianTrainer, "fit", stop)
        with pytest.raises(LookupError) as stopped:
            train(frame, **options)
    (task,) = stopped.value.args
    return replace(task, fold=None, piece=(0, 1), settings=task.settings[-1:], resources=Resources())


@dataclass
class Resources:
    threads: int = 1
    pausing: bool = False
    saved: bytes | None = None
    cache_mb = 20

    def seconds_used(self):
        return 0

    def report(self, *_):
        pass

    def should_pause(self):
        return self.pausing

    def pause(self, header, arrays):
        self.saved = bundles.pack(header, arrays)
        raise InterruptedError

    def resume(self):
        return self.saved and Saved(*bundles.unpack(self.saved))


def fitted(*tasks):
    return trainer.LaplacianTrainer().load([trainer.LaplacianTrainer().fit(task).saved for task in tasks])


def packed(predictor):
    return bundles.pack(predictor.record().as_json(), predictor.arrays())


@pytest.fixture(scope="module")
def task():
    return task_of(applicants())


@pytest.fixture(scope="module")
def local(task):
    return fitted(task)[0]


@pytest.fixture(scope="module")
def table(task):
    return task.rows.take(np.arange(ROWS)).table


def by_definition(local, bins):
    """Give the margins of some binned rows in float64, with none of the predictor's own loops."""
    out, ends = np.empty(bins.shape[1]), np.cumsum([0, *local.sizes])
    for region, rows in local.layout.regions.route(local.geometry, bins):
        span = slice(ends[region], ends[region + 1])
        ours, support = (
            local.geometry.encode(each).to_dense() for each in (bins[:, rows], local.bins[:, span])
        )
        kernel = np.exp(-local.layout.gamma * np.abs(ours[:, None] - support).sum(axis=2))
        out[rows] = kernel @ local.coefs[span, 0] + local.biases[region, 0]
    return out


def test_a_row_is_scored_by_the_support_vectors_of_its_own_region(local, table):
    expected = by_definition(local, local.layout.binner.bins(table))

    assert len(local.sizes) >= 3
    assert local.sizes.max() <= 600
    assert local.margins(table)[:, 0] == pytest.approx(expected, abs=1e-4)


def test_every_row_trains_its_region_to_the_optimum(task, local, table):
    """Under the squared hinge, the coefficients of equal rows sum to 2 C times their weighted shortfalls."""
    outline, bins = task.rows.outline, local.layout.binner.bins(table)
    signs, weights = 2.0 * outline.truth - 1, outline.class_weights("balanced")[outline.truth]
    pulls = 2 * task.settings[0].C * weights * signs * np.maximum(0, 1 - signs * local.margins(table)[:, 0])

    kept = dict(zip(map(tuple, local.bins.T), local.coefs[:, 0], strict=True))
    kinds, places = np.unique(bins.T, axis=0, return_inverse=True)

    assert len(kept) == len(local.coefs) > 300
    assert [kept.get(tuple(kind), 0) for kind in kinds] == pytest.approx(np.bincount(places, pulls), abs=0.03)


def test_contributions_sum_to_the_margin_less_its_mean_and_are_near_shapley_values(local, table):
    shares, rows = local.geometry.shares, np.arange(100)
    grid = np.indices([len(each) for each in shares])
    every = by_definition(local, grid.reshape(4, -1)).reshape(grid.shape[1:])

    def expected(row, known):
        values = every
        for column in (3, 2, 1, 0):
            values = values[..., row[column]] if column in known else values @ shares[column]
        return values

    def shapley(row, column):
        before = (order[: order.index(column)] for order in itertools.permutations(range(4)))
        return np.mean([expected(row, (*known, column)) - expected(row, known) for known in before])

    found = local.contributions(some := take_rows(table, rows), np.zeros(len(rows), int))

    exact = [[shapley(row, column) for column in range(4)] for row in local.layout.binner.bins(some).T]
    assert found.sum(axis=1) == pytest.approx(local.margins(some)[:, 0] - expected(None, ()), abs=1e-9)
    assert np.corrcoef(found.ravel(), np.ravel(exact))[0, 1] > 0.9
    assert not local.reasons_are_exact


def test_a_row_gets_the_same_bytes_in_any_batch_and_after_saving(local, table):
    rows = np.random.default_rng(0).integers(ROWS, size=9000)
    floats = {name: each.astype(float) for name, each in local.arrays().items()}
    loaded = LocalRecord.model_validate_json(local.record().model_dump_json()).with_arrays(floats)

    def answers(predictor, rows, threads):
        some = take_rows(table, rows)
        return np.c_[predictor.margins(some, threads), predictor.contributions(some, 0 * rows, threads)]

    alone = [answers(loaded, rows[at : at + 1], 1) for at in range(30)]
    assert np.array_equal(answers(local, rows, 3)[:30], np.vstack(alone))
    assert np.array_equal(answers(local, rows, 3), answers(loaded, rows, 1))


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("support_bins", lambda bins: bins + 20),
        ("support_bins", lambda bins: bins - 1.0),
        ("support_bins", lambda bins: bins[1:]),
        ("region_sizes", lambda counts: counts + 1),
        ("biases", lambda biases: biases[1:]),
        ("bin_positions", lambda positions: positions[1:]),
        ("bin_shares", lambda shares: 2 * shares),
    ],
)
def test_damaged_arrays_are_refused(local, name, damage):
    with pytest.raises(InputError, match="damaged"):
        local.record().with_arrays(local.arrays() | {name: damage(local.arrays()[name])})


def test_pieces_threads_and_pauses_change_no_bit(task, local):
    pieces = [replace(task, piece=(at, 9), resources=Resources(threads=3)) for at in range(9)]
    pausing, pauses = replace(task, resources=Resources(pausing=True)), 0

    while True:
        try:
            paused, (fit,) = fitted(pausing)
            break
        except InterruptedError:
            pauses += 1

    assert pauses == fit.regions == len(local.sizes)
    assert (fit.converged, fit.support_vectors) == (True, len(local.coefs))
    assert packed(local) == packed(paused) == packed(fitted(*pieces)[0])


def test_many_classes_join_whichever_steps_fitted_them():
    frame = applicants()
    task = task_of(frame.assign(label=frame.label + 2 * (frame.b > 1)))
    steps = [replace(task, classes=classes, piece=(at, 2)) for classes in ((0,), (1, 2, 3)) for at in (0, 1)]

    (whole, fits), (joined, their_fits) = fitted(task), fitted(*steps)

    table, truth = task.rows.take(np.arange(ROWS)).table, task.rows.outline.truth
    left = whole.margins(table)[np.arange(ROWS), truth] - whole.contributions(table, truth).sum(axis=1)
    assert (packed(whole), fits) == (packed(joined), their_fits)
    assert np.mean(whole.margins(table).argmax(axis=1) == truth) > 0.85
    assert max(np.ptp(left[truth == label]) for label in range(4)) < 1e-9


def test_the_geometry_stretches_a_number_where_its_table_moves():
    rng = np.random.default_rng(0)
    table = {"step": Numbers(rng.random(3000)), "noise": Numbers(rng.random(3000))}
    tables, _ = cases.fitted(table, 4 * (table["step"].values > 0.5) - 2 + rng.logistic(size=3000) > 0)

    step, noise = Geometry.learn(tables).positions

    flat, steep = np.diff(step[tables.binner.bins_of(0, {"step": Numbers(np.array([0.35, 0.45, 0.55]))})])
    assert steep > 2 * flat > 0
    assert step.std() > 4 * noise.std()


def test_rows_that_no_cut_divides_stay_one_region():
    geometry = Geometry([ColumnBins(3, 2)], [np.arange(3.0)], [np.array([0.99, 0.01, 0])])

    assert Regions.fit(geometry, (np.arange(5000) < 50).astype(np.uint8)[None], 100).count == 1


def test_a_preview_leaves_one_setting_whose_reported_auc_holds_on_new_rows(monkeypatch):
    monkeypatch.setattr(trainer, "FEWEST_PREVIEWED_ROWS", 0)
    monkeypatch.setattr(trainer, "ROWS_OF_A_PREVIEW", 800)
    tried, fit = [], trainer.LaplacianTrainer.fit
    monkeypatch.setattr(
        trainer.LaplacianTrainer,
        "fit",
        lambda self, task: tried.append(len(task.settings)) or fit(self, task),
    )
    frame, new = (spiral(ROWS, seed, curl=8).drop(columns="id") for seed in (0, 1))

    model, result = train(frame, threads=2)

    margins = model.predictor.margins({name: Numbers(new[name].to_numpy()) for name in "abcd"})
    assert tried == [6, *[1] * 6]
    assert "support vectors in 4 regions" in result.description.solver
    assert result.description.choice.endswith("which is beyond chance.")
    assert result.metrics["auc"] == pytest.approx(roc_auc_score(new.label, margins), abs=0.015)


def twins(task):
    """Make 300 borrowers with three rows each, whose outcome only a twin can tell."""
    rng = np.random.default_rng(0)
    points, outcomes = rng.normal(size=(300, 6)), rng.normal(size=300)
    columns = {f"x{at}": np.repeat(each, 3) + rng.normal(0, 0.01, 900) for at, each in enumerate(points.T)}
    labels = np.repeat(outcomes + points[:, 0], 3)
    return columns | {"label": labels if task else 1 * (labels > 0), "who": np.arange(900) // 3}


@pytest.mark.parametrize("task", [None, "regression"])
def test_folds_that_keep_twins_together_refuse_their_gain(task):
    frame = twins(task)

    apart, together = (
        train(frame, task=task, **how).result for how in ({"ignore": ["who"]}, {"group": "who"})
    )

    assert apart.params["kernel"] != "additive"
    assert together.params["kernel"] == "additive"
    assert together.description.choice.startswith("svmq chose lookup tables alone, because adding")


@pytest.mark.parametrize(
    ("loss", "target"),
    [("squared", lambda m: 1000 * m), ("poisson", np.exp), ("logistic", lambda m: (1 + np.tanh(m)) / 2)],
)
def test_a_regression_is_blended_on_the_scale_of_its_link(loss, target):
    def rows(seed):
        points = np.random.default_rng(seed).uniform(-1, 1, (4, 900))
        mean = points[0] + np.sin(3 * np.linalg.norm(points - 0.3, axis=0) + 2 * points[1])
        return dict(zip("abcd", points, strict=True)), target(mean)

    (columns, numbers), (new, truth) = rows(0), rows(1)

    def error(**options):
        model, result = train(columns | {"label": numbers}, task="regression", loss=[loss], **options)
        margins = model.predictor.margins({name: Numbers(each) for name, each in new.items()})
        return np.sqrt(np.mean((model.card.policy.link.predictions(margins[:, 0]) - truth) ** 2)), result

    (ours, result), (of_tables, _) = error(), error(kernel=["additive"])

    assert (result.params["kernel"], result.params["loss"]) == ("blend", loss)
    assert "improved the held-out RMSE" in result.description.choice
    assert ours < 0.95 * of_tables
