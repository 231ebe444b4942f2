"""A new version keeps the columns and the bins that were approved with the champion.

They are chosen afresh only if the user changes the limit that they were chosen under, or unsets them.
"""

from collections.abc import Callable
from typing import NamedTuple

from svmq.core.data.labels import quote_some
from svmq.core.data.names import column_key
from svmq.core.errors import UsageError
from svmq.core.model.inheritance import Options, Predecessor
from svmq.core.scorecard.options import with_scorecard_defaults
from svmq.core.specs.bin_rules import rules_by_column
from svmq.core.specs.jobs import FitSpec


class Approved(NamedTuple):
    """The inherited `only` and `bins` are among the `options`.

    If svmq chose the champion's columns, the model has those `columns` and no others. The file's other
    columns remain candidates, so that the evidence still shows what they would add.
    """

    options: Options
    columns: list[str]
    notes: list[str]


def inherit_approved(
    predecessor: Predecessor | None, spec: FitSpec, target: str, is_in_file: Callable[[str], bool]
) -> Approved:
    """Say what is kept. The spec must already have every other inherited option."""
    if predecessor is None:
        return Approved({}, [], [])
    said, spec, by_hand = spec.model_fields_set, with_scorecard_defaults(spec), rules_by_column(spec.bins)
    unused = {column_key(target), *spec.non_features()}

    def is_usable(name: str) -> bool:
        return column_key(name) not in unused and is_in_file(name)

    def with_those_by_hand(names: tuple[str, ...]) -> list[str]:
        usable = list(filter(is_usable, names))
        return usable and list(
            {column_key(name): name for name in filter(is_usable, (*usable, *by_hand))}.values()
        )

    only = () if "only" in said else predecessor.declared.only
    is_same_limit = "only" not in said and spec.max_columns == predecessor.params.get("max_columns")
    chosen = predecessor.chosen if is_same_limit else ()
    options: Options = {"only": with_those_by_hand(only)}
    if predecessor.params.get("max_bins") in (None, spec.max_bins) and (spec.bins or "bins" not in said):
        # Edges that were drawn around a code would be left with no rows once it is special.
        known = {column_key(name): set(codes) for name, codes in predecessor.declared.special.items()}
        recoded = [
            name for name, codes in spec.special.items() if set(codes) - known.get(column_key(name), set())
        ]
        replaced = set(map(column_key, [*by_hand, *recoded]))
        numbers, categories = (set(map(column_key, its)) for its in (spec.numeric, spec.categorical))
        options["bins"] = [
            rule.as_json()
            for name, rules in rules_by_column(predecessor.declared.bins).items()
            if is_usable(name)
            and column_key(name)
            not in replaced | (numbers if all(rule.value for rule in rules) else categories)
            for rule in rules
        ]
    absent = [name for name in chosen or only if not is_in_file(name)]
    notes = [f"{predecessor.ref} was limited to columns of which this file lacks {quote_some(absent, 20)}."]
    options, columns = {name: value for name, value in options.items() if value}, with_those_by_hand(chosen)
    if spec.max_columns and len(columns) > spec.max_columns:
        raise UsageError(
            f"With the columns that --bins adds, those of {predecessor.ref} come to {len(columns)}, and the "
            f"limit is {spec.max_columns}: --ignore one, or name them all with --only and raise the limit."
        )
    return Approved(options, columns, notes if absent else [])
