"""Finding the past decisions about one id, and making each of them again from its stored input."""

import math
from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from svmq.core.errors import TooLargeError
from svmq.core.model.model import REASONS, Model
from svmq.core.records import Json
from svmq.store.db.tables import Job
from svmq.store.formats.buffers import scalar, single_array, to_mask
from svmq.store.formats.cells.cells import Cells
from svmq.store.rows.scored import ScoredRows, score_cells
from svmq.store.rows.scores_table import scores_table
from svmq.store.storage.datasets import RowRange
from svmq.store.store import Store
from svmq.worker.kinds.scoring.job import ScoringPlan
from svmq.worker.kinds.scoring.stored_scores import StoredScores

MOST_ROWS_PER_JOB = 100
# Another CPU or release may round differently. Points are stored with two decimals.
TOLERANCES = {"points": 0.02}
TOLERANCE = 1e-4


def find_decisions(store: Store, job: Job, id_text: str) -> Iterator[Json]:
    plan, found = ScoringPlan.model_validate(job.plan), 0
    if plan.id_column is None:
        return
    with store.database.read() as session:
        stored = StoredScores(session, store.files, job)
    for shard in stored.shards:
        scores = stored.table_of(shard)
        matches = to_mask(pc.equal(single_array(scores.column(plan.id_column)), scalar(id_text)))
        for place in np.flatnonzero(matches).tolist():
            row = shard.args["start"] + place
            cells = plan.input.cells(store.files, RowRange.model_validate(shard.args).part(row, row + 1))
            yield _reconsider(
                plan, plan.model.load(store.files), cells, scores.slice(place, 1).to_pylist()[0]
            )
            if (found := found + 1) == MOST_ROWS_PER_JOB:
                return


def _reconsider(plan: ScoringPlan, model: Model, cells: Cells, stored: Json) -> Json:
    scored = _score_with_reasons(model, cells)
    (again,) = scores_table(scored, model.card, plan.model.version, stored["row"] - 1, plan.kept).to_pylist()
    # Reasons are compared only where they were published. A note may be worded otherwise by now.
    skipped = {"note"}
    if not stored.get("reason_1"):
        skipped |= {f"{stem}_{rank + 1}" for stem in ("reason", "contribution") for rank in range(REASONS)}
    return {
        "row": stored["row"],
        "file": plan.input.name,
        "inputs": _inputs(model, cells),
        "stored": stored,
        "recomputed": again,
        "reasons": scored.reasons.of_row(0) if scored.reasons else [],
        "exact_reasons": model.explainer.exact if scored.reasons else None,
        "differences": [
            name for name in stored if name not in skipped and _differs(name, stored[name], again[name])
        ],
    }


def _score_with_reasons(model: Model, cells: Cells) -> ScoredRows:
    try:
        return score_cells(model, cells, explain="all")
    except TooLargeError:
        return score_cells(model, cells)


def _inputs(model: Model, cells: Cells) -> dict[str, str]:
    """The cells that the model read, as the file had them."""
    if cells.layout.format == "libsvm":
        row = cells.sparse(cells.layout.columns[-1])
        return {
            str(index): repr(value)
            for index, value in zip(row.indices.tolist(), row.values.tolist(), strict=True)
        }
    return {name: cells.text(name)[0].as_py() for name in model.card.columns}


def _differs(name: str, stored: object, again: object) -> bool:
    if isinstance(stored, float) and isinstance(again, float):
        return not math.isclose(stored, again, abs_tol=TOLERANCES.get(name, TOLERANCE))
    return stored != again
