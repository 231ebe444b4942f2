"""What a version knows of its protected columns, for the jobs that judge their groups again."""

from collections.abc import Collection, Sequence

from svmq.core.data.labels import quote_some
from svmq.core.data.names import column_key
from svmq.core.evidence.groups import proper_groups
from svmq.core.evidence.segments import FEWEST_ROWS_OF_A_GROUP
from svmq.core.model.card import ModelCard
from svmq.core.specs.segments import Segment


def known_groups(card: ModelCard, column: str) -> list[str]:
    """A protected column's groups in training. A card from release 0.2.0 has only those that it judged."""
    key = column_key(column)
    recorded = [group for name, its in card.groups.items() if column_key(name) == key for group in its]
    return recorded or proper_groups(each.value for each in card.protected if column_key(each.column) == key)


def declared_references(card: ModelCard) -> dict[str, str]:
    return card.declared.reference if card.declared else {}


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
