"""Shortening the names of bins that hold many categories, so that a scorecard fits on two printed pages."""

import math
from collections.abc import Sequence

from svmq.core.specs.scorecards import Characteristic

# The printed card has three columns of lines on a page. These figures allow for a wide font.
LINES_ON_TWO_PAGES, LETTERS_IN_A_LINE, LINES_OF_A_HEADING = 280, 23, 2
NAME_LENGTHS = (240, 160, 110, 66, 44, 22)
# A bin that cannot be named in full gains nothing from more than a few examples.
LETTERS_OF_EXAMPLES = 44


def longest_name(bins: Sequence[Characteristic]) -> int:
    """Give the most letters that a bin's name may have if the card is to fit."""
    room = LINES_ON_TWO_PAGES - LINES_OF_A_HEADING * len({each.column for each in bins})

    def lines(longest: int) -> int:
        return sum(math.ceil(len(name_bin(each, longest)) / LETTERS_IN_A_LINE) for each in bins)

    return next((longest for longest in NAME_LENGTHS if lines(longest) <= room), NAME_LENGTHS[-1])


def name_bin(held: Characteristic, longest: int) -> str:
    """Name all of a bin's categories if they fit, or else a few and count the rest."""
    if len(held.bin) <= longest or held.has_range or len(held.values) < 2:
        return held.bin
    # A reader looks for "(missing)" and "(any other)" first.
    values = sorted(held.values, key=lambda value: not value.startswith("("))
    name = ""
    for shown in range(1, len(values)):
        longer = f"{', '.join(values[:shown])} and {len(values) - shown:,} more"
        if name and len(longer) > min(longest, LETTERS_OF_EXAMPLES):
            break
        name = longer
    return name


def list_shortened(bins: Sequence[Characteristic]) -> list[Characteristic]:
    longest = longest_name(bins)
    return [each for each in bins if name_bin(each, longest) != each.bin]
