"""Doing once, before a fork, what every process would otherwise do during its first task."""

from importlib import import_module

from svmq.core.model.card import ModelCard
from svmq.core.model.fitted import FittedRecord
from svmq.core.specs.states import Lane
from svmq.store.db.database import prepare_mappings
from svmq.worker.kinds.kind import Kind

# These modules are imported late, because they need Numba and the API does not.
_SCORERS = ("svmq.core.data.splitting", "svmq.core.data.digits", "svmq.core.parts.tables.loops")
_FITTERS = (
    "svmq.core.parts.tables.trainer",
    "svmq.core.parts.tables.fitting",
    "svmq.core.evidence.regression",
    "svmq.core.compute.interpolation",
    "svmq.core.parts.laplacian.trainer",
    "svmq.core.parts.laplacian.fitting",
    "svmq.core.parts.kernel.solver.solver",
    "svmq.core.parts.kernel.compute.kernel_sums",
)


def warm_up_to_plan(kind: Kind) -> None:
    """Prepare what both the API and a worker need for this kind of job."""
    kind.work()
    prepare_mappings()
    if kind.lane == Lane.SCORING:  # Such a job begins by reading a model.
        ModelCard.model_rebuild()
        FittedRecord.model_rebuild()


def warm_up_to_run(kind: Kind) -> None:
    """Prepare all that a worker's tasks need for this kind of job."""
    warm_up_to_plan(kind)
    for record in (kind.spec, kind.result):
        record.model_rebuild()
    for module in ("svmq.worker.runner", *_SCORERS, *(_FITTERS if kind.lane == Lane.TRAINING else ())):
        import_module(module)
    if kind.lane == Lane.TRAINING:
        from svmq.worker.kinds.training import tasks

        tasks.warm_up()
