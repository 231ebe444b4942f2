from svmq.core.parts.laplacian.trainer import LaplacianTrainer
from svmq.core.parts.trainer import PilotSize


def earns_its_cost(auc, auc_without, support_vectors, columns=10):
    size = PilotSize(support_vectors, support_vectors, columns)
    return LaplacianTrainer().earns_its_cost(auc, auc_without, size)


def test_many_support_vectors_must_gain_more_than_few():
    assert earns_its_cost(0.801, 0.8, 500)
    assert not earns_its_cost(0.801, 0.8, 12_000)
    assert earns_its_cost(0.991, 0.99, 12_000)
    assert not earns_its_cost(1.0, 1.0, 1)


def test_a_part_that_would_be_too_large_to_give_reasons_never_earns_its_cost():
    assert not earns_its_cost(0.99, 0.8, 12_000, columns=100_000)
