"""What a new version takes over from the champion, so that retraining changes only what it is told to."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Self, TypeVar

from pydantic import Field

from svmq.core.data.labels import label_key, refuse_if_it_may_mean_repaid
from svmq.core.data.names import column_key
from svmq.core.model.card import Declared, ModelCard
from svmq.core.model.form import inherit_form
from svmq.core.records import Json, Record
from svmq.core.specs.jobs import FitSpec, PointsScale
from svmq.core.specs.policy import Grades, ReasonCodes

Spec = TypeVar("Spec", bound=FitSpec)
Options = dict[str, Any]

ROLES = ("id", "weight", "group", "time", "benchmark")
_KINDS = ("ignore", "categorical", "numeric", "protected")


class Fair(Record):
    """A scorecard's calibration `slope`, as validation found it on the file with this hash."""

    sha256: str
    slope: float


class Predecessor(Record):
    """The version that a new one inherits from.

    `form` has the kernel options that the user set for it, and `params` the values it was fitted with.
    If svmq chose its columns, they are `chosen`.
    """

    ref: str
    target: str
    positive: str | None
    cutoff: float
    points: PointsScale
    missing: tuple[str, ...]
    id: str | None
    weight: str | None
    declared: Declared
    grades: Grades = ()
    reason_codes: ReasonCodes = ()
    base_rate: float | None = None
    form: Json = Field(default_factory=dict)
    params: Json = Field(default_factory=dict)
    chosen: tuple[str, ...] = ()
    fair: Fair | None = None
    passes_on_positive: bool = True

    @classmethod
    def of(cls, ref: str, card: ModelCard, declared: Declared, form: Json) -> Self:
        fair, calibration = None, card.policy.calibration
        if calibration and card.policy.whole_points:
            fair = Fair(sha256=card.data.sha256, slope=calibration.slope)
        return cls(
            ref=ref,
            fair=fair,
            positive=card.positive,
            id=card.id_column,
            weight=card.weight_column,
            declared=declared,
            target=card.target,
            cutoff=card.policy.cutoff,
            points=card.policy.points,
            missing=card.missing,
            grades=card.policy.grades,
            reason_codes=card.policy.reason_codes,
            base_rate=card.policy.base_rate,
            form=form,
            params=card.params,
            chosen=tuple(card.columns) if card.settings.fitting.max_columns else (),
        )

    def has_target(self, target: str) -> bool:
        return column_key(target) == column_key(self.target)

    def forming(self, spec: FitSpec) -> Options:
        """Return the inherited kernel options. Per-class weights are dropped if the target has changed."""
        options = inherit_form(spec, self.form, self.params)
        if isinstance(options.get("class_weight"), dict) and not self.has_target(spec.target or self.target):
            del options["class_weight"]
        return options

    def reading(self, spec: FitSpec, target: str, is_in_file: Callable[[str], bool]) -> Options:
        """Return the inherited options that can be settled before the labels are read.

        Each column keeps its role unless `spec` gives it another.
        """
        named = [
            target,
            *(getattr(spec, role) for role in ROLES),
            *spec.ignore,
            *spec.categorical,
            *spec.numeric,
            *spec.increasing,
            *spec.decreasing,
            # A benchmark has special values too, so giving it one does not make it a feature.
            *(name for name in spec.special if not self._has_benchmark(name)),
            *spec.protected,
        ]
        spoken_for = {column_key(name) for name in named if name is not None}

        def open_columns(*names: str | None) -> list[str]:
            return [
                name for name in names if name and column_key(name) not in spoken_for and is_in_file(name)
            ]

        options: Options = {kind: open_columns(*getattr(self.declared, kind)) for kind in _KINDS}
        # A protected column stays protected even if `spec` now lists it as numeric or categorical.
        options["protected"] = [
            name
            for name in self.declared.protected
            if is_in_file(name) and column_key(name) not in map(column_key, spec.protected)
        ]
        protected = set(map(column_key, (*options["protected"], *spec.protected)))
        options["reference"] = {
            name: group
            for name, group in self.declared.reference.items()
            if column_key(name) in protected - set(map(column_key, spec.reference))
        }
        earlier = {
            "id": self.id,
            "weight": self.weight,
            "group": self.declared.group,
            "time": self.declared.time,
            "benchmark": self.declared.benchmark,
        }
        for role, name in earlier.items():
            if open_columns(name) and getattr(spec, role) is None and (role, spec.cv) != ("time", "loo"):
                options[role] = name
        # A column that was the target or had one of those roles is ignored, and does not become a feature.
        unused = [name for name in (*earlier.values(), self.target) if name not in map(options.get, ROLES)]
        ignored = dict.fromkeys(options["ignore"] + open_columns(*unused))
        options["ignore"] = [name for name in ignored if column_key(name) not in map(column_key, spec.only)]
        options |= self._amounts(spec, target, options["ignore"], is_in_file)
        options["missing"] = [marker for marker in self.missing if marker not in spec.missing]
        if self.has_target(target) and not spec.labels:
            options["labels"] = list(self.declared.labels)
        emptied = {name for name in spec.model_fields_set if getattr(spec, name) in ((), {})}
        return {
            name: value for name, value in options.items() if value and name not in emptied
        } | self.forming(spec)

    def _has_benchmark(self, name: str) -> bool:
        return self.declared.benchmark is not None and column_key(name) == column_key(self.declared.benchmark)

    def _amounts(
        self, spec: FitSpec, target: str, ignored: Sequence[str], is_in_file: Callable[[str], bool]
    ) -> Options:
        """Give the monotonic constraints and special values of the columns that are still read as numbers."""
        unread = [
            target,
            *(getattr(spec, role) or "" for role in ROLES if role != "benchmark"),
            *ignored,
            *spec.ignore,
            *spec.categorical,
            *spec.protected,
        ]

        def unsaid(names: Iterable[str], said: Iterable[str]) -> list[str]:
            keys = set(map(column_key, [*unread, *said]))
            return [name for name in names if column_key(name) not in keys and is_in_file(name)]

        directed, special = [*spec.increasing, *spec.decreasing, spec.benchmark or ""], self.declared.special
        spelled = {column_key(name): name for name in spec.special}
        return {
            "increasing": unsaid(self.declared.increasing, directed),
            "decreasing": unsaid(self.declared.decreasing, directed),
            "special": {
                spelled.get(column_key(name), name): sorted(
                    {*special[name], *spec.special_among([name]).get(name, ())}
                )
                for name in unsaid(special, ())
            },
        }

    def unmet(self, spec: FitSpec, is_in_file: Callable[[str], bool]) -> list[str]:
        """Write a note on each thing that could not be inherited."""
        notes = [
            f'{self.ref} had the {role} column "{name}", which this file lacks.'
            for role, name in (
                ("id", self.id),
                ("weight", self.weight),
                ("benchmark", self.declared.benchmark),
            )
            if name and getattr(spec, role) is None and not is_in_file(name)
        ]
        notes += [
            f'{self.ref} had a direction for "{name}", which this file lacks.'
            for name in (*self.declared.increasing, *self.declared.decreasing)
            if not is_in_file(name)
        ]
        left_out = [*(getattr(spec, role) or "" for role in ROLES), *spec.ignore, *spec.protected]
        if (
            (name := self.declared.benchmark)
            and is_in_file(name)
            and not any(map(self._has_benchmark, left_out))
        ):
            notes.append(f'"{name}" was the benchmark of {self.ref}, and these options make it a feature.')
        if not spec.cv and self.cutoff != spec.cutoff:
            notes.append(f"The cut-off of {self.ref} needs probabilities, and --cv 0 gives none.")
        return notes

    def passed_on(self, declared: Declared, columns: Sequence[str]) -> Declared:
        """Carry forward the options for columns that this file lacks, in case a later file has them."""
        present = set(map(column_key, columns))
        earlier = {kind: getattr(self.declared, kind) for kind in (*_KINDS, "increasing", "decreasing")}
        earlier["ignore"] += tuple(
            filter(
                None, (self.id, self.weight, self.declared.group, self.declared.time, self.declared.benchmark)
            )
        )
        absent = {kind: [n for n in names if column_key(n) not in present] for kind, names in earlier.items()}
        mappings = {
            kind: getattr(declared, kind)
            | {
                name: its
                for name, its in getattr(self.declared, kind).items()
                if column_key(name) not in present
            }
            for kind in ("special", "reference")
        }
        lists = {kind: (*getattr(declared, kind), *names) for kind, names in absent.items()}
        return declared.model_copy(update=lists | mappings)

    def risky(
        self, labels: Sequence[str], shares: Sequence[float], target: str, is_libsvm: bool
    ) -> str | None:
        """Give the predecessor's risky label if it is among these labels.

        The target must be the same, since in another column a 1 may mean the opposite.
        """
        if not self.passes_on_positive:
            return None
        keys = [label_key(label) for label in labels]
        if self.positive is None or label_key(self.positive) not in keys or not self.has_target(target):
            return None
        place = keys.index(label_key(self.positive))
        if (
            self.declared.positive is None and not is_libsvm
        ):  # The predecessor guessed its risky label, perhaps wrongly.
            refuse_if_it_may_mean_repaid(labels[place], shares[place], target)
        return labels[place]

    def is_turned_round(self, labels: Sequence[str], target: str) -> bool:
        """Say whether the predecessor's risky label is now the safe one."""
        return self.has_target(target) and label_key(labels[0]) == label_key(self.positive or "")

    def deciding(self, spec: FitSpec, labels: Sequence[str], target: str) -> Options:
        """Give the options of the policy. Most carry over only if the same one of two labels is risky."""
        if not labels and self.reason_codes and "reason_codes" not in spec.model_fields_set:
            return {"reason_codes": [each.as_json() for each in self.reason_codes]}
        if len(labels) != 2 or self.positive is None:
            return {}
        options: Options = {}
        if not self.is_turned_round(labels, target):
            lists = {"grades": self.grades if spec.cv else (), "reason_codes": self.reason_codes}
            unsaid_lists = {
                name: its for name, its in lists.items() if its and name not in spec.model_fields_set
            }
            options |= {name: [each.as_json() for each in its] for name, its in unsaid_lists.items()}
            # The cut-off and the grades were chosen for probabilities at this base rate.
            if self.base_rate and spec.cv and spec.base_rate is None:
                options["base_rate"] = self.base_rate
        if (
            "cutoff" not in spec.model_fields_set
            and not spec.approve
            and self.cutoff != spec.cutoff
            and spec.cv
            and not self.is_turned_round(labels, target)
        ):
            options["cutoff"] = self.cutoff
        unsaid = {part: value for part, value in self.points if part not in spec.points.model_fields_set}
        if points := {part: value for part, value in unsaid.items() if value != getattr(spec.points, part)}:
            options["points"] = points
        return options


def with_options(spec: Spec, options: Options) -> Spec:
    """Add options to a spec. Lists and mappings are extended, and options that nobody set stay unset."""
    said = spec.model_dump(exclude_unset=True)
    for name, value in options.items():
        if isinstance(value, list):
            value = [*getattr(spec, name), *value]
        said[name] = said.get(name, {}) | value if isinstance(value, dict) else value
    return type(spec).model_validate(said)
