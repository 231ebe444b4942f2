"""Class labels: which spellings are one label, and which label is the risky one."""

import re
from collections.abc import Sequence

import numpy as np

from svmq.core.arrays import Ints
from svmq.core.data.names import FLAG_DIGITS, flag_aliases, name_key, words_of
from svmq.core.data.sampling import count_classes
from svmq.core.data.table import Categories
from svmq.core.errors import InputError
from svmq.core.limits import MAX_CLASSES

RISKY_WORDS = {"bad", "default", "defaulted", "charged off", "written off", "delinquent", "fraud"}
SAFE_WORDS = {"good", "paid", "repaid", "fully paid", "performing"}
AFFIRMATIVES = {"1", "yes", "y", "t"}
NEGATIONS = {"not", "non", "no", "never"}
MAJORITY_SHARE = 0.6
# Each pair is a complete binary outcome, so a third label beside it is probably a stray value.
OPPOSITES = ({"0", "1"}, {"-1", "1"}, {"no", "yes"}, {"n", "y"}, {"f", "t"}, {"bad", "good"})
STRAY_SHARE = 0.02
STRAY_NUMBERS_BESIDE_OPPOSITES = 0.05
STRAY_WORDS_BESIDE_OPPOSITES = 0.1
STRAY_ROWS = 2


def label_key(label: str) -> str:
    """Return a label's `name_key`, except that `+1` and `true` are `1` and a closing full stop is dropped."""
    key = name_key(label)
    key = name_key(re.sub(r"(?<=\d)\.0{4,}$", "", key).removesuffix(".").removeprefix("+")) or key
    return FLAG_DIGITS.get(key, key)


def match_labels(column: Categories, labels: Sequence[str]) -> Ints:
    """Return each row's position in `labels`, or -1 where it has none of them."""
    positions = _positions(labels)
    return np.array([*(positions.get(label_key(name), -1) for name in column.names), -1])[column.codes]


def find_label(label: str, labels: Sequence[str], option: str) -> int:
    positions = _positions(labels)
    if label_key(label) not in positions:
        raise InputError(f'{option} names "{label}", but the labels are {quote_some(labels)}.')
    return positions[label_key(label)]


def _positions(labels: Sequence[str]) -> dict[str, int]:
    """Map each label's key to its position. Boolean labels also match their aliases (1, true, yes...)."""
    positions = {label_key(label): position for position, label in enumerate(labels)}
    return positions | {alias: positions[key] for alias, key in flag_aliases(positions).items()}


def class_spellings(column: Categories, target: str) -> dict[str, str]:
    """Map each label's key to its commonest spelling. Raise InputError if the labels cannot be classes."""
    counts = count_classes(column.codes, len(column.names), column.codes >= 0)
    spellings: dict[str, str] = {}
    for code in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]:
        spellings.setdefault(label_key(column.names[code]), column.names[code])
    numbers = _as_numbers(list(spellings))
    if numbers and len(numbers) > 2 and not all(number.is_integer() for number in numbers.values()):
        raise InputError(
            f'The target "{target}" is continuous ({len(numbers):,} different numbers), '
            "so it has no classes: choose a column of labels, or predict the number with --task regression."
        )
    if len(spellings) > MAX_CLASSES:
        cause = "looks continuous, with" if numbers else "has"
        remedy = ": predict the number with --task regression" if numbers else ""
        raise InputError(
            f'The target "{target}" {cause} {len(spellings):,} different values, '
            f"and the limit is {MAX_CLASSES} classes{remedy}."
        )
    return spellings


def distinct_labels(column: Categories, target: str) -> tuple[str, ...]:
    """Return the classes in a target column, in numeric or alphabetical order."""
    spellings = class_spellings(column, target)
    numbers = _as_numbers(list(spellings))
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


def refuse_strays(labels: Sequence[str], counts: Ints, target: str) -> None:
    """Raise InputError if a rare label looks like a typo or a loan that is still open, and not a class."""
    if not (strays := _strays([label_key(label) for label in labels], counts)):
        return
    order = np.argsort(-counts, kind="stable").tolist()
    classes = ",".join(label for place, label in enumerate(labels) if place not in strays)
    found = [f'"{labels[place]}" ({counts[place]:,})' for place in order if place in strays]
    usual = [f'"{labels[place]}" ({counts[place]:,})' for place in order if place not in strays]
    raise InputError(
        f'The target "{target}" holds {", ".join(found[:8])} beside {", ".join(usual[:8])}, which looks '
        f"like stray values and not a class. Mend those rows, or reject them with --labels {classes}. "
        "If they are real classes, name every class in --labels."
    )


def _strays(keys: Sequence[str], counts: Ints) -> list[int]:
    if len(keys) < 3:
        return []
    order, total = np.argsort(-counts, kind="stable").tolist(), counts.sum()
    pair, rest = order[:2], order[2:]
    words = [place for place, key in enumerate(keys) if _as_numbers([key]) is None]
    share = counts[rest].sum() / total
    handful = counts[rest].max() <= STRAY_ROWS and counts[pair].min() >= 5 * counts[rest].sum()
    limit = STRAY_SHARE
    if {keys[place] for place in pair} in OPPOSITES and "2" not in keys:  # 0, 1, 2 are class numbers.
        limit = STRAY_WORDS_BESIDE_OPPOSITES if set(rest) <= set(words) else STRAY_NUMBERS_BESIDE_OPPOSITES
    if handful or share < limit:
        return list(rest)
    return words if counts[words].sum() < STRAY_SHARE * total else []


def choose_positive(
    labels: Sequence[str], shares: Sequence[float], target: str, one_is_positive: bool = False
) -> int:
    """Return the position of the risky label among two, where the user has not named it.

    A 1 or a yes may also mean "repaid", so it is refused if most rows have it. LIBSVM text leaves no such
    doubt, and passes `one_is_positive`.
    """
    keys = [label_key(label) for label in labels]
    for place, key in enumerate(keys):
        if key in RISKY_WORDS or keys[1 - place] in SAFE_WORDS:
            return place
    for place, key in enumerate(keys):
        if key in AFFIRMATIVES:
            if not one_is_positive:
                refuse_if_it_may_mean_repaid(labels[place], shares[place], target)
            return place
    if max(shares) < MAJORITY_SHARE:
        raise InputError(
            f"The labels {quote_some(labels)} are about equally common: name the risky one with --positive."
        )
    return int(np.argmin(shares))


def refuse_if_it_may_mean_repaid(label: str, share: float, target: str) -> None:
    if label_key(label) not in AFFIRMATIVES:
        return
    words = set(words_of(target))
    named_good = words & SAFE_WORDS and not words & (RISKY_WORDS | NEGATIONS)
    if share > MAJORITY_SHARE or (named_good and share > 1 - MAJORITY_SHARE):
        raise InputError(
            f'"{label}" holds {share:.0%} of the target "{target}", so it may well mean the good outcome: '
            "name the risky label with --positive."
        )


def quote_some(names: Sequence[str], most: int = 8) -> str:
    shown = ", ".join(f'"{name}"' for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"
