"""Turning the rules of `--bins` into a binner's cuts and groups."""

import math
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import TypeAlias

import numpy as np

from svmq.core.data.features import CategoryFeature, NumberFeature
from svmq.core.data.names import MISSING, code_key, match_columns, name_key
from svmq.core.data.table import Categories, Levels
from svmq.core.errors import InputError
from svmq.core.parts.tables.bins import Binner, Cuts
from svmq.core.scorecard.contents import codes_as_written
from svmq.core.specs.bin_rules import ANY_OTHER, BinRule, rising_ranges, rules_by_column

Rules: TypeAlias = Mapping[str, Sequence[BinRule]]
"""Some columns' rules, under the names that the binner has for them."""


def rules_among(rules: Iterable[BinRule], columns: Collection[str]) -> dict[str, list[BinRule]]:
    """Gather the rules of each of these columns that has any. Names are matched as a file's headers are."""
    gathered = rules_by_column(rules)
    return {
        column: gathered[name] for name, its in match_columns(gathered, columns).items() for column in its
    }


def number_in(text: str) -> float | None:
    with suppress(ValueError):
        return number if math.isfinite(number := float(text)) else None
    return None


def admitting(fine: Binner, rules: Rules) -> Binner:
    """Add the rules' edges and categories to the fine bins, so that each rule covers whole ones."""
    features, cuts = list[NumberFeature | CategoryFeature](), dict(fine.cuts)
    for feature in fine.features:
        its = rules.get(feature.name, ())
        if isinstance(feature, CategoryFeature):
            named = [rule.value for rule in its if rule.value not in (None, MISSING, ANY_OTHER)]
            new = [name for name in named if name and _code_of(feature, name) == feature.unseen_code]
            features.append(CategoryFeature(**feature.model_dump() | {"names": (*feature.names, *new)}))
            continue
        edges = sorted({*cuts[feature.name].edges, *_edges(its)})
        cuts[feature.name] = cuts[feature.name].with_edges(edges)
        # A gap that the modeller has placed must not count as the median, even if training has none.
        is_placed = any(rule.value == MISSING and rule.group for rule in its)
        features.append(feature.model_copy(update={"flags_missing": feature.flags_missing or is_placed}))
    return Binner(features=features, cuts=cuts)


def following(fine: Binner, rules: Rules) -> Binner:
    """Give those columns exactly the bins of their rules. The fine binner must be `admitting` them."""
    cuts, groups, listed = dict(fine.cuts), {}, {}
    for feature in fine.features:
        if not (its := rules.get(feature.name)):
            continue
        keys: list[Hashable]
        if isinstance(feature, CategoryFeature):
            keys = _keys_of_categories(feature, its)
            order, codes = [*map(_key, its), *keys], {_code_of(feature, rule.name) for rule in its}
            listed[feature.name] = [name for code, name in enumerate(feature.names) if code in codes]
        else:
            cuts[feature.name] = cuts[feature.name].with_edges(_edges(its))
            order = keys = _keys_of_numbers(feature, cuts[feature.name], its)
        numbers = {key: at for at, key in enumerate(dict.fromkeys(order))}
        groups[feature.name] = [numbers[key] for key in keys]
    return fine.changed(cuts=cuts, groups=groups, listed=listed)


def _key(rule: BinRule) -> Hashable:
    """Give a key that the rules of one bin share."""
    return name_key(rule.group) if rule.group else rule


def _bins_of_ranges(rules: Sequence[BinRule]) -> dict[Hashable, float]:
    """Give the upper edge of each bin that has a range, in rising order."""
    return {_key(rule): rule.high for rule in rising_ranges(rules)}


def _edges(rules: Sequence[BinRule]) -> list[float]:
    return list(_bins_of_ranges(rules).values())[:-1]


def _keys_of_numbers(feature: NumberFeature, cuts: Cuts, rules: Sequence[BinRule]) -> list[Hashable]:
    named: dict[str | float | None, BinRule] = {}
    for rule in (rule for rule in rules if rule.value is not None):
        named |= dict.fromkeys([name_key(rule.name), number_in(rule.name)], rule)
    values = [*cuts.special, *map(name_key, (*feature.words, MISSING))]
    return [*_bins_of_ranges(rules), *(_key(named[each]) if each in named else (each,) for each in values)]


def _keys_of_categories(feature: CategoryFeature, rules: Sequence[BinRule]) -> list[Hashable]:
    """A category that no rule names goes with `(any other)`, and a gap has its own bin unless it is named."""
    named: dict[int, BinRule] = {}
    for rule in rules:
        assert rule.value is not None
        if _key(first := named.setdefault(_code_of(feature, rule.value), rule)) != _key(rule):
            raise InputError(
                f'The bins of "{feature.name}" overlap: "{first.value}" and "{rule.value}" are one category.'
            )
    keys = {code: _key(rule) for code, rule in named.items()}
    keys.setdefault(feature.missing_code, (MISSING,))
    rest = keys.get(feature.unseen_code, (ANY_OTHER,))
    return [keys.get(code, rest) for code in codes_as_written(feature)]


def _code_of(feature: CategoryFeature, value: str) -> int:
    if value in (MISSING, ANY_OTHER):
        return feature.missing_code if value == MISSING else feature.unseen_code
    return int(feature.encode(Categories(np.zeros(1, np.int32), (value,)))[0])


def list_unmet(rules: Rules, levels: Mapping[str, Levels]) -> list[str]:
    """Name the categories and words of the rules that no training row has, as "column: value"."""
    unmet = []
    for column, its in rules.items():
        seen = {*map(code_key, (*levels.get(column, Levels(())).names, MISSING, ANY_OTHER))}
        is_a_number = any(rule.value is None for rule in its)
        texts = (
            rule.value
            for rule in its
            if rule.value and not (is_a_number and number_in(rule.value) is not None)
        )
        unmet += [f"{column}: {text}" for text in texts if code_key(text) not in seen]
    return unmet
