"""Comparing a model with an existing score, on the rows that have one."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from svmq.core.arrays import Floats, Ints, Mask
from svmq.core.data.benchmarks import BenchmarkScores, Direction
from svmq.core.data.examples import Examples
from svmq.core.errors import InputError
from svmq.core.evidence.auc import Auc
from svmq.core.evidence.curves import auc_difference, roc_curve
from svmq.core.evidence.errors import Errors
from svmq.core.evidence.metrics import Judged, count_telling
from svmq.core.evidence.swaps import find_swap_sets
from svmq.core.specs.evidence import BenchmarkComparison


def require_two_classes(labels: int, target: str) -> None:
    if labels > 2:
        raise InputError(f'--benchmark needs two classes or a number, and "{target}" has {labels} classes.')


def with_direction(
    column: str, values: Floats, examples: Examples, tested: Mask | None = None
) -> BenchmarkScores:
    """Find which way a score runs. The `tested` rows have a say only if the others cannot tell."""
    scored = ~np.isnan(values)
    earlier = scored if tested is None else scored & ~tested
    direction = _direction(values, examples, earlier) or _direction(values, examples, scored)
    return BenchmarkScores(column, values, direction)


def _direction(values: Floats, examples: Examples, rows: Mask) -> Direction | None:
    if not _has_both_classes(truth := examples.truth[rows]):
        return None
    return "riskier" if Auc.of(values[rows], truth == 1, examples.weights[rows]).value >= 0.5 else "safer"


def _has_both_classes(truth: Ints) -> bool:
    return len(truth) > 0 and count_telling(truth) > 0


def compare_rankings(judged: Judged, benchmark: BenchmarkScores) -> BenchmarkComparison | None:
    """Compare how the two rank. There is no comparison unless rows of both classes have a score."""
    lacking = np.isnan(benchmark.values)
    if not _has_both_classes(judged.truth[rows := np.flatnonzero(~lacking)]):
        return None
    ours = judged.take(rows) if lacking.any() else judged
    risks = benchmark.values[rows, None] * (1 if benchmark.higher_is == "riskier" else -1)
    theirs = replace(ours, margins=risks, probabilities=None, decided=None)
    without = np.average(judged.truth[lacking], weights=judged.weights[lacking]) if lacking.any() else None
    return BenchmarkComparison(
        column=benchmark.column,
        higher_is=benchmark.higher_is,
        rows=len(rows),
        rows_without=len(lacking) - len(rows),
        bad_rate_without=without,
        metrics=theirs.ranking_metrics(),
        our_metrics=ours.ranking_metrics(),
        auc_difference=auc_difference(ours, theirs),
        roc=roc_curve(theirs.ranking),
        our_roc=roc_curve(ours.ranking),
        swap_sets=find_swap_sets(ours, theirs, benchmark.column),
    )


def compare_predictions(errors: Errors, benchmark: BenchmarkScores) -> BenchmarkComparison | None:
    if len(rows := np.flatnonzero(~np.isnan(benchmark.values))) < 2:
        return None
    ours = errors.take(rows)
    return BenchmarkComparison(
        **dict(ours.compare(replace(ours, predicted=benchmark.values[rows]))),
        column=benchmark.column,
        rows=len(rows),
        rows_without=len(benchmark.values) - len(rows),
        our_metrics=ours.metrics(),
    )


def coverage_notes(column: str, compared: BenchmarkComparison | None, which_rows: str) -> Iterator[str]:
    """Say how many of some rows, such as the "validated rows", were left out of their comparison."""
    if compared is None:
        yield f'Too few of the {which_rows} have a score in "{column}" to compare the model with it.'
    elif compared.rows_without:
        yield (
            f'The benchmark "{column}" has no score for {compared.rows_without:,} of the '
            f"{compared.rows + compared.rows_without:,} {which_rows}, so it is compared with the model on "
            f"the other {compared.rows:,}."
        )
