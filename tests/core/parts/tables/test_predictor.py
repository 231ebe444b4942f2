"""The additive predictor and the blend, once fitted."""

import numpy as np
import pytest

from svmq.core.data.features import Encoder
from svmq.core.data.table import Numbers, take_rows
from svmq.core.ensemble.blend import Blend
from svmq.core.errors import InputError
from svmq.core.parts.kernel.expansion import Expansion
from svmq.core.parts.kernel.kernels import Kernel
from svmq.core.parts.kernel.predictor import KernelPredictor
from svmq.core.parts.kernel.reasons.background import Background
from svmq.core.parts.kernel.solver.solver import Solver
from svmq.core.parts.tables.bins import Cuts
from svmq.core.parts.tables.predictor import TablesRecord
from tests.core.parts.tables.cases import applicants, enumerated, fitted


@pytest.fixture(scope="module")
def table():
    """With few enough different values to enumerate."""
    full = applicants(4000)[0]
    coarse = {name: Numbers(np.round(full[name].values * 2) / 2) for name in ("debt", "income", "age")}
    return coarse | {"region": full["region"]}


@pytest.fixture(scope="module")
def predictors(table):
    positive, weights = applicants(4000)[1], np.ones(4000)
    additive, _ = fitted(table, positive)
    encoder, kernel = Encoder.fit(table, weights, "rank"), Kernel("laplacian", 0.3)
    encoded = encoder.encode(table)
    solution = Solver(encoded, kernel, cache_mb=50).solve(2.0 * positive - 1, weights / 4, loss="squared")
    expansion = Expansion.from_solutions(encoded, kernel, [solution])
    laplacian = KernelPredictor(encoder, expansion, Background.fit(encoder, encoded, weights))
    return {"additive": additive, "blend": Blend([additive.scaled(0.6), laplacian])}


@pytest.mark.parametrize("kind", ["additive", "blend"])
def test_reasons_equal_enumeration(predictors, table, kind):
    odd = [np.flatnonzero(np.isnan(table["income"].values))[0], np.flatnonzero(table["age"].values == -8)[0]]
    rows = np.array([0, 1, *odd])

    found = predictors[kind].contributions(take_rows(table, rows), np.zeros(4, int))

    assert any(len(term) == 3 for term in predictors["additive"].tables[0].scheme.terms)
    assert found == pytest.approx(
        np.array([enumerated(predictors[kind], table, row) for row in rows]), abs=2e-5
    )


@pytest.mark.parametrize("kind", ["additive", "blend"])
def test_a_row_gets_the_same_bytes_in_any_batch_and_after_saving(predictors, table, kind):
    predictor, rows = predictors[kind], np.random.default_rng(0).integers(4000, size=9000)
    description = predictor.record()
    loaded = (
        type(description).model_validate_json(description.model_dump_json()).with_arrays(predictor.arrays())
    )

    def answers(predictor, rows):
        some, outputs = take_rows(table, rows), np.zeros(len(rows), int)
        return np.hstack(
            [predictor.margins(some), *predictor.top_contributions(some, outputs, np.ones(len(rows)), 3)]
        )

    pieces = [answers(loaded, piece) for piece in np.split(rows, [1, 2, 70, 1100, 8500])]

    assert np.vstack(pieces).tobytes() == answers(predictor, rows).tobytes()


@pytest.mark.parametrize(
    ("tamper", "fault"),
    [
        (lambda layout, _: layout["axes"][-1].update(column=9), "has no column"),
        (lambda layout, _: layout["axes"][-1].update(merged=[0, 1]), "does not fit"),
        (lambda layout, _: layout["terms"].append([99]), "no such axis"),
        (lambda layout, _: layout["terms"].append([0, 0]), "twice"),
        (lambda layout, _: layout["terms"].pop(0), "lacks its own table"),
        (lambda _, arrays: arrays.update(tables_0=arrays["tables_0"][:-1]), "wrong shape"),
        (lambda _, arrays: arrays.update(table_biases=np.array([np.nan])), "finite"),
        (lambda _, arrays: arrays.update(cell_shares=2 * arrays["cell_shares"]), "sum to 1"),
    ],
)
def test_a_damaged_predictor_never_reaches_the_loops(predictors, tamper, fault):
    description, arrays = predictors["additive"].record().as_json(), predictors["additive"].arrays()
    tamper(description["layouts"][0], arrays)

    with pytest.raises(InputError, match=fault):
        TablesRecord(**description).with_arrays(arrays)


@pytest.mark.parametrize("scale", [1e-300, 1e-3, 1, 1e9, 1e300])
def test_a_value_keeps_its_bin_through_float32_rounding_and_its_order(scale):
    values = np.random.default_rng(0).lognormal(size=5000).round(2) * scale
    cuts, bins = Cuts.fit(values, np.ones(5000), (), 128), np.empty((3, 5000), np.uint16)

    for factor, out in zip((1, 1 - 1e-7, 1 + 1e-7), bins, strict=True):
        cuts.find(values * factor, out)

    assert (bins == np.searchsorted(cuts.edges, values)).all()
    assert len(np.unique(bins)) == len(cuts.edges) + 1 > 100
