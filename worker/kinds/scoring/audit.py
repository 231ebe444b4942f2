"""Finding the past decisions about one id, and recomputing each from its stored input."""

import math
from collections.abc import Iterator
from itertools import islice

import numpy as np
import pyarrow.compute as pc

from svmq.core.errors import InputError, SvmqError, TooLargeError, UsageError
from svmq.core.model.model import Model
from svmq.core.records import Json
from svmq.core.specs.jobs import Explained
from svmq.core.specs.score_columns import REASON_COLUMNS
from svmq.store.db.tables import Job
from svmq.store.formats.buffers import single_array, strings, to_mask
from svmq.store.formats.cells.cells import Cells
from svmq.store.registry import versions
from svmq.store.rows.ids import id_keys
from svmq.store.rows.output import scores_table
from svmq.store.rows.scored import ScoredRows, score_cells
from svmq.store.storage.datasets import RowRange
from svmq.store.storage.files import DamagedFileError
from svmq.store.store import Store
from svmq.worker.kinds.scoring.job import ScoringPlan
from svmq.worker.kinds.scoring.stored_scores import StoredScores

MOST_ROWS_PER_JOB = 100
# Another CPU or release may round differently. Points are stored with two decimals.
TOLERANCES = {"points": 0.02}
TOLERANCE = 1e-4
# A damaged file, or a kernel that is no longer installed, spoils one run's audit and no other's.
_DAMAGE = (DamagedFileError, InputError, UsageError)


def find_decisions(store: Store, job: Job, id_text: str) -> Iterator[Json]:
    """Yield a job's decisions about one id. If a file is damaged, `damage` says what is missing and why."""
    plan = ScoringPlan.model_validate(job.plan)
    if plan.id_column is not None:
        for found in islice(_search(store, job, plan, plan.id_column, id_text), MOST_ROWS_PER_JOB):
            yield {"file": plan.input.name, **found}


def _search(store: Store, job: Job, plan: ScoringPlan, id_column: str, id_text: str) -> Iterator[Json]:
    with store.database.read() as session:
        stored = StoredScores(session, store.files, job)
        columns = list(versions.resolve(session, plan.model.ref).card["columns"])
    wanted, unsearched, damage = id_keys(strings([id_text]))[0], 0, None
    for shard in stored.shards:
        rows = RowRange.model_validate(shard.args)
        try:
            scores = stored.table_of(shard)
        except _DAMAGE as error:
            unsearched, damage = unsearched + rows.stop - rows.start, _describe(error)
            continue
        matches = to_mask(pc.equal(id_keys(single_array(scores.column(id_column))), wanted))
        for place in np.flatnonzero(matches).tolist():
            (decided,) = scores.slice(place, 1).to_pylist()
            found = {"row": decided["row"], "stored": decided}
            try:
                cells = plan.input.cells(store.files, rows.part(rows.start + place, rows.start + place + 1))
                found["inputs"] = _inputs(columns, cells)
                store.files.get(plan.model.file)  # Verify the file: a cached model would hide damage.
                found |= _reconsider(plan, plan.model.load(store.files), cells, decided)
            except _DAMAGE as error:
                found["damage"] = f"It could not be made again. {_describe(error)}"
            yield found
    if unsearched:
        yield {"damage": f"{unsearched:,} of its rows could not be searched for this id. {damage}"}


def _describe(error: SvmqError) -> str:
    return error.summary if isinstance(error, InputError) else str(error)


def _reconsider(plan: ScoringPlan, model: Model, cells: Cells, stored: Json) -> Json:
    scored = _score_with_reasons(model, cells, "adverse" if plan.reasons == "adverse" else "all")
    (again,) = scores_table(scored, model.card, plan.model.version, stored["row"] - 1, plan.kept).to_pylist()
    # Reasons are compared only where they were published. A note may be worded otherwise by now.
    skipped = {"note"}
    if not stored.get("reason_1"):
        skipped |= set(REASON_COLUMNS)
    # Skip reason texts that are now empty. Scores stored by earlier releases may have the standard text for a
    # missing value whose reason code has no `missing_text`.
    skipped |= {name for name in stored if name.startswith("reason_text") and again.get(name) is None}
    return {
        "recomputed": again,
        "reasons": scored.reasons.of_row(0) if scored.reasons else [],
        "exact_reasons": model.predictor.reasons_are_exact if scored.reasons else None,
        "differences": [
            name for name in stored if name not in skipped and _differs(name, stored[name], again[name])
        ],
    }


def _score_with_reasons(model: Model, cells: Cells, which: Explained) -> ScoredRows:
    try:
        return score_cells(model, cells, explain=which)
    except TooLargeError:
        return score_cells(model, cells)


def _inputs(columns: list[str], cells: Cells) -> dict[str, str]:
    """Return the cells that the model read, as the file had them."""
    if cells.layout.format == "libsvm":
        row = cells.sparse(cells.layout.columns[-1])
        return {
            str(index): repr(value)
            for index, value in zip(row.indices.tolist(), row.values.tolist(), strict=True)
        }
    return {name: cells.text(name)[0].as_py() for name in columns}


def _differs(name: str, stored: object, again: object) -> bool:
    if isinstance(stored, float) and isinstance(again, float):
        return not math.isclose(stored, again, abs_tol=TOLERANCES.get(name, TOLERANCE))
    return stored != again
