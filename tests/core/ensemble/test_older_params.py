"""Cards and results that have only `params` are read into typed settings and a description."""

import pytest

from svmq.core.ensemble.older_params import complete_model
from svmq.core.specs.evidence import Standing
from tests.api.report.jobs import FIT

FITTING = {"class_weight": "balanced", "tol": 0.001, "seed": 0, "cv": 5}
TABLES = {"kernel": "additive", "C": 1.0, "loss": "logistic", "interactions": 200}
BLEND = TABLES | {"kernel": "blend", "C": 2.0, "gamma": 0.379, "laplacian_share": 0.38}
SQUARED = {"C": 0.25, "loss": "squared", "gamma": 0.5}


def read(params, **fit):
    return complete_model(
        {"params": params, "fits": [FIT | {"label": "bad"} | fit], "columns": {"a": "number"}}
    )


@pytest.mark.parametrize(
    ("params", "brief"),
    [
        (BLEND, "blend of lookup tables (62%) and a Laplacian kernel (38%)"),
        (
            TABLES | {"interactions": 0, "increasing": ["a"], "special": {"a": [-1.0]}},
            "lookup tables, logistic loss, no interactions, C 1",
        ),
        (
            SQUARED | {"kernel": "laplacian", "geometry": "learned"},
            "Laplacian kernel, squared hinge loss, C 0.25, gamma 0.5",
        ),
        (
            SQUARED | {"kernel": "poly", "degree": 2, "coef0": 1.0, "scale": "rank"},
            "poly kernel, squared hinge loss, degree 2, coef0 1, C 0.25, gamma 0.5",
        ),
        (
            {"kernel": "linear", "C": "inf", "loss": "hinge", "scale": "none"},
            "linear kernel, hinge loss, C inf",
        ),
    ],
)
def test_the_typed_settings_give_back_the_same_params(params, brief):
    model = read(params | FITTING, **({"laplacian": FIT | {"label": "bad"}} if params is BLEND else {}))
    standing = Standing(params=params, state="succeeded", metrics={})

    assert model["settings"].params() == params | FITTING
    assert model["description"].brief == standing.description.brief == brief
    assert Standing.model_validate_json(standing.model_dump_json()) == standing


def test_a_blend_blames_only_the_part_that_did_not_converge():
    laplacian = FIT | {"label": "bad", "converged": False, "kkt_gap": 0.2}

    description = read(BLEND | FITTING, tables=7, converged=False, laplacian=laplacian)["description"]

    assert description.unconverged == [("bad", "KKT gap", 0.2)]
    assert (
        description.solver == "NOT converged, duality gap 0.00089, 7 tables; KKT gap 0.2, 412 support vectors"
    )
