"""A new version keeps the columns and the bins that were approved with the champion.

They are chosen afresh only if the user changes the limit that they were chosen under, or unsets them.
"""

from collections.abc import Callable

from svmq.core.data.labels import quote_some
from svmq.core.data.names import column_key
from svmq.core.model.inheritance import Options, Predecessor
from svmq.core.scorecard.options import with_scorecard_defaults
from svmq.core.specs.bin_rules import rules_by_column
from svmq.core.specs.jobs import FitSpec


def inherit_approved(
    predecessor: Predecessor, spec: FitSpec, target: str, is_in_file: Callable[[str], bool]
) -> tuple[Options, list[str]]:
    """Give the inherited `only` and `bins`, and a note on any column that the file lacks.

    The spec must already have every other inherited option.
    """
    said, spec = spec.model_fields_set, with_scorecard_defaults(spec)
    unused = {column_key(target), *spec.non_features()}

    def is_usable(name: str) -> bool:
        return column_key(name) not in unused and is_in_file(name)

    options: Options = {}
    by_hand = rules_by_column(spec.bins)
    is_same_limit = predecessor.chosen and spec.max_columns == predecessor.params.get("max_columns")
    columns = () if "only" in said else predecessor.chosen if is_same_limit else predecessor.declared.only
    if usable := list(filter(is_usable, columns)):
        named = {column_key(name): name for name in (*filter(is_usable, by_hand), *usable)}
        options["only"] = list(named.values())
    if predecessor.params.get("max_bins") in (None, spec.max_bins) and (spec.bins or "bins" not in said):
        replaced = set(map(column_key, by_hand))
        numbers, categories = (set(map(column_key, its)) for its in (spec.numeric, spec.categorical))
        options["bins"] = [
            rule.as_json()
            for name, rules in rules_by_column(predecessor.declared.bins).items()
            if is_usable(name)
            and column_key(name)
            not in replaced | (numbers if all(rule.value for rule in rules) else categories)
            for rule in rules
        ]
    absent = [name for name in columns if not is_in_file(name)]
    notes = [f"{predecessor.ref} was limited to columns of which this file lacks {quote_some(absent, 20)}."]
    return {name: value for name, value in options.items() if value}, notes if absent else []
