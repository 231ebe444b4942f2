"""Support vector machines as a service.

`Client` submits jobs. `Classifier` and `Regressor` fit the same model in this process, `load` reads one from
a file, and `SVC` and `SVR` are the solver by itself.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from svmq.core.errors import (
    HeldError,
    InputError,
    JobFailedError,
    NotFoundError,
    SvmqError,
    UnreachableError,
    UsageError,
)

if TYPE_CHECKING:
    from svmq.client.client import Client
    from svmq.client.job import Job
    from svmq.estimators.classifier import Classifier
    from svmq.estimators.loading import load
    from svmq.estimators.messages import ModelWarning
    from svmq.estimators.regressor import Regressor
    from svmq.estimators.svc import SVC
    from svmq.estimators.svr import SVR

__version__ = "0.3.0.dev0"
__all__ = [
    "SVC",
    "SVR",
    "Classifier",
    "Client",
    "HeldError",
    "InputError",
    "Job",
    "JobFailedError",
    "ModelWarning",
    "NotFoundError",
    "Regressor",
    "SvmqError",
    "UnreachableError",
    "UsageError",
    "load",
]

# Imported on first use, so that `import svmq` and `svmq --help` are instant.
_HOMES = {
    "Client": "svmq.client.client",
    "Job": "svmq.client.job",
    "Classifier": "svmq.estimators.classifier",
    "Regressor": "svmq.estimators.regressor",
    "load": "svmq.estimators.loading",
    "ModelWarning": "svmq.estimators.messages",
    "SVC": "svmq.estimators.svc",
    "SVR": "svmq.estimators.svr",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'svmq' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
