"""Safety checks for moving an alias. The dashboard shows them in advance, and the move runs them again."""

from collections.abc import Iterator

from sqlalchemy.orm import Session

from svmq.core.data.labels import quote_some
from svmq.core.model.card import ModelCard
from svmq.core.model.compatibility import breaking_changes, new_id_column
from svmq.core.specs.schedules import ScheduleSpec
from svmq.store.db.tables import Alias, ModelVersion
from svmq.store.exchange.places import destination_at
from svmq.store.registry.alias_users import schedules_naming, schedules_of, users_of
from svmq.store.registry.succession import rollback_target, withdrawals
from svmq.store.registry.versions import CHAMPION, FALLBACK, other_aliases, resolve


def objections(session: Session, version: ModelVersion, alias: str, as_canary: bool = False) -> list[str]:
    """List all objections to giving a version this alias, so the user sees each one before using --force."""
    stands_in, found = as_canary or alias == FALLBACK, []
    if version.version in withdrawals(session, version.model):
        found.append("it was withdrawn by a rollback")
    if stands_in or alias == CHAMPION:
        found += filter(None, [_card(version).unconverged(), _card(version).worse_than_the_mean()])
    if stands_in:  # A canary or a fallback gets requests that were written for the champion.
        found += breaking_changes(_card(resolve(session, version.model)), _card(version), "the champion")
    return found + _breakages(session, version, alias)


def rollback_warnings(session: Session, name: str) -> list[str]:
    """List the callers and schedules that would need attention after a rollback made now."""
    if (number := rollback_target(session, name)) is None:
        return []
    champion, target = resolve(session, name), resolve(session, f"{name}:{number}")
    warnings = [f"Take care with {target.ref}: {fault}." for fault in _breakages(session, target, CHAMPION)]
    lost = [f"{name}@{alias.alias}" for alias in other_aliases(session, champion)]
    for option, refs, outcome in (
        ("model", [champion.ref], f"is pinned to {champion.ref}, so its runs will be held"),
        ("model", lost, f"follows an alias that {champion.ref} loses, so its runs will fail"),
        ("shadow", [champion.ref], f"goes on scoring with {champion.ref} in shadow, which decides nothing"),
        ("shadow", lost, f"takes its shadow from an alias that {champion.ref} loses, so it will have none"),
    ):
        warnings += (
            f'Schedule "{found.name}" {outcome}.' for found in schedules_naming(session, option, refs)
        )
    return warnings


def _breakages(session: Session, version: ModelVersion, alias: str) -> list[str]:
    """Describe how the alias's callers and schedules would break if it moved to this version."""
    if session.get(Alias, (version.model, alias)) is None:
        return []
    holder = resolve(session, f"{version.model}@{alias}")
    changes = breaking_changes(_card(holder), _card(version), holder.ref)
    new_id = new_id_column(_card(holder), _card(version))
    if new_id and any(not found.spec["id"] for found in schedules_of(session, version.model, alias)):
        changes.append(f'its id column is "{new_id}", without which a scheduled run fails')
    changes += _unfit_tables(session, _card(holder), _card(version), version.model, alias)
    if changes and (users := users_of(session, version.model, alias)):
        return [f"{', and '.join(changes)}, while the {alias} is in use by {' and '.join(users)}"]
    return []


def _unfit_tables(session: Session, old: ModelCard, new: ModelCard, model: str, alias: str) -> Iterator[str]:
    """Name the score columns that a schedule's output table lacks, since svmq never alters such a table."""
    for schedule in schedules_of(session, model, alias):
        spec = ScheduleSpec.model_validate(schedule.spec)
        had = spec.score_columns(old.score_layout)
        added = [name for name in spec.score_columns(new.score_layout) if name not in had]
        if added and destination_at(spec.output).accumulates:
            yield f"its scores add the columns {quote_some(added)}, which {spec.output} must be given first"


def _card(version: ModelVersion) -> ModelCard:
    return ModelCard.model_validate(version.card)
