"""The order of a training's stages, which is a function of its plan and the choices so far."""

from svmq.core.ensemble.candidates import Candidate
from svmq.core.parts.kernel.settings import KernelChoice, KernelSettings
from svmq.core.parts.laplacian.settings import LaplacianSettings
from svmq.core.parts.tables.settings import TableSettings
from svmq.core.specs.jobs import SearchSpec, TrainSpec
from svmq.core.targets.classes import Classes
from svmq.core.training.plan import TrainingPlan
from svmq.core.training.stages import next_stage
from svmq.core.training.steps import FitStep, Proposal, Ranking, Selection

RBF = KernelChoice(kernel="rbf", loss="hinge")
BLEND = Candidate(
    settings=LaplacianSettings(choice=KernelChoice(kernel="laplacian", loss="squared"), C=1, gamma=1), base=0
)


def plan_of(spec, grid, companions=(), labels=("good", "bad"), rows=1000):
    return TrainingPlan.model_construct(
        spec=spec,
        grid=grid,
        companions=companions,
        target_kind=Classes(column="y", labels=labels),
        rows=rows,
        folds=spec.cv,
    )


def fits(stage):
    return [(step.fold, step.candidates) for step in stage.steps if isinstance(step, FitStep)]


def selection(winner):
    return Selection(base=0, pilots=(1, 2), entries=(), failures={}, blends={}, winner=winner)


def test_a_lone_candidate_is_fitted_on_all_rows_beside_its_folds():
    stage = next_stage(plan_of(TrainSpec(name="m", cv=2), [TableSettings()]), [])

    assert fits(stage) == [(None, (0,)), (0, (0,)), (1, (0,))]
    assert [step.kind for step in stage.steps].count("baseline") == 1
    assert (stage.closing.kind, stage.closing.winner) == ("register", 0)


def test_a_companion_is_tried_on_the_pilots_and_only_a_winner_is_fitted_on_the_rest():
    plan = plan_of(TrainSpec(name="m", cv=3), [TableSettings()], ["laplacian"])
    proposal = Proposal(base=0, blends=[BLEND], pilots=(1, 2))

    assert next_stage(plan, []).closing.part == "laplacian"
    trying = next_stage(plan, [proposal])
    assert (fits(trying), trying.closing.kind) == ([(1, (1,)), (2, (1,))], "mix")
    won, lost = (next_stage(plan, [proposal, selection(winner)]) for winner in (1, 0))
    assert (fits(won), won.closing.winner) == ([(None, (1,)), (0, (1,))], 1)
    assert (fits(lost), lost.closing.winner) == ([], 0)
    assert next_stage(plan, [Proposal(base=0)]) == lost


def test_each_companion_starts_from_the_winner_so_far():
    plan = plan_of(TrainSpec(name="m", cv=3), [TableSettings()], ["laplacian", "another"])

    closing = next_stage(plan, [Proposal(base=0, blends=[BLEND], pilots=(1, 2)), selection(1)]).closing

    assert (closing.part, closing.base) == ("another", 1)


def test_halving_gives_later_folds_to_the_survivors_and_a_path_of_c_shares_a_step():
    grid = [KernelSettings(choice=RBF, C=c, gamma=1) for c in (1, 2, 4)]
    plan = plan_of(SearchSpec(name="m", cv=3, halving=True), grid)
    rankings = [Ranking(round=at, entries=(), failures={}, advancing=(2, 0)) for at in range(3)]

    assert [fits(next_stage(plan, rankings[:done])) for done in range(4)] == [
        [(0, (0, 1, 2))],
        [(1, (0, 2))],
        [(2, (0, 2))],
        [(None, (2,))],
    ]


def test_the_classes_of_a_large_file_are_divided_among_steps():
    plan = plan_of(TrainSpec(name="m", cv=0), [TableSettings()], labels=tuple("abcde"), rows=100_000)

    assert [step.classes for step in next_stage(plan, []).steps] == [(0, 1), (2, 3), (4,)]
