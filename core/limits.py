"""The stated limits. Input past one of them is refused at once."""

from typing import NamedTuple

from svmq.core.errors import InputError

MAX_CLASSES = 100
MAX_SPECIAL_VALUES = 30
MAX_WORDS = 10
MAX_BINS = 100
# A number has about 128 ranges unless its bins are merged, and an export of those must serve as `--bins`.
MAX_RANGES = 256
# These keep every process of a training under 4 GB. Making the folds takes up to about 70 bytes a row, and a
# fit maps one or two bytes a cell.
MAX_TRAINING_ROWS = 40_000_000
MAX_TRAINING_CELLS = 1_000_000_000
# The kernels that keep support vectors hold every row in memory.
MAX_KERNEL_ROWS = 2_000_000
MAX_KERNEL_CELLS = 50_000_000
MAX_INTERACTIONS = 1_000
MAX_EVALUATION_PROBABILITIES = 20_000_000
MAX_OUTCOME_ROWS = 10_000_000
MAX_SEGMENTS = 200
MAX_FOLDS = 2_000
MAX_CANDIDATES = 500
MAX_VALIDATION_TASKS = 10_000
MAX_SHARD_ROWS = 100_000
# A slow core does this many multiply-adds a second. Work is cut to fit the time limit at that pace.
WORK_PER_SECOND = 2_000_000_000

MAX_BODY_BYTES = 4_000_000
MAX_MODEL_FILE_BYTES = 1_000_000_000
MAX_JSON_DEPTH = 16
MAX_PREDICTION_ROWS = 1_000
MAX_EXPLAINED_ROWS = 100


class RowLimit(NamedTuple):
    """The most rows and cells that one purpose allows, with advice for a file that has more."""

    rows: int
    cells: int | None
    purpose: str
    advice: str

    def check(self, name: str, rows: int, columns: int, whole: bool = True) -> None:
        """Raise InputError if the file is too large. `whole` is false while it is still being read."""
        if rows > self.rows or (self.cells and rows * columns > self.cells):
            cells = f" and {self.cells:,} cells" if self.cells else ""
            raise InputError(
                f"{name} has {'' if whole else 'at least '}{rows:,} rows of {columns:,} columns, and "
                f"{self.purpose} is limited to {self.rows:,} rows{cells}: {self.advice}."
            )


TRAINING_LIMIT = RowLimit(MAX_TRAINING_ROWS, MAX_TRAINING_CELLS, "training", "train on a sample")
KERNEL_LIMIT = RowLimit(
    MAX_KERNEL_ROWS, MAX_KERNEL_CELLS, "that kernel", "train on a sample, or use --kernel auto"
)
# This is the limit with two classes. More classes lower it.
EVALUATION_LIMIT = RowLimit(MAX_EVALUATION_PROBABILITIES // 2, None, "an evaluation", "give a sample")
OUTCOME_LIMIT = RowLimit(MAX_OUTCOME_ROWS, None, "a back-test", "test a shorter time")
