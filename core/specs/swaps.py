"""Swap sets: whom our model approves and another score declines, and the reverse, as stored and shown."""

from svmq.core.records import Record


class SwapGroup(Record):
    """Some of the compared rows, with their `share` of all the weight. The `bad_rate` follows the weights.

    It has no `bad_rate` if it is empty, or if the caller may not see one.
    """

    rows: int
    share: float
    bad_rate: float | None


class Swap(Record):
    """What changes if our model takes over from the other score, when both approve the same share of rows.

    `swapped_in` are newly approved: we approve them and the other score declines them. `swapped_out` are
    newly declined. `our_bad_rate` and `their_bad_rate` are among all that each side approves, and are None
    if the caller may not see them. Rows that tie at a cut-off each count in part, so `rows` is rounded.
    """

    approval_rate: float
    swapped_in: SwapGroup
    swapped_out: SwapGroup
    both_approved: SwapGroup
    both_declined: SwapGroup
    our_bad_rate: float | None
    their_bad_rate: float | None


class SwapSets(Swap):
    """The swap sets `against` a benchmark's column, or a version such as `credit:1`.

    If `at_cutoff`, the approval rate is that of the version's own cut-off. Otherwise it is a standard one,
    as when the default cut-off declines almost nobody, or that of a cut-off that has since been adjusted.
    `standard_rates` always has the same figures at each of a few round approval rates, lowest first.
    """

    against: str
    at_cutoff: bool
    standard_rates: list[Swap]
