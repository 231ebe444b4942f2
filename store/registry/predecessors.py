"""Finding the version that a new one inherits from and is compared with."""

from collections.abc import Collection

from sqlalchemy.orm import Session

from svmq.core.errors import UsageError
from svmq.core.model.card import Declared, ModelCard
from svmq.core.model.differences import find_differences
from svmq.core.model.form import form_asked_for, form_shown_by
from svmq.core.model.inheritance import Predecessor
from svmq.core.model.unsetting import Unset, forget
from svmq.core.records import Json
from svmq.core.specs.differences import Differences
from svmq.core.specs.jobs import FitSpec
from svmq.core.specs.loss import Task
from svmq.store.db.tables import Alias, Job, ModelVersion
from svmq.store.registry.versions import CHAMPION, latest_version


def predecessor_for(session: Session, spec: FitSpec, columns: Collection[str]) -> Predecessor | None:
    """Return what a training on a file with these columns may inherit, after --fresh and --unset."""
    unsets = [Unset.parse(text) for text in spec.unset]
    predecessor = None if spec.fresh else find_predecessor(session, spec.name)
    predecessor = predecessor and forget(predecessor, unsets, columns)
    inherited = predecessor.form.get("task") if predecessor else None
    require_same_task(session, spec.name, spec.task or inherited or "classification")
    return predecessor


def require_same_task(session: Session, name: str, task: Task) -> None:
    """Raise UsageError if the model has versions of another task, since its callers would break."""
    version = _champion_or_latest(session, name)
    if version and (its := ModelCard.model_validate(version.card).task) != task:
        raise UsageError(
            f'Model "{name}" is a {its}, and a model keeps its task: give this {task} another name, or '
            f"train it with --task {its}."
        )


def find_predecessor(session: Session, name: str) -> Predecessor | None:
    if (version := _champion_or_latest(session, name)) is None:
        return None
    declared = declared_of(session, version)
    form = _early_form(session, version) if declared.form is None else declared.form
    return Predecessor.of(version.ref, ModelCard.model_validate(version.card), declared, form)


def compare_with_champion(session: Session, name: str, card: ModelCard) -> Differences | None:
    if (version := _champion_or_latest(session, name)) is None:
        return None
    return find_differences(card, ModelCard.model_validate(version.card), version.ref)


def declared_of(session: Session, version: ModelVersion) -> Declared:
    """Return the options that the user declared, from the card or, if it is of format 1, the job's spec."""
    asked = session.get_one(Job, version.job_id).spec if version.job_id else {}
    return ModelCard.model_validate(version.card).declared or Declared.among(asked)


def _champion_or_latest(session: Session, name: str) -> ModelVersion | None:
    champion = session.get(Alias, (name, CHAMPION))
    return session.get(ModelVersion, (name, champion.version)) if champion else latest_version(session, name)


def _early_form(session: Session, version: ModelVersion) -> Json:
    """Return the model options that the user named, for a card before format 3, which does not list them.

    They come from the job that trained the version or, for an imported one, from the card's settings.
    """
    card = ModelCard.model_validate(version.card)
    if version.job_id is None:
        return form_shown_by(card.params)
    if card.adjusted:
        return _early_form(session, session.get_one(ModelVersion, (version.model, card.adjusted.version)))
    job = session.get_one(Job, version.job_id)
    return form_asked_for(job.plan.get("asked") or job.spec)
