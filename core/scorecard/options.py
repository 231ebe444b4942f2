"""What `--scorecard`, `--only` and `--bins` mean in terms of a training's other options."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from svmq.core.data.names import column_key
from svmq.core.errors import UsageError
from svmq.core.scorecard.rules import number_in
from svmq.core.specs.bin_rules import BinRule, rules_by_column
from svmq.core.specs.jobs import FitSpec

SCORECARD = {"kernel": ("additive",), "interactions": (0,), "max_columns": 15, "max_bins": 8}

Spec = TypeVar("Spec", bound=FitSpec)


def with_scorecard_defaults(spec: Spec) -> Spec:
    """Fill in the parts of `--scorecard` that the spec does not overrule."""
    parts = {name: value for name, value in SCORECARD.items() if spec.scorecard and not getattr(spec, name)}
    return spec.model_copy(update=parts)


def split_columns(entries: Iterable[str], is_in_file: Callable[[str], bool]) -> tuple[str, ...]:
    """Split each entry at its commas, unless it is the name of a column as it stands."""
    pieces = (piece for entry in entries for piece in ([entry] if is_in_file(entry) else entry.split(",")))
    return tuple(piece.strip() for piece in pieces if piece.strip())


def refuse_other_roles(spec: FitSpec, target: str) -> None:
    """Raise UsageError if `--only` names a column that cannot be a feature."""
    taken = spec.non_features() | {column_key(target): "target"}
    for name in spec.only:
        if option := taken.get(column_key(name)):
            raise UsageError(f'--only names "{name}", which is --{option} and so cannot be a feature.')


def rules_in_use(spec: FitSpec) -> dict[str, list[BinRule]]:
    """Gather the rules by column, without those of columns that other options leave out."""
    unused, only = spec.non_features(), set(map(column_key, spec.only))
    return {
        name: rules
        for name, rules in rules_by_column(spec.bins).items()
        if column_key(name) not in unused and (not only or column_key(name) in only)
    }


def with_kinds_of_bins(spec: Spec) -> Spec:
    """Declare a column with ranges as a number, and any other column with bins as a category."""
    numbers, categories = [*spec.numeric, *spec.amounts], list(spec.categorical)
    for name, rules in rules_in_use(spec).items():
        has_ranges = any(rule.value is None for rule in rules)
        if column_key(name) in map(column_key, categories if has_ranges else numbers):
            has, needs = ("are ranges", "a category") if has_ranges else ("have no range", "a number")
            raise UsageError(f'The bins of "{name}" {has}, and other options make that column {needs}.')
        (numbers if has_ranges else categories).append(name)
    return spec.model_copy(update={"numeric": numbers, "categorical": categories})


def special_in_bins(spec: FitSpec) -> dict[str, list[float]]:
    """Give the special values of the columns whose rules name a number beside their ranges."""
    markers, spelled = set(map(number_in, spec.missing)), {column_key(name): name for name in spec.special}
    found = {}
    for name, rules in rules_in_use(spec).items():
        numbers = (number_in(rule.value) for rule in rules if rule.value)
        codes = [number for number in numbers if number is not None and number not in markers]
        if codes and any(rule.value is None for rule in rules):
            declared = spelled.get(column_key(name), name)
            found[declared] = [*spec.special.get(declared, ()), *codes]
    return found
