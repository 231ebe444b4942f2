"""Reading the few columns of a training file that its labels, weights and folds are made from."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from svmq.core.arrays import Ints
from svmq.core.errors import UsageError
from svmq.core.specs.jobs import FitSpec
from svmq.core.specs.reading import Layout
from svmq.core.training.assembly import Outline
from svmq.core.training.survey import Survey
from svmq.store.formats.buffers import from_numpy, single_array, strings, to_mask, to_numpy
from svmq.store.formats.cells import dates, numbers
from svmq.store.formats.cells.cells import MISSING_MARKERS, Cells
from svmq.store.rows.segments import choose_groups
from svmq.store.rows.training.shard import BORROWER, COPY, LABEL, TIME, WEIGHT, protected_column


def read_outline(outline: pa.Table, spec: FitSpec, survey: Survey, layout: Layout) -> Outline:
    """Parse the labels, weights, groups and times from `outline`, the shards' outline tables concatenated."""
    classes, weights = _as_cells(outline).labels(LABEL), to_numpy(single_array(outline[WEIGHT]), np.float64)
    if not (weights > 0).all():
        outline = outline.filter(from_numpy(weights > 0))
    groups = None
    if spec.group is not None:
        groups = _as_cells(outline).categories(BORROWER, survey.group_names).codes
    elif BORROWER in outline.column_names:
        groups = _repeated_ids(outline)
    texts = outline.select([protected_column(at) for at in range(len(survey.protected))])
    protected = Cells.of_texts(texts.rename_columns(list(survey.protected)), layout, "The file")
    return Outline(
        classes=classes,
        weights=weights,
        groups=groups,
        times=to_numpy(single_array(outline[TIME]), np.float64) if spec.time else None,
        test_from=_read_time(spec.test_from, survey.time_is_dated) if spec.test_from else None,
        protected={
            name: choose_groups(protected.with_missing(spec.missing), name) for name in survey.protected
        },
        copies=to_mask(single_array(outline[COPY])) if COPY in outline.column_names else None,
    )


def _read_time(text: str, is_dated: bool) -> float:
    times = set((dates.readings(text.strip()) if is_dated else numbers.readings(text.strip())).values())
    if len(times) != 1:
        example = "a date such as 2018-10-01" if is_dated else "a number, as the --time column holds"
        raise UsageError(f'--test-from takes {example}, and not "{text}".')
    return times.pop()


def _repeated_ids(outline: pa.Table) -> Ints | None:
    """Return each row's group code, by id, or None if no id repeats. A row with no id is its own group."""
    ids = single_array(outline[BORROWER]).dictionary_encode()
    codes = to_numpy(ids.indices, np.int32)
    blank = to_mask(pc.is_in(pc.utf8_lower(ids.dictionary), strings(sorted(MISSING_MARKERS))))
    if len(blank) - blank.sum() == np.count_nonzero(~blank[codes]):
        return None
    return np.where(blank[codes], len(blank) + np.arange(len(codes)), codes)


def _as_cells(outline: pa.Table) -> Cells:
    return Cells(outline, Layout(format="csv", columns=outline.column_names), "The outline")
