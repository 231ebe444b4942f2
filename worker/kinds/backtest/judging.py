"""A back-test's last task: comparing predictions with observed outcomes by month, version and grade."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TypeVar

import numpy as np

from svmq.core.arrays import Ints
from svmq.core.backtest.findings import FINDINGS
from svmq.core.backtest.matched import Matched
from svmq.core.backtest.matching import UNMET, Met
from svmq.core.errors import InputError
from svmq.core.evidence.segments import reference_notes, reference_of
from svmq.core.model.card import ModelCard
from svmq.core.specs.results import BacktestResult, Period, TestedGrade, TestedVersion
from svmq.store.ledger.outcomes import JobDone, Outcome
from svmq.store.registry.pinned import PinnedModel
from svmq.store.registry.succession import withdrawals
from svmq.store.rows.segments import read_segments
from svmq.worker.context import TaskContext
from svmq.worker.kinds.backtest.outcomes import BacktestPlan, ShardOutcomes
from svmq.worker.kinds.backtest.runs import card_of
from svmq.worker.kinds.backtest.searching import load_index
from svmq.worker.kinds.kind import refusing_as_the_request_would
from svmq.worker.kinds.shards import total_rows

Key = TypeVar("Key")


@refusing_as_the_request_would
def run_judge(context: TaskContext) -> Outcome:
    plan, (index, places, kept) = BacktestPlan.model_validate(context.job.plan), load_index(context)
    met, latest, searches = Met.none(len(index)), plan.as_of is not None, context.finished("search")
    first, arrays = context.resume() or (0, met.to_arrays())
    met.offer_saved(arrays, latest)
    for place in range(first, len(searches)):
        met.offer_saved(context.load_result(searches[place])[1], latest)
        if context.should_pause():
            return context.pause(place + 1, met.to_arrays())
    met = met.carried_forward(index)
    if not len(matched := np.flatnonzero(met.runs != UNMET)):
        raise InputError(_describe_no_match(plan))
    met = met.take(matched)
    judged = Matched.of(plan.labels, met, index.observed[matched])
    with context.store.database.read() as session:
        withdrawn = withdrawals(session, name := context.job.model)
        pinned = {run.version: PinnedModel.resolve(session, f"{name}:{run.version}") for run in plan.runs}
        cards = {number: card_of(session, name, number) for number in pinned}

    def tested(rows: Ints, version: int) -> TestedVersion:
        return judged.take(rows).test_version(version, pinned[version].load(context.store.files))

    months = [(f"{run.day:%Y-%m}", run.version) for run in plan.runs]
    periods = [
        Period(period=month, **dict(tested(rows, number)))
        for (month, number), rows in _grouped(months, met.runs)
    ]
    versions = [tested(rows, number) for number, rows in _grouped([v for _, v in months], met.runs)]
    grades = _test_grades(plan, cards, met, judged)
    latest_card = cards[versions[-1].version]
    words = FINDINGS[latest_card.task]
    findings, finished = words.list_all(versions, periods, grades), context.finished("outcomes")
    shards = [ShardOutcomes.model_validate(shard.result) for shard in finished]
    totals = total_rows(finished, shards, plan.input.layout.rows)
    cells = plan.input.gathered(context.store.files, finished, [shard.texts for shard in shards])
    segments = []
    if plan.by and cells:
        markers = [marker for card in cards.values() for marker in card.missing]
        of_rows = read_segments(cells.with_missing(markers), plan.by).take(places[matched])
        segments = judged.segments(plan.by, of_rows, reference_of(plan.by, plan.reference))
    # The verdict is about the latest version that is not withdrawn, since that one can still be acted on.
    last = max(versions, key=lambda each: (each.version not in withdrawn, each.version))
    result = BacktestResult(
        model=context.job.model,
        version=last.version,
        positive=latest_card.positive,
        task=latest_card.task,
        data=plan.input.summary(),
        rows=plan.input.layout.rows,
        rejected=totals.rejected,
        rejections=totals.rejections,
        runs=len(plan.runs),
        matched=len(matched),
        unmatched=len(index) - len(matched),
        repeated=kept - len(index),
        open=sum(shard.open for shard in shards),
        metrics=judged.metrics(),
        overall=judged.test_level(),
        periods=periods,
        versions=versions,
        grades=grades or None,
        segments=segments,
        evidence=judged.evidence(),
        verdict=words.verdict(last, findings),
        findings=findings,
        notes=[*plan.input.layout.notes, *plan.notes, *reference_notes(segments, plan.reference)],
    )
    return JobDone(result)


def _grouped(keys: Sequence[Key], of_rows: Ints) -> Iterator[tuple[Key, Ints]]:
    """Group the rows by key, and yield (key, row indices) in key order. Row i has `keys[of_rows[i]]`."""
    distinct = sorted(set(keys))  # type: ignore[type-var]
    place_of = {key: at for at, key in enumerate(distinct)}
    places = np.array([place_of[key] for key in keys], np.int32)[of_rows]
    members = np.split(np.argsort(places, kind="stable"), np.cumsum(np.bincount(places))[:-1])
    return ((key, rows) for key, rows in zip(distinct, members, strict=False) if len(rows))


def _test_grades(
    plan: BacktestPlan, cards: Mapping[int, ModelCard], met: Met, judged: Matched
) -> list[TestedGrade]:
    """Test each grade's predicted risk against outcomes, safest first.

    Grades with the same name are pooled across versions.
    """
    of_runs = [["", *(each.grade for each in cards[run.version].policy.grades)] for run in plan.runs]
    starts = np.cumsum([0, *map(len, of_runs)])
    groups = _grouped([name for names in of_runs for name in names], starts[met.runs] + met.grades + 1)
    grades = [
        TestedGrade(grade=name, **dict(judged.take(rows).test_level())) for name, rows in groups if name
    ]
    return sorted(grades, key=lambda grade: grade.stated)


def _describe_no_match(plan: BacktestPlan) -> str:
    first, last = plan.runs[0].day, plan.runs[-1].day
    also = f', and that its "{plan.as_of}" is not before the decisions' if plan.as_of else ""
    return (
        f"No outcome in {plan.input.name} matches a decision of the {len(plan.runs):,} published "
        f"{'run' if len(plan.runs) == 1 else 'runs'} from {first} to {last}: check that its "
        f'"{plan.id_column}" is written as the scores\' ids are{also}. {" ".join(plan.notes)}'
    ).rstrip()
