import pytest

PLUG_IN_SOURCE = """
import numpy as np

def bell(X, Z, *, gamma, degree, coef0):
    return np.exp(-gamma * ((X * X).sum(axis=1)[:, None] + (Z * Z).sum(axis=1) - 2 * X @ Z.T))

def misshapen(X, Z, *, gamma, degree, coef0):
    return np.zeros(3)
"""


@pytest.fixture
def plug_ins(tmp_path, monkeypatch):
    """An installed package with the kernels `bell` (an RBF), `misshapen`, and `broken`, which cannot load."""
    (tmp_path / "example_kernels.py").write_text(PLUG_IN_SOURCE)
    metadata = tmp_path / "example_kernels-1.0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: example-kernels\nVersion: 1.0\n")
    entries = [f"{name} = example_kernels:{name}" for name in ("bell", "misshapen", "broken")]
    (metadata / "entry_points.txt").write_text("\n".join(["[svmq.kernels]", *entries]))
    monkeypatch.syspath_prepend(tmp_path)
