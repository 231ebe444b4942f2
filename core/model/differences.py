"""Comparing two versions' cards, so that a retraining changes nothing unnoticed."""

from collections.abc import Iterable, Mapping
from typing import Any

from svmq.core.data.names import column_key, name_key
from svmq.core.model.card import ModelCard
from svmq.core.specs.differences import ChangedSetting, Differences, MovedPoints
from svmq.core.specs.wording import list_special

_NONE = "none"
_FORM_TITLES = {
    "kernel": "Kernel",
    "interactions": "Interactions allowed",
    "loss": "Loss",
    "C": "C",
    "degree": "Degree",
    "epsilon": "Epsilon",
    "coef0": "Constant term",
    "scale": "Scaling",
    "class_weight": "Class weights",
}


def find_differences(card: ModelCard, champion: ModelCard, champion_ref: str) -> Differences:
    """List how `card` differs from the champion in columns and settings.

    A setting that only one of the two has, such as a kernel's degree, is left out.
    """
    kinds, old_kinds = (
        {column_key(name): kind for name, kind in each.columns.items()} for each in (card, champion)
    )
    retyped = [
        ChangedSetting(name=f'Column "{name}"', was=old_kinds[column_key(name)], now=kind)
        for name, kind in card.columns.items()
        if old_kinds.get(column_key(name), kind) != kind
    ]
    before = _settings(champion)
    changed = [
        ChangedSetting(name=title, was=before[title], now=now)
        for title, now in _settings(card).items()
        if name_key(before.get(title, now)) != name_key(now)
    ]
    return Differences(
        against=champion_ref,
        new_columns=[name for name in card.columns if column_key(name) not in old_kinds],
        dropped_columns=[name for name in champion.columns if column_key(name) not in kinds],
        settings=[*retyped, *changed],
        **_moved_points(card, champion),
    )


def _moved_points(card: ModelCard, champion: ModelCard) -> dict[str, Any]:
    """Set two scorecards' points side by side. In each column, bins that are gone come last."""
    if card.base_points is None or champion.base_points is None:
        return {}
    old, new = (
        {(column_key(each.column), name_key(each.bin)): each for each in its.characteristics}
        for its in (champion, card)
    )
    columns = list(dict.fromkeys(column for column, _ in new | old))
    points = [
        MovedPoints(
            column=each.column,
            bin=each.bin,
            was=old[key].points if key in old else None,
            now=new[key].points if key in new else None,
        )
        for key, each in sorted(
            (new | {key: old[key] for key in old if key not in new}).items(),
            key=lambda item: columns.index(item[0][0]),
        )
    ]
    return {"points": points, "base_points": (champion.base_points, card.base_points)}


def _settings(card: ModelCard) -> dict[str, str]:
    params, policy, points = card.params, card.policy, card.policy.points
    moving = "Risk" if card.labels else "Prediction"
    settings = {
        "Target": card.target,
        "Risky label": card.positive,
        **{title: params[name] for name, title in _FORM_TITLES.items() if name in params},
        f"{moving} never falls with": _listed(card.settings.fitting.increasing),
        f"{moving} never rises with": _listed(card.settings.fitting.decreasing),
        "Scorecard": "yes" if policy.whole_points else "no",
        "Most columns": card.settings.fitting.max_columns,
        "Most bins": card.settings.fitting.max_bins,
        "Special values": _listed(list_special(card.special), "; "),
        "Missing-value markers": _listed(card.missing),
        "Id column": card.id_column,
        "Weight column": card.weight_column,
        "Protected": _listed(card.declared.protected if card.declared else ()),
        "Cut-off": policy.cutoff if card.positive and policy.calibration else None,
        "Base rate": policy.base_rate,
        "Points": f"{points.score:g} at odds of {points.odds:g}, {points.double:g} to double them",
        "Grades": ", ".join(f"{each.grade} to {each.max_probability:g}" for each in policy.grades),
        "Reason codes": _listed({each.code for each in policy.reason_codes}),
    }
    # Compare gamma only if the user set it. The default is derived from the data, so it always moves a
    # little.
    if "gamma" in params and card.declared and "gamma" in (card.declared.form or ()):
        settings["Gamma"] = params["gamma"]
    return {title: _in_words(value) for title, value in settings.items()}


def _listed(names: Iterable[str], between: str = ", ") -> str:
    return between.join(sorted(names, key=column_key))


def _in_words(value: Any) -> str:
    if isinstance(value, Mapping):
        return _listed(f"{label}={weight:g}" for label, weight in value.items())
    if isinstance(value, float):
        return f"{value:.4g}"
    return _NONE if value in (None, "") else str(value)
