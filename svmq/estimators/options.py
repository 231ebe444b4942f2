"""An estimator's parameters, as the service takes them and as a model's card records them."""

from typing import Any

from svmq.core.model.card import ModelCard
from svmq.core.records import Json
from svmq.core.specs.wording import POINTS_OPTIONS

WEIGHT_COLUMN = "sample_weight"


def options_shown_by(card: ModelCard) -> Json:
    """Give the options that the card records, so that a clone trains a model of the same form."""
    declared, policy = card.declared.as_json() if card.declared else {}, card.policy.as_json()
    form = {
        name: value[0] if isinstance(value, list) else value
        for name, value in (declared.pop("form", None) or {}).items()
        if name != "task" and (not isinstance(value, list) or len(value) == 1)  # A search may name several.
    }
    said = declared | {name: policy[name] for name in ("grades", "reason_codes", "base_rate")}
    said |= {"positive": card.positive, "missing": list(card.missing)}
    # Name the weight column, so that a clone never uses it as a feature. Weights that were passed to `fit` as
    # an argument have no column in X.
    said["weight"] = None if card.weight_column == WEIGHT_COLUMN else card.weight_column
    points = {option.replace("-", "_"): policy["points"][part] for part, option in POINTS_OPTIONS.items()}
    return (
        {name: value for name, value in said.items() if value}
        | form
        | {name: card.params[name] for name in ("cv", "seed") if name in card.params}
        | (points | {"cutoff": policy["cutoff"]} if card.labels else {})
    )


def plain(value: Any) -> Any:
    """Turn NumPy's scalars and arrays, and pandas' indexes, into Python's own values."""
    return value.tolist() if hasattr(value, "tolist") else value
