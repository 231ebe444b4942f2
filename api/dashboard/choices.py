"""The models that a form offers."""

from sqlalchemy import select

from svmq.store.db.tables import Alias, ModelVersion, RegisteredModel
from svmq.store.registry import versions
from svmq.store.registry.succession import withdrawals
from svmq.store.store import Store


def model_names(store: Store) -> list[str]:
    with store.database.read() as session:
        return list(session.scalars(select(RegisteredModel.name).order_by(RegisteredModel.name)))


def model_references(store: Store) -> dict[str, list[tuple[str, str]]]:
    """For each model, the ways to name one of its versions, each with its wording."""
    references: dict[str, list[tuple[str, str]]] = {}
    with store.database.read() as session:
        for alias in session.scalars(select(Alias).order_by(Alias.alias != versions.CHAMPION, Alias.alias)):
            ref = alias.model if alias.alias == versions.CHAMPION else f"{alias.model}@{alias.alias}"
            references.setdefault(alias.model, []).append((ref, f"{alias.model}, {alias.alias}"))
        numbers = select(ModelVersion.model, ModelVersion.version).order_by(ModelVersion.version.desc())
        withdrawn = {model: withdrawals(session, model) for model in references}
        for model, version in session.execute(numbers):
            wording = (
                f"{model}, version {version}{', withdrawn' if version in withdrawn.get(model, ()) else ''}"
            )
            references.setdefault(model, []).append((f"{model}:{version}", wording))
    return dict(sorted(references.items()))
