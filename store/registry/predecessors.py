"""Which version a new one inherits from."""

from sqlalchemy.orm import Session

from svmq.core.model.card import Declared, ModelCard
from svmq.core.model.inheritance import Predecessor
from svmq.store.db.tables import Alias, Job, ModelVersion
from svmq.store.registry.versions import CHAMPION, latest_version


def find_predecessor(session: Session, name: str) -> Predecessor | None:
    """The champion or, with none, the latest version."""
    champion = session.get(Alias, (name, CHAMPION))
    version = (
        session.get(ModelVersion, (name, champion.version)) if champion else latest_version(session, name)
    )
    if version is None:
        return None
    return Predecessor.of(version.ref, ModelCard.model_validate(version.card), declared_of(session, version))


def declared_of(session: Session, version: ModelVersion) -> Declared:
    """A card of format 1 does not say what was declared, but the job that made it does."""
    asked = session.get_one(Job, version.job_id).spec if version.job_id else {}
    return ModelCard.model_validate(version.card).declared or Declared.among(asked)
