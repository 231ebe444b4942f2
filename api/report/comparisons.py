"""The findings that compare a model with another, such as a benchmark or a baseline."""

from svmq.api.report.terms import TERMS, Terms
from svmq.api.report.wording import counted, percent
from svmq.core.specs.evidence import Comparison
from svmq.core.specs.results import Assessment, Finding
from svmq.core.specs.swaps import SwapSets


def against_today(result: Assessment) -> list[Finding | None]:
    return [_against(result), benchmark(result), *map(swaps, list_swap_sets(result))]


def list_swap_sets(result: Assessment) -> list[SwapSets]:
    """List the swap sets against the other version and against the benchmark."""
    found = result.swap_sets if result.rival else None, result.benchmark and result.benchmark.swap_sets
    return [each for each in found if each]


def benchmark(result: Assessment) -> Finding | None:
    if not (today := result.benchmark):
        return None
    terms = TERMS[result.task]
    ours, theirs = (terms.write(each[terms.metric]) for each in (today.our_metrics, today.metrics))
    more = f" Its {terms.title} is {ours} against {theirs}, on {counted(today.rows, 'row')}."
    if later := result.out_of_time and result.out_of_time.benchmark:
        difference = terms.difference(later)
        more += (
            f" Out of time the difference is {terms.signed(difference.value)} ({terms.interval(difference)})."
        )
    return _comparison(terms, _subject(result), f'the benchmark "{today.column}"', today, more)


def swaps(sets: SwapSets) -> Finding:
    rate = f"If both approve {percent(sets.approval_rate)}"
    headline = f'{rate}, it differs from "{sets.against}" on {percent(2 * sets.swapped_in.share)} of rows.'
    if sets.our_bad_rate is not None and sets.their_bad_rate is not None:
        headline = (
            f"{rate}, its bad rate is {percent(sets.our_bad_rate)}, against "
            f'{percent(sets.their_bad_rate)} with "{sets.against}".'
        )
    return Finding("plain", headline, _describe_swaps(sets))


def _describe_swaps(sets: SwapSets) -> str:
    swapped_in, swapped_out = (
        counted(group.rows, "row")
        + ("" if group.bad_rate is None else f" with a bad rate of {percent(group.bad_rate)}")
        for group in (sets.swapped_in, sets.swapped_out)
    )
    # Without weights, the two groups are equal to within their rounding.
    is_weighted = abs(sets.swapped_in.rows - sets.swapped_out.rows) > 1
    weighted = " The two weigh the same, as the rates follow the rows' weights." if is_weighted else ""
    return f"It newly approves {swapped_in}, and newly declines {swapped_out}.{weighted}"


def _against(result: Assessment) -> Finding | None:
    if not (rival := result.rival):
        return None
    changes = f" {rival.changed:,} of {counted(result.evidence.rows or 0, 'decision')} would change."
    if result.task == "regression":
        changes = f" It is closer on {counted(rival.now_right, 'row')}, and further on {rival.now_wrong:,}."
    return _comparison(TERMS[result.task], result.ref, rival.ref, rival, changes)


def baseline(result: Assessment) -> Finding | None:
    if not (plain := result.evidence.baseline):
        return None
    caveat = " Both read the same chosen columns." if result.dropped else ""
    if result.metrics_kind == "selection":
        caveat += " Only the SVM was tuned on these folds, so the comparison leans its way."
    terms = TERMS[result.task]
    return _comparison(terms, _subject(result), f"a {terms.baseline} regression", plain, caveat)


def given_up(result: Assessment) -> Finding | None:
    """Say what the limits on columns and bins cost, against the default model on all the candidates."""
    if not (free := result.unconstrained):
        return None
    terms, gain = TERMS[result.task], free.gain
    which = "all" if result.dropped else "the same"
    other = f"an unconstrained model of {which} {counted(free.columns, 'column')}"
    detail = (
        f"That model's {terms.title} is {terms.write(free.metrics[terms.metric])} on "
        f"{counted(free.rows, 'held-out row')} of the training data. {_gap(terms, free)}."
    )
    if gain.high < 0:
        return Finding(
            "plain", f"It gives up {terms.write(-gain.value)} of {terms.title} to {other}.", detail
        )
    if gain.low > 0:
        return Finding("good", f"It gives up nothing: it {terms.performs} better than {other}.", detail)
    return Finding("good", f"It is not shown to give up anything to {other}.", detail)


def _subject(result: Assessment) -> str:
    return "The SVM" if result.base_points is None else "The scorecard"


def _gap(terms: Terms, other: Comparison) -> str:
    difference = terms.difference(other)
    gap = f"The {terms.title} difference is {terms.signed(difference.value)}"
    return f"{gap} (95% interval {terms.interval(difference)})"


def _comparison(terms: Terms, ours: str, theirs: str, other: Comparison, more: str) -> Finding:
    gap = _gap(terms, other)
    if other.gain.low > 0:
        return Finding("good", f"{ours} {terms.performs} better than {theirs}.", f"{gap}.{more}")
    if other.gain.high < 0:
        return Finding("bad", f"{ours} {terms.performs} worse than {theirs}.", f"{gap}.{more}")
    headline = f"{ours} is not shown to be better than {theirs}."
    return Finding("doubt", headline, f"{gap}, and that interval includes zero.{more}")
