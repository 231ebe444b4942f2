"""Listing what each of a binner's bins holds, as a card names it."""

from collections.abc import Collection, Iterator, Sequence

from svmq.core.data.features import CategoryFeature
from svmq.core.data.names import MISSING
from svmq.core.parts.tables.bins import Binner
from svmq.core.specs.bin_rules import ANY_OTHER, BinRule, name_number


def codes_as_written(feature: CategoryFeature) -> list[int]:
    """Give the code that each one goes with. A card could not tell the text "(missing)" from a gap."""
    alike = {MISSING: feature.missing_code, ANY_OTHER: feature.unseen_code}
    return [alike.get(name, code) for code, name in enumerate((*feature.names, MISSING, ANY_OTHER))]


def name_categories(feature: CategoryFeature, bins: Sequence[int], listed: Collection[str]) -> dict[int, str]:
    """Give the codes that a card names, with their names. `bins` has each code's bin."""
    named = {
        code: name
        for code, name in enumerate(feature.names)
        if (name in listed or bins[code] != bins[-1]) and (name, bins[code]) != (MISSING, bins[-2])
    }
    return named | {feature.missing_code: MISSING, feature.unseen_code: ANY_OTHER}


def list_contents(binner: Binner, column: int) -> list[list[BinRule]]:
    """List the range and the values in each of a column's bins, as rules with no group."""
    feature = binner.features[column]
    merged = binner.merged(name := feature.name).tolist()
    if isinstance(feature, CategoryFeature):
        named = name_categories(feature, merged, binner.listed.get(name, ()))
        rules = [
            BinRule(column=name, value=named[code]) if code in named else None for code in range(len(merged))
        ]
    else:
        cuts = binner.cuts[name]
        ends = zip((None, *cuts.edges), (*cuts.edges, None), strict=True)
        values = (*map(name_number, cuts.special), *feature.words, MISSING)
        rules = [BinRule(column=name, above=above, up_to=up_to) for above, up_to in ends]
        rules += [BinRule(column=name, value=value) for value in values]
    contents: list[list[BinRule]] = [[] for _ in range(max(merged) + 1)]
    for bin, rule in zip(merged, rules, strict=True):
        contents[bin] += [rule] if rule else []
    return contents


def list_rules(binner: Binner, names: Sequence[str]) -> Iterator[BinRule]:
    """Give the rules that would make these columns' bins again."""
    for column, feature in enumerate(binner.features):
        for bin, rules in enumerate(list_contents(binner, column) if feature.name in names else (), 1):
            group = str(bin) if len(rules) > 1 else None
            yield from (rule.model_copy(update={"group": group}) for rule in rules)
