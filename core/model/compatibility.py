"""Finding the changes between two model versions that would break existing callers."""

from svmq.core.data.labels import label_key, quote_some
from svmq.core.data.names import column_key, name_key
from svmq.core.model.card import ModelCard


def breaking_changes(old: ModelCard, new: ModelCard, old_name: str) -> list[str]:
    """List, as clauses, how `new` would break callers who send the columns of `old` and read its labels."""
    return [*_of_columns(old, new, old_name), *_of_labels(old, new, old_name)]


def new_id_column(old: ModelCard, new: ModelCard) -> str | None:
    known = map(column_key, [*old.columns, old.id_column or ""])
    return new.id_column if new.id_column and column_key(new.id_column) not in known else None


def _of_columns(old: ModelCard, new: ModelCard, old_name: str) -> list[str]:
    old_kinds = {column_key(name): kind for name, kind in old.columns.items()}
    added, stricter = [], []
    for name, kind in new.columns.items():
        old_kind = old_kinds.get(column_key(name))
        if old_kind is None or (old_kind == "sparse") != (kind == "sparse"):
            added.append(name)
        elif (old_kind, kind) == ("category", "number"):
            stricter.append(name)
    changes = []
    if added:
        changes.append(f"it needs {quote_some(added)}, which {old_name} does not")
    if stricter:
        changes.append(f"it takes only numbers in {quote_some(stricter)}, where {old_name} takes categories")
    words = {column_key(name): set(map(name_key, its)) for name, its in new.words.items()}
    for name in (name for name, kind in new.columns.items() if kind == "number"):
        known = next((its for other, its in old.words.items() if column_key(other) == column_key(name)), ())
        if lost := [word for word in known if name_key(word) not in words.get(column_key(name), ())]:
            changes.append(f'it does not take {quote_some(lost)} in "{name}", as {old_name} does')
    return changes


def _of_labels(old: ModelCard, new: ModelCard, old_name: str) -> list[str]:
    if old.task != new.task:
        return [f"it is a {new.task}, and {old_name} is a {old.task}"]
    if set(map(label_key, old.labels)) != set(map(label_key, new.labels)):
        return [f"it has other labels ({quote_some(new.labels)}) than {old_name} ({quote_some(old.labels)})"]
    if old.positive and new.positive and label_key(old.positive) != label_key(new.positive):
        return [f'its risky label is "{new.positive}", and that of {old_name} is "{old.positive}"']
    return []
