"""Choosing the reference group of a `--by` or protected column, which the other groups are compared with."""

from collections.abc import Mapping, Sequence

from svmq.core.data.names import column_key
from svmq.core.errors import UsageError
from svmq.core.evidence.groups import band_of, require_group
from svmq.core.evidence.segments import reference_of
from svmq.core.model.card import ModelCard
from svmq.core.model.groups import declared_references, known_groups
from svmq.core.specs.jobs import BacktestSpec, EvaluateSpec, ScoreSpec
from svmq.store.db.tables import Dataset
from svmq.store.rows.segments import read_segments
from svmq.store.storage.datasets import RowRange
from svmq.store.storage.files import Files
from svmq.worker.kinds.shards import Input


def plan_segments(
    files: Files,
    source: Input,
    dataset: Dataset,
    spec: ScoreSpec | EvaluateSpec | BacktestSpec,
    card: ModelCard,
    protected: Sequence[str] = (),
    scheduled: bool = False,
) -> dict[str, str]:
    """Check the `--by` column, and return its reference group if the job or the version names one.

    Only the first chunk is read, which catches most columns with too many distinct values. If that chunk is
    the whole file, a reference group that is absent from it is refused too, unless the run is `scheduled`: a
    nightly run must not fail for that.
    """
    if spec.reference and not card.labels:
        raise UsageError(
            "--reference compares approval rates, and this model predicts a number: leave it out."
        )
    _refuse_other_columns(spec.reference, [spec.by or "", *protected])
    if not spec.by:
        return {}
    rows = RowRange.whole(dataset)
    cells = source.cells(files, rows.part(0, rows.chunks[0].stop)).with_missing(card.missing)
    values = read_segments(cells, spec.by).names
    if said := reference_of(spec.by, spec.reference):
        is_protected = column_key(spec.by) in map(column_key, protected)
        if len(cells) == dataset.rows and not scheduled and not is_protected:
            require_group(spec.by, said, values)
        return {spec.by: said}
    # Unlike a protected column, a --by column is never cut into bands.
    declared = reference_of(spec.by, declared_references(card))
    return {spec.by: declared} if declared and (declared in values or not band_of(declared)) else {}


def _refuse_other_columns(references: Mapping[str, str], columns: Sequence[str]) -> None:
    for name in references:
        if column_key(name) not in map(column_key, columns):
            raise UsageError(f'--reference names "{name}", whose groups this job does not compare: add --by.')


def plan_protected(spec: EvaluateSpec, card: ModelCard, protected: Sequence[str]) -> dict[str, str]:
    """Return the reference group of each protected column that has one: the job's, or else the version's."""
    references = {}
    for column in protected:
        said, groups = reference_of(column, spec.reference), known_groups(card, column)
        if said and groups:
            require_group(column, said, groups)
        if wanted := said or reference_of(column, declared_references(card)):
            references[column] = wanted
    return references
