import pytest

from svmq.core.errors import UsageError
from svmq.core.specs.jobs import SearchSpec
from svmq.core.training.candidates import with_kernel


def kernels(sparse=False, **options):
    return ",".join(with_kernel(SearchSpec.from_options(name="m", **options), sparse).kernel)


@pytest.mark.parametrize(
    ("options", "meant"),
    [
        ({}, "auto"),
        ({"class_weight": "none", "tol": 0.01, "special": "a=-1"}, "auto"),
        ({"C": 1}, "laplacian"),
        ({"gamma": 1}, "laplacian"),
        ({"loss": "squared"}, "laplacian"),
        ({"scale": "rank"}, "laplacian"),
        ({"sparse": True}, "laplacian"),
        ({"increasing": "a"}, "additive"),
        ({"kernel": "auto", "decreasing": "a"}, "additive"),
        ({"interactions": 0}, "additive"),
        ({"loss": "logistic"}, "additive"),
        ({"kernel": "additive,rbf", "gamma": 1, "loss": "logistic,hinge"}, "additive,rbf"),
    ],
)
def test_what_options_mean(options, meant):
    assert kernels(**options) == meant


@pytest.mark.parametrize(
    ("options", "refusal"),
    [
        ({"kernel": "rbf", "increasing": "a"}, "--increasing cannot be honoured by the rbf kernel.*additive"),
        ({"kernel": "additive,linear", "decreasing": "a"}, "cannot be honoured by the linear kernel"),
        ({"C": 1, "special": "a=1"}, "--special cannot be honoured by the laplacian kernel"),
        ({"kernel": "auto", "C": 1}, "^-C does nothing for the auto kernel"),
        ({"kernel": "auto,rbf"}, "cannot be one of several"),
        ({"kernel": "additive", "loss": "hinge"}, "--loss hinge does nothing"),
        ({"kernel": "additive", "C": "inf"}, "no hard margin"),
        ({"loss": "logistic", "kernel": "rbf"}, "give --kernel additive"),
        ({"C": 1, "increasing": "a"}, "naming -C"),
        ({"kernel": "tree"}, "choose from auto, additive, laplacian"),
        ({"increasing": "Debt", "decreasing": "debt"}, "cannot be both"),
        ({"increasing": "a", "categorical": "A"}, '"a" is --categorical'),
        ({"special": "a=1", "id": "a"}, '"a" is --id'),
        ({"special": "a"}, "a column and its codes"),
        ({"special": "a=x"}, "a column and its codes"),
        ({"special": "a=nan"}, "finite"),
    ],
)
def test_options_that_can_never_work_are_refused(options, refusal):
    with pytest.raises(UsageError, match=refusal):
        kernels(**options)


def test_special_values_add_up_and_a_name_may_hold_an_equals_sign():
    spec = SearchSpec.from_options(name="m", special=["a=b=-7, -9", "c=1", "a=b=-8"])

    assert spec.special == {"a=b": (-9, -8, -7), "c": (1,)}
