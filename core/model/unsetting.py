"""`--unset` names things that a new version must not inherit."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from svmq.core.data.names import column_key, name_key
from svmq.core.errors import UsageError
from svmq.core.model.form import FORM_OPTIONS, without_kernel
from svmq.core.model.inheritance import ROLES, Predecessor
from svmq.core.specs.jobs import FitSpec, PointsScale
from svmq.core.specs.wording import POINTS_OPTIONS

_BY_COLUMN = (
    "only",
    "bins",
    "ignore",
    "categorical",
    "numeric",
    "protected",
    "increasing",
    "decreasing",
    "special",
    "reference",
)
_WHOLE = ("positive", "cutoff", "base_rate", "grades", "reason_codes", "labels")
_POINTS_PARTS = {option.replace("-", "_"): part for part, option in POINTS_OPTIONS.items()}
_OPTIONS = (*ROLES, *_BY_COLUMN, "missing", *_WHOLE, *_POINTS_PARTS, *FORM_OPTIONS)


class Unset(NamedTuple):
    """`entry` is one column, or one missing-value marker. With none, the whole option is meant."""

    option: str
    entry: str | None

    @classmethod
    def parse(cls, text: str) -> "Unset":
        name, has_entry, entry = (part.strip() for part in text.partition("="))
        spelled = name.lstrip("-").replace("-", "_").lower()
        # --approve is another way to set the cut-off, and only the cut-off is inherited.
        option = {"approve": "cutoff", "c": "C"}.get(spelled, spelled)
        if option not in _OPTIONS:
            choices = ", ".join(each.replace("_", "-") for each in _OPTIONS)
            raise UsageError(
                f'--unset takes an option that is inherited, and not "{name}": one of {choices}.'
            )
        if has_entry and not (entry and option in (*ROLES, *_BY_COLUMN, "missing")):
            raise UsageError(f'--unset cannot take "{text}": write --unset {name}.')
        return cls(option, entry or None)

    def covers(self, name: str) -> bool:
        key = name_key if self.option == "missing" else column_key
        return self.entry is None or key(self.entry) == key(name)


def forget(predecessor: Predecessor, unsets: Iterable[Unset], columns: Collection[str]) -> Predecessor:
    """Return the predecessor with the `unsets` removed. `columns` are those of the new training file.

    Unsetting an option that it lacks is not an error, so the same command still works after a promotion.
    """
    # Unset roles first: that moves their columns to `ignore`, which a later entry may unset too.
    for unset in sorted(unsets, key=lambda each: each.option not in ROLES):
        before, predecessor = predecessor, _without(predecessor, unset)
        names_a_column = unset.entry and unset.option != "missing"
        if predecessor == before and names_a_column and not any(map(unset.covers, columns)):
            raise UsageError(
                f'--unset {unset.option} names "{unset.entry}", which is not a column of this file, '
                f"and not one that {before.ref} has for that option."
            )
    return predecessor


def _without(predecessor: Predecessor, unset: Unset) -> Predecessor:
    option, declared = unset.option, predecessor.declared
    if option in FORM_OPTIONS:
        form = predecessor.form
        kept = {name: value for name, value in form.items() if name != option}
        return predecessor.model_copy(update={"form": without_kernel(form) if option == "kernel" else kept})
    if part := _POINTS_PARTS.get(option):
        points = predecessor.points.model_copy(update={part: getattr(PointsScale(), part)})
        return predecessor.model_copy(update={"points": points})
    if option == "positive":  # The policy and the constraints still need to know which label was risky.
        return predecessor.model_copy(update={"passes_on_positive": False})
    if option == "bins":
        rules = tuple(rule for rule in declared.bins if not unset.covers(rule.column))
        return predecessor.model_copy(update={"declared": declared.model_copy(update={"bins": rules})})
    if option == "only":
        chosen = tuple(name for name in predecessor.chosen if not unset.covers(name))
        predecessor = predecessor.model_copy(update={"chosen": chosen})
    is_own = option in Predecessor.model_fields
    value = getattr(predecessor if is_own else declared, option)
    if option in ROLES:
        if value is None or not unset.covers(value):
            return predecessor
        # An id or a weight would be a harmful feature, so the column stays out of the model.
        declared, left = declared.model_copy(update={"ignore": (*declared.ignore, value)}), None
    elif option in _WHOLE:
        left = FitSpec.model_fields[option].default
    elif isinstance(value, dict):
        left = {name: its for name, its in value.items() if not unset.covers(name)}
    else:
        left = tuple(name for name in value if not unset.covers(name))
    if is_own:
        return predecessor.model_copy(update={"declared": declared, option: left})
    return predecessor.model_copy(update={"declared": declared.model_copy(update={option: left})})
