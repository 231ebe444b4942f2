"""Sentences that the terminal, the dashboard and the report share."""

from collections.abc import Mapping
from typing import Any

POINTS_OPTIONS = {"score": "points", "odds": "points-odds", "double": "points-double"}


def describe_inherited(inherited: Mapping[str, Any]) -> str:
    """As the options that would say the same."""
    options = {name: value for name, value in inherited.items() if name not in ("from", "points")}
    options |= {POINTS_OPTIONS[part]: value for part, value in inherited.get("points", {}).items()}
    if "labels" in options:
        options["labels"] = ",".join(options["labels"])
    said = [
        f"--{name} {each:g}" if isinstance(each, float) else f"--{name} {each}"
        for name, value in options.items()
        for each in (value if isinstance(value, list) else [value])
    ]
    return f"Inherited from {inherited['from']}: {', '.join(said)}."


def describe_leak(column: str) -> str:
    return (
        f'Column "{column}" gives the outcome away almost by itself. If it is only known after the outcome, '
        "the model will fail on new applicants: leave it out with --ignore."
    )
