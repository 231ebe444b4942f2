"""How many rows the local SVMs see, and how many one region may hold."""

MOST_ROWS = 300_000
MOST_CELLS = 15_000_000
# Up to this many rows stay one region. Beyond it regions shrink, which makes training and scoring quicker,
# until they reach the smallest size.
ONE_REGION, SMALLEST_REGION = 12_000, 4_000
# Each of many classes needs rows of its own in a region, so their regions are larger and fewer.
REGION_OF_MANY, MOST_ROWS_OF_MANY = 20_000, 80_000
# This keeps the fit of a wide region, which cannot pause, to a few seconds.
MOST_CELLS_OF_A_REGION = 4_000_000


def rows_seen(rows: int, outputs: int, columns: int = 1) -> int:
    return min(rows, MOST_ROWS if outputs == 1 else MOST_ROWS_OF_MANY, MOST_CELLS // columns)


def largest_region(columns: int = 1) -> int:
    """Give the limit for any region, which is thinned if no cut can bring it under."""
    return min(REGION_OF_MANY, MOST_CELLS_OF_A_REGION // columns)


def region_size(seen: int, outputs: int, columns: int = 1) -> int:
    """Give the number of rows above which a region is cut in two."""
    wanted = max(SMALLEST_REGION, ONE_REGION**3 // seen**2) if outputs == 1 else REGION_OF_MANY
    return min(wanted, largest_region(columns))
