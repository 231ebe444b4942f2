"""Lists of what the registry holds."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from svmq.store.db.paging import Part, fetch_by_name
from svmq.store.db.tables import Alias, ModelVersion, RegisteredModel


def list_models(session: Session, limit: int, after: str | None) -> Part[RegisteredModel]:
    return fetch_by_name(session, RegisteredModel, limit, after)


def model_names(session: Session) -> list[str]:
    return list(session.scalars(select(RegisteredModel.name).order_by(RegisteredModel.name)))


def aliases_of(session: Session, model: str) -> dict[str, Alias]:
    found = session.scalars(select(Alias).filter_by(model=model).order_by(Alias.alias))
    return {alias.alias: alias for alias in found}


def versions_of(session: Session, model: str) -> list[ModelVersion]:
    """Return a model's versions, newest first."""
    return list(
        session.scalars(select(ModelVersion).filter_by(model=model).order_by(ModelVersion.version.desc()))
    )


def version_numbers(session: Session, model: str) -> list[int]:
    """Return the numbers of a model's versions, newest first."""
    numbers = select(ModelVersion.version).filter_by(model=model)
    return list(session.scalars(numbers.order_by(ModelVersion.version.desc())))
