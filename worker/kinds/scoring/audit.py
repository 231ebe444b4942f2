"""Finding the past decisions about one id, and recomputing each from its stored input."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pyarrow.compute as pc

from svmq.core.errors import InputError, SvmqError, TooLargeError, UsageError
from svmq.core.model.model import Model
from svmq.core.records import Json
from svmq.core.specs.jobs import Explained
from svmq.core.specs.score_columns import REASON_COLUMNS
from svmq.core.targets.link import Link
from svmq.store.db.tables import Job
from svmq.store.formats.buffers import single_array, strings, to_mask
from svmq.store.formats.cells.cells import Cells
from svmq.store.formats.packing import unpack_table
from svmq.store.registry import versions
from svmq.store.rows.id_filter import may_hold
from svmq.store.rows.ids import hash_ids, id_keys
from svmq.store.rows.output import scores_table
from svmq.store.rows.scored import ScoredRows, score_cells
from svmq.store.storage.datasets import RowRange
from svmq.store.storage.files import DamagedFileError, StoredFile
from svmq.store.store import Store
from svmq.worker.kinds.scoring.plan import ScoringPlan
from svmq.worker.kinds.scoring.stored_scores import StoredScores

MOST_ROWS_PER_JOB = 100
# Another CPU or release may round differently. Points are stored with two decimals.
TOLERANCES = {"points": 0.02}
TOLERANCE = 1e-4
# A damaged file, or a kernel that is no longer installed, spoils one run's audit and no other's.
_DAMAGE = (DamagedFileError, InputError, UsageError)
# A table of scores has each row's number, and then its id.
_PLACE_OF_IDS = 1


@dataclass
class Finding:
    """One decision. `facts` are the fields that an audit shows, and `cells` is its row of the input.

    If a file is damaged, the fact `damage` says what is missing and why.
    """

    plan: ScoringPlan
    facts: Json
    cells: Cells | None = None

    def note_damage(self, error: SvmqError) -> None:
        self.facts["damage"] = f"It could not be made again. {_describe(error)}"


def find_decisions(store: Store, job: Job, id_text: str) -> list[Finding]:
    """List a job's stored decisions about one id, which `recompute` then completes."""
    plan = ScoringPlan.model_validate(job.plan)
    if plan.id_column is None:
        return []
    return list(islice(_search(store, job, plan, plan.id_column, id_text), MOST_ROWS_PER_JOB))


def _search(store: Store, job: Job, plan: ScoringPlan, id_column: str, id_text: str) -> Iterator[Finding]:
    with store.database.read() as session:
        stored = StoredScores(session, store.files, job)
    wanted, unsearched, damage = strings([id_text]), 0, None
    key, id_hash = id_keys(wanted)[0], hash_ids(wanted)
    for shard in stored.shards:
        id_filter = shard.result.get("id_filter")
        if not may_hold(store.files, id_filter and StoredFile(**id_filter), id_hash):
            continue
        rows = RowRange.model_validate(shard.args)
        try:
            packed = stored.packed(shard)
        except _DAMAGE as error:
            unsearched, damage = unsearched + rows.stop - rows.start, _describe(error)
            continue
        ids = single_array(unpack_table(packed, {_PLACE_OF_IDS}).column(id_column))
        for place in np.flatnonzero(to_mask(pc.equal(id_keys(ids), key))).tolist():
            (decided,) = unpack_table(packed, rows=slice(place, place + 1)).to_pylist()
            found = Finding(plan, {"row": decided["row"], "stored": decided})
            try:
                found.cells = plan.input.cells(
                    store.files, rows.part(rows.start + place, rows.start + place + 1)
                )
            except _DAMAGE as error:
                found.note_damage(error)
            yield found
    if unsearched:
        yield Finding(
            plan, {"damage": f"{unsearched:,} of its rows could not be searched for this id. {damage}"}
        )


def recompute(store: Store, findings: Iterable[Finding]) -> None:
    """Make the decisions again, and add their inputs, reasons and differences to their facts.

    Scoring many rows costs little more than one, so the rows of runs that were alike are scored together.
    """
    alike: defaultdict[Hashable, list[tuple[Finding, Cells]]] = defaultdict(list)
    for each in findings:
        if each.cells is not None:
            alike[each.plan.model, each.plan.reasons, each.plan.kept, each.cells.reading()].append(
                (each, each.cells)
            )
    for group in alike.values():
        together, (first, *others) = zip(*group, strict=True)
        try:
            _recompute_together(store, together, first.followed_by(others))
        except _DAMAGE as error:
            for each in together:
                each.note_damage(error)


def _recompute_together(store: Store, findings: Sequence[Finding], cells: Cells) -> None:
    plan = findings[0].plan
    with store.database.read() as session:
        columns = list(versions.resolve(session, plan.model.ref).card["columns"])
    for each, inputs in zip(findings, _inputs(columns, cells), strict=True):
        each.facts["inputs"] = inputs
    store.files.get(plan.model.file)  # Verify the file: a cached model would hide damage.
    model = plan.model.load(store.files)
    scored = _score_with_reasons(model, cells, "adverse" if plan.reasons == "adverse" else "all")
    table = scores_table(scored, model.card, plan.model.version, 0, plan.kept)
    for place, (each, again) in enumerate(zip(findings, table.to_pylist(), strict=True)):
        again["row"] = each.facts["row"]
        each.facts |= {
            "recomputed": again,
            "reasons": scored.reasons.of_row(place) if scored.reasons else [],
            "exact_reasons": model.predictor.reasons_are_exact if scored.reasons else None,
            "differences": _differences(each.facts["stored"], again, model.card.policy.link),
        }


def _describe(error: SvmqError) -> str:
    return error.summary if isinstance(error, InputError) else str(error)


def _differences(stored: Json, again: Json, link: Link | None) -> list[str]:
    # Reasons are compared only where they were published. A note may be worded otherwise by now.
    skipped = {"note"}
    if not stored.get("reason_1"):
        skipped |= set(REASON_COLUMNS)
    # Skip reason texts that are now empty. Scores stored by earlier releases may have the standard text for a
    # missing value whose reason code has no `missing_text`.
    skipped |= {name for name in stored if name.startswith("reason_text") and again.get(name) is None}
    return [
        name for name in stored if name not in skipped and _differs(name, stored[name], again[name], link)
    ]


def _score_with_reasons(model: Model, cells: Cells, which: Explained) -> ScoredRows:
    try:
        return score_cells(model, cells, explain=which)
    except TooLargeError:
        return score_cells(model, cells)


def _inputs(columns: list[str], cells: Cells) -> list[dict[str, str]]:
    """Return each row's cells that the model read, as the file had them."""
    if cells.layout.format == "libsvm":
        rows = (cells.take(np.array([place])).sparse(cells.layout.columns[-1]) for place in range(len(cells)))
        return [
            {
                str(index): repr(value)
                for index, value in zip(row.indices.tolist(), row.values.tolist(), strict=True)
            }
            for row in rows
        ]
    texts = [cells.text(name).to_pylist() for name in columns]
    return [dict(zip(columns, row, strict=True)) for row in zip(*texts, strict=True)]


def _differs(name: str, stored: object, again: object, link: Link | None) -> bool:
    if isinstance(stored, float) and isinstance(again, float):
        tolerance = TOLERANCES.get(name, TOLERANCE)
        if link:  # A regression's figures may be millions or millionths, so the tolerance takes their unit.
            tolerance *= (
                max(link.unit, abs(stored - link.centre)) if name == "prediction" else link.margin_unit
            )
        return not math.isclose(stored, again, abs_tol=tolerance)
    return stored != again
