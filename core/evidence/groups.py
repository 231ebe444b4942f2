"""Naming, ordering and looking up the groups of a column, such as the age bands of a fairness report."""

import math
import re
from collections.abc import Iterable, Sequence
from itertools import pairwise

from svmq.core.data.labels import label_key, quote_some
from svmq.core.data.names import MISSING, flag_aliases
from svmq.core.errors import InputError

OTHERS = "(others)"
_NUMBER = r"-?\d+(?:\.\d+)?(?:e[+-]\d+)?"
_BAND = re.compile(rf"up to (?P<top>{_NUMBER})|over (?P<low>{_NUMBER})(?: to (?P<high>{_NUMBER}))?")


def name_bands(edges: Iterable[float]) -> list[str]:
    """Name the bands between these rising edges. The edges are rounded, and the names define the bands."""
    ends = list(dict.fromkeys(f"{float(f'{edge:g}'):.15g}" for edge in edges))
    return [
        f"up to {ends[0]}",
        *(f"over {low} to {high}" for low, high in pairwise(ends)),
        f"over {ends[-1]}",
    ]


def band_of(name: str) -> tuple[float, float] | None:
    """Return the ends of the band with this name, or None if it is no band. A band includes its upper end."""
    if not (found := _BAND.fullmatch(name)):
        return None
    return float(found["low"] or -math.inf), float(found["top"] or found["high"] or math.inf)


def proper_groups(names: Iterable[str]) -> list[str]:
    """Drop "(missing)" and "(others)", which are placeholders and not real groups of people."""
    return [name for name in names if name not in (MISSING, OTHERS)]


def in_order(names: Sequence[str]) -> list[str]:
    """Sort bands and numbers rising, and leave other names in order. Pooled values and gaps come last."""
    proper = proper_groups(names)
    starts = {name: start for name in proper if (start := _start_of(name)) is not None}
    if len(starts) == len(proper):
        proper.sort(key=starts.__getitem__)
    return [*proper, *(name for name in (OTHERS, MISSING) if name in names)]


def _start_of(name: str) -> float | None:
    if band := band_of(name):
        return band[0]
    return float(number[0]) if (number := re.match(_NUMBER, name)) else None


def find_group(wanted: str, names: Iterable[str]) -> str | None:
    """Return the group with this name or, for a number, the band that holds it."""
    by_key, key = {label_key(name): name for name in proper_groups(names)}, label_key(wanted)
    if named := by_key.get(flag_aliases(by_key).get(key, key)):
        return named
    number = float(wanted) if re.fullmatch(_NUMBER, wanted) else math.nan
    bands = {name: band for name in by_key.values() if (band := band_of(name))}
    return next((name for name, (low, high) in bands.items() if low < number <= high), None)


def require_group(column: str, wanted: str, names: Sequence[str]) -> None:
    """Raise InputError unless `--reference` names one of the column's groups."""
    if find_group(wanted, names) is None:
        groups = proper_groups(names)
        remedy = f"choose among {quote_some(groups)}" if groups else "it has none that is large enough"
        raise InputError(
            f'--reference names "{wanted}", which is not a group of column "{column}": {remedy}.',
            f'--reference names no group of column "{column}".',
        )
