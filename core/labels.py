"""Class labels: which spellings are one label, and which label is the risky one."""

from collections.abc import Sequence

import numpy as np

from svmq.core.arrays import Ints
from svmq.core.errors import InputError
from svmq.core.limits import MAX_CLASSES
from svmq.core.table import FLAG_DIGITS, Categories, name_key

CONVENTIONAL_POSITIVES = ("bad", "1", "yes")
SIMILAR_SIZE_SHARE = 0.4


def label_key(label: str) -> str:
    """As for any name; also `+1` and `true` are `1`, and a closing full stop does not count."""
    key = name_key(label)
    key = name_key(key.removesuffix(".").removeprefix("+")) or key
    return FLAG_DIGITS.get(key, key)


def match_labels(column: Categories, labels: Sequence[str]) -> Ints:
    """Each row's position in `labels`, or -1 where it has none of them."""
    positions = {label_key(label): position for position, label in enumerate(labels)}
    return np.array([*(positions.get(label_key(name), -1) for name in column.names), -1])[column.codes]


def find_label(label: str, labels: Sequence[str], option: str) -> int:
    keys = [label_key(known) for known in labels]
    if label_key(label) not in keys:
        raise InputError(f'{option} names "{label}", but the labels are {quote_some(labels)}.')
    return keys.index(label_key(label))


def distinct_labels(column: Categories, target: str) -> tuple[str, ...]:
    """The classes in a target column, each in its commonest spelling, in numeric or alphabetical order."""
    counts = np.bincount(column.codes[column.codes >= 0], minlength=len(column.names))
    spellings: dict[str, str] = {}
    for code in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]:
        spellings.setdefault(label_key(column.names[code]), column.names[code])
    numbers = _as_numbers(list(spellings))
    if numbers and len(numbers) > 2 and not all(number.is_integer() for number in numbers.values()):
        raise InputError(
            f'The target "{target}" is continuous ({len(numbers):,} different numbers), '
            "and svmq predicts classes: choose a column of labels."
        )
    if len(spellings) > MAX_CLASSES:
        cause = "looks continuous, with" if numbers else "has"
        raise InputError(
            f'The target "{target}" {cause} {len(spellings):,} different values, '
            f"and the limit is {MAX_CLASSES} classes."
        )
    if len(spellings) < 2:
        found = f"only one class, {quote_some(list(spellings.values()))}" if spellings else "no values"
        raise InputError(f'The target "{target}" has {found}, and training needs at least two classes.')
    order = sorted(numbers, key=numbers.__getitem__) if numbers else sorted(spellings)
    return tuple(spellings[key] for key in order)


def _as_numbers(keys: Sequence[str]) -> dict[str, float] | None:
    try:
        return {key: float(key.replace(",", ".")) for key in keys}
    except ValueError:
        return None


def choose_positive(labels: Sequence[str], counts: Ints, asked: str | None, earlier: str | None) -> int:
    """The position of the risky label among two."""
    if asked is not None:
        return find_label(asked, labels, "--positive")
    keys = [label_key(label) for label in labels]
    for candidate in (*([label_key(earlier)] if earlier else []), *CONVENTIONAL_POSITIVES):
        if candidate in keys:
            return keys.index(candidate)
    if counts.min() > SIMILAR_SIZE_SHARE * counts.sum():
        raise InputError(
            f"The labels {quote_some(labels)} are about equally common: name the risky one with --positive."
        )
    return int(counts.argmin())


def quote_some(names: Sequence[str], most: int = 8) -> str:
    shown = ", ".join(f'"{name}"' for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"
