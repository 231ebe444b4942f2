"""Working out a training file's labels, risky label and folds from its non-feature columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Generic

import numpy as np

from svmq.core.arrays import Floats, Ints, Mask
from svmq.core.data.examples import Examples
from svmq.core.data.folds import Folds, make_folds
from svmq.core.data.labels import choose_positive, distinct_labels, find_label, match_labels, refuse_strays
from svmq.core.data.names import column_key
from svmq.core.data.sampling import count_classes, even_sample
from svmq.core.data.table import Categories, Numbers
from svmq.core.errors import InputError, UsageError
from svmq.core.evidence.benchmarks import require_two_classes
from svmq.core.evidence.groups import require_group
from svmq.core.evidence.metrics import count_telling
from svmq.core.model.inheritance import Options, Predecessor, Spec, with_options
from svmq.core.specs.jobs import FitSpec
from svmq.core.targets.classes import Classes
from svmq.core.targets.kinds import AnyTarget
from svmq.core.targets.number import Number
from svmq.core.training.survey import Survey

# Folds are stratified on this many bands of a number, whose edges are set on a sample.
STRATA, _ROWS_FOR_STRATA = 20, 100_000


class UnclearRiskError(InputError):
    """The risky one of two `labels` was not named, and cannot be guessed from their names or frequencies."""

    def __init__(self, message: str, labels: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.labels = labels


@dataclass(frozen=True)
class Outline:
    """The columns of a training file that are not features.

    `outcomes` and `weights` cover every usable row, and the others only the rows whose weight is above zero.
    Rows of one of the `groups` stay in one fold. If a row of the file stands for several loans, it is
    repeated once for each, and `copies` marks the repeats.
    """

    outcomes: Categories | Numbers
    weights: Floats
    groups: Ints | None
    times: Floats | None
    test_from: float | None
    protected: Mapping[str, Categories]
    copies: Mask | None
    benchmark: Floats | None


@dataclass(frozen=True)
class Assembly(Generic[Spec]):
    """The labels, weights and folds of a training.

    `examples` has no features, which stay in the shards. `spec` includes the options that were `inherited`.
    """

    spec: Spec
    inherited: Options
    target: AnyTarget
    examples: Examples
    folds: Folds
    notes: list[str]
    folding: str


def assemble(
    outline: Outline, spec: Spec, survey: Survey, predecessor: Predecessor | None, is_libsvm: bool
) -> Assembly[Spec]:
    """Settle the target and the folds. Raises InputError if no fit could succeed."""
    target: AnyTarget
    if isinstance(outcomes := outline.outcomes, Numbers):
        (examples, target), inherited = _settle_number(outcomes, outline, spec, survey.target), Options()
    else:
        examples, inherited = _settle_classes(outcomes, outline.weights, spec, survey, predecessor, is_libsvm)
        target = Classes(column=survey.target, labels=examples.labels)
    inherited |= predecessor.deciding(spec, examples.labels, survey.target) if predecessor else {}
    folds, notes = _fold(outline, examples, spec)
    _check_references(spec.reference, survey.inherited.get("reference", {}), outline.protected)
    return Assembly(
        with_options(spec, inherited), inherited, target, examples, folds, notes, _describe(folds, spec)
    )


def _settle_number(
    outcomes: Numbers, outline: Outline, spec: FitSpec, column: str
) -> tuple[Examples, Number]:
    """Describe the target from the rows that may be trained on."""
    kept = slice(None) if (outline.weights > 0).all() else outline.weights > 0
    numbers, weights = outcomes.values[kept], outline.weights[kept]
    if not len(numbers):
        raise InputError(f'No row has both a number in the target "{column}" and a weight above zero.')
    tested = _tested_rows(outline, spec)
    training = slice(None) if tested is None else ~tested
    target = Number.of(column, numbers[training], weights[training])
    target.require_suited(spec)
    return Examples({}, np.zeros(len(numbers), np.int8), weights, (), numbers), target


def _settle_classes(
    classes: Categories,
    weights: Floats,
    spec: FitSpec,
    survey: Survey,
    predecessor: Predecessor | None,
    is_libsvm: bool,
) -> tuple[Examples, Options]:
    """Settle the labels and the risky one, and say whether that was inherited."""
    target = survey.target
    labels, rows = distinct_labels(classes, target), slice(None) if (weights > 0).all() else weights > 0
    of_names = match_labels(Categories(np.arange(len(classes.names)), classes.names), labels)
    truth = of_names.astype(np.int8)[classes.codes[rows]]
    counts = count_classes(truth, len(labels))
    if not counts.all():
        raise InputError(f'Every row of class "{labels[int(counts.argmin())]}" has a weight of zero.')
    if not spec.labels:
        refuse_strays(labels, counts, target)
    if len(labels) > 2 and (spec.positive is not None or spec.cutoff != 0.5):
        raise InputError(f'--positive and --cutoff need two classes, and "{target}" has {len(labels)}.')
    if len(labels) > 2 and spec.policy_options:
        raise InputError(f'--{spec.policy_options[0]} needs two classes, and "{target}" has {len(labels)}.')
    if len(labels) > 2 and (spec.increasing or spec.decreasing):
        raise InputError(
            f'A direction is about the risky one of two classes, and "{target}" has {len(labels)}.'
        )
    if spec.benchmark:
        require_two_classes(len(labels), target)
    inherited: Options = {}
    if len(labels) == 2:
        shares, positive = (counts / len(truth)).tolist(), spec.positive
        if (
            positive is None
            and predecessor
            and (positive := predecessor.risky(labels, shares, target, is_libsvm))
        ):
            inherited["positive"] = positive
        place = (
            _guess_positive(labels, shares, target, is_libsvm)
            if positive is None
            else find_label(positive, labels, "--positive")
        )
        if place == 0:
            truth, labels = 1 - truth, labels[::-1]
    if (
        predecessor
        and {"increasing", "decreasing"} & survey.inherited.keys()
        and predecessor.is_turned_round(labels, target)
    ):
        raise InputError(
            f'The risky label is now "{labels[1]}", which would turn the inherited directions round.'
        )
    examples = Examples({}, truth, weights[rows], labels)
    examples.class_weights(spec.class_weight)  # This refuses a label that is not there.
    return examples, inherited


def _guess_positive(labels: Sequence[str], shares: Sequence[float], target: str, is_libsvm: bool) -> int:
    try:
        return choose_positive(labels, shares, target, is_libsvm)
    except InputError as error:
        raise UnclearRiskError(str(error), labels) from error


def _check_references(
    references: Mapping[str, str], inherited: Mapping[str, str], protected: Mapping[str, Categories]
) -> None:
    """Refuse a reference group that the file lacks. An inherited one gets only a note, later."""
    groups = {column_key(name): column.names for name, column in protected.items()}
    for column, wanted in references.items():
        if column in inherited:
            continue
        if column_key(column) not in groups:
            raise UsageError(f'--reference names "{column}", so it needs --protected with that column.')
        require_group(column, wanted, groups[column_key(column)])


def _describe(folds: Folds, spec: FitSpec) -> str:
    kept_together = f", each {spec.group or spec.id} in one" if folds.groups is not None else ""
    how = f"forward in {spec.time}" if folds.forward else "at random"
    return f"{len(folds):,} folds {how}{kept_together}"


def _fold(outline: Outline, examples: Examples, spec: FitSpec) -> tuple[Folds, list[str]]:
    groups, times, notes, tested = outline.groups, outline.times, [], _tested_rows(outline, spec)
    if groups is not None and spec.group is None:
        notes.append(f'Some rows share their "{spec.id}", so validation keeps each one\'s rows together.')
    if tested is not None and examples.labels:
        _check_test_rows(tested, examples, str(spec.test_from))
    rows = slice(None) if tested is None else ~tested
    its_groups = None if groups is None else groups[rows]
    its_times = None if times is None else times[rows]
    rng = np.random.default_rng(spec.seed)
    folds, fewer = make_folds(_strata(examples)[rows], examples.labels, spec.cv, rng, its_groups, its_times)
    return folds if tested is None else folds.with_test(tested, groups), notes + fewer


def _strata(examples: Examples) -> Ints:
    if (numbers := examples.numbers) is None:
        return examples.truth
    edges = np.quantile(
        numbers[even_sample(len(numbers), _ROWS_FOR_STRATA)], np.arange(1, STRATA) / STRATA, method="lower"
    )
    return np.searchsorted(np.unique(edges), numbers).astype(np.int8)


def _tested_rows(outline: Outline, spec: FitSpec) -> Mask | None:
    if outline.times is None or outline.test_from is None:
        return None
    tested = outline.times >= outline.test_from
    if not tested.any() or tested.all():
        raise InputError(
            f"No row is {'before' if tested.any() else 'as late as'} --test-from {spec.test_from}."
        )
    return tested


def _check_test_rows(tested: Mask, examples: Examples, since: str) -> None:
    if not (counts := count_classes(examples.truth, len(examples.labels), ~tested)).all():
        raise InputError(f'No row before --test-from {since} is "{examples.labels[int(counts.argmin())]}".')
    if not count_telling(examples.truth[tested]):
        raise InputError(
            f"The rows from --test-from {since} on all have one label, so they can test nothing."
        )
