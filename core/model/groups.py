"""Recomputing a version's fairness figures for its protected groups, on new data or under a new policy."""

from collections.abc import Collection, Mapping, Sequence

from svmq.core.data.labels import quote_some
from svmq.core.data.names import column_key
from svmq.core.data.table import Categories
from svmq.core.evidence.groups import band_of
from svmq.core.evidence.metrics import Judged
from svmq.core.evidence.segments import FEWEST_ROWS_OF_A_GROUP, judge_protected, reference_notes
from svmq.core.model.card import ModelCard
from svmq.core.model.fitted import FittedRecord
from svmq.core.model.policy import Policy
from svmq.core.specs.segments import Segment


def known_groups(card: ModelCard, column: str) -> list[str]:
    """List a protected column's groups from training. An empty list means that each file defines its own.

    Release 0.2.0 did not record the groups, but the names of the bands that it judged still define them.
    """
    key = column_key(column)
    recorded = [group for name, its in card.groups.items() if column_key(name) == key for group in its]
    judged = [each.value for each in card.protected if column_key(each.column) == key]
    return recorded or [name for name in judged if band_of(name)]


def declared_references(card: ModelCard) -> dict[str, str]:
    return card.declared.reference if card.declared else {}


def groups_under(
    card: ModelCard,
    policy: Policy,
    record: FittedRecord,
    judged: Judged,
    of_file: Mapping[str, Categories] | None,
) -> tuple[list[Segment], list[str]]:
    """Judge the protected groups under a new policy, with notes on any that the outcomes do not cover.

    `of_file` has the groups of the `judged` rows, if those have just been read from a file.
    """
    references, outcomes, held_out = declared_references(card), record.recalibrated_on, record.held_out
    approved_only = outcomes is not None and outcomes.refusals is not None
    groups: list[Segment] = []
    if of_file is not None and not approved_only:
        groups = judge_protected(of_file, judged, references)
    elif (binned := outcomes or held_out) and not approved_only:
        groups = binned.protected(policy, references)
    notes, done = [], {column_key(each.column) for each in groups}
    earlier = held_out.protected(policy, references) if outcomes and held_out else []
    # Training's outcomes would make the new calibration look wrong, so only the decisions are carried over.
    if carried := [each.without_outcomes() for each in earlier if column_key(each.column) not in done]:
        columns = quote_some(list(dict.fromkeys(each.column for each in carried)))
        cause = "lack the refused applicants" if approved_only else "do not give those groups"
        notes.append(
            f"The groups of {columns} are measured on the out-of-fold rows under this policy, with no "
            f"observed rates, as the outcomes {cause}."
        )
    groups += carried
    if of_file is not None:
        notes += unjudged_notes(card, groups, of_file)
    return groups, notes + reference_notes(groups, references)


def unjudged_notes(
    card: ModelCard, judged: Sequence[Segment], in_file: Collection[str], validated: bool = True
) -> list[str]:
    """Say why any protected column has no figures."""
    done, present = {column_key(each.column) for each in judged}, set(map(column_key, in_file))
    too_few = f"none of them has {FEWEST_ROWS_OF_A_GROUP} rows"
    no_folds = "--cv 0 holds out no rows to measure them on; `svmq evaluate` gives them for a labelled file"
    by_cause: dict[str, list[str]] = {}
    for name in card.declared.protected if card.declared else ():
        if (key := column_key(name)) not in done:
            cause = (
                "the file has no such column" if key not in present else too_few if validated else no_folds
            )
            by_cause.setdefault(cause, []).append(name)
    return [
        f"There are no figures for the protected groups of {quote_some(names)}, as {cause}."
        for cause, names in by_cause.items()
    ]
