"""Reading a model file as the estimator that suits its task."""

import os

from svmq.estimators.classifier import Classifier
from svmq.estimators.regressor import Regressor
from svmq.interop.sources import open_source
from svmq.store.storage.model_files import import_model


def load(path: str | os.PathLike[str]) -> Classifier | Regressor:
    """Read a model file from an estimator's `save` or from any release's `svmq models export`.

    Nothing in the file is ever run. Raises InputError unless it is a whole model file.
    """
    with open_source(path) as source:
        return from_export(b"".join(source.blocks))


def from_export(document: bytes) -> Classifier | Regressor:
    model, name = import_model(document)
    return (Regressor if model.card.task == "regression" else Classifier).from_model(model, name)
