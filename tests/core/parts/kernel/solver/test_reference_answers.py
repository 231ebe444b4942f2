"""LIBSVM's answers on public data, at its usual tolerance."""

import pytest

from benchmarks import datasets
from svmq import SVC
from tests.requirements import public_data

pytestmark = pytest.mark.public_data

LOADERS = {
    "a9a": datasets.a9a,
    "svmguide1": lambda: datasets.svmguide(1),
    "svmguide3": lambda: datasets.svmguide(3),
    "credit_default.csv": datasets.credit_default,
    "letter.csv": datasets.letter,
}


@pytest.mark.parametrize(
    ("name", "settings", "accuracy", "objective", "support_vectors"),
    [
        ("a9a", {"kernel": "linear", "C": 0.05}, 85.05, 577.275, 11_700),
        ("a9a", {"C": 1, "gamma": 0.05}, 85.09, 10_725.85, 11_617),
        ("svmguide1", {"C": 2, "gamma": 2}, 96.875, None, None),
        ("svmguide3", {"C": 128, "gamma": 0.125}, 87.805, None, None),
        ("credit_default.csv", {"C": 1, "gamma": 1 / 23}, 83.03, 9_014.04, 10_583),
        ("letter.csv", {"C": 10, "gamma": 0.2}, 97.3, None, None),
    ],
)
def test_the_reference_answer_is_reproduced(name, settings, accuracy, objective, support_vectors):
    public_data(name)
    data = LOADERS[name]()

    model = SVC(**settings).fit(data.train, data.train_labels)

    assert all(certificate.converged for certificate in model.certificates_)
    assert 100 * model.score(data.test, data.test_labels) == pytest.approx(accuracy, abs=0.1)
    if objective:
        assert model.objective_ == pytest.approx(objective, rel=1e-5)
        assert len(model.support_) == pytest.approx(support_vectors, rel=0.01)
