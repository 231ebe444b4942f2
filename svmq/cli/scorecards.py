"""Printing a scorecard in the terminal, and the evidence for it in the report's own sentences.

Import this inside a command, as it loads the result records.
"""

from svmq.api.report import chosen_columns, comparisons, scorecards
from svmq.cli.outcomes import percent
from svmq.cli.terminal import show, show_facts, show_table
from svmq.core.specs.differences import Differences
from svmq.core.specs.results import Assessment, Finding

SHOWN_MOVES = 10


def show_evidence(model: Assessment) -> None:
    """Show how the columns were chosen, what that cost, and how the model compares with today's score."""
    facts: dict[str, object] = {
        "Columns": chosen_columns.describe_choice(model),
        "Gives up": _in_a_line(comparisons.given_up(model)),
        "Benchmark": _in_a_line(comparisons.benchmark(model)),
        **{
            f"Swap sets against {each.against}": _in_a_line(comparisons.swaps(each))
            for each in comparisons.list_swap_sets(model)
        },
        "Take care": _in_a_line(scorecards.contrary_points(model)),
    }
    if any(facts.values()):
        show()
        show_facts(facts)


def _in_a_line(finding: Finding | None) -> str:
    return f"{finding.headline} {finding.detail}" if finding else ""


def show_card(model: Assessment) -> None:
    if model.base_points is None:
        return
    rows = (
        (
            "" if at else column.name,
            each.bin,
            str(each.points).rjust(len("Points")),
            f"{each.rows:,}",
            percent(each.bad_rate),
        )
        for column in scorecards.columns_of(model)
        for at, each in enumerate(column.bins)
    )
    show()
    show(scorecards.describe_card(model))
    show_table(["Column", "Bin", "Points", "Training rows", "Bad rate"], rows)


def show_moves(differences: Differences) -> None:
    """Show the bins whose points moved furthest from the champion's."""
    if said := scorecards.describe_moves(differences):
        show(said)
    shared = [each for each in scorecards.list_moved(differences) if None not in (each.was, each.now)]
    furthest = sorted(shared, key=lambda each: -abs((each.now or 0) - (each.was or 0)))[:SHOWN_MOVES]
    show_table(
        ["Column", "Bin", "Was", "Now"], ((each.column, each.bin, each.was, each.now) for each in furthest)
    )
