"""What the ledger keeps as a training job's plan."""

from svmq.core.model.inheritance import Predecessor, with_options
from svmq.core.records import Json, Record
from svmq.core.specs.jobs import SearchSpec, TrainSpec
from svmq.core.training import steps
from svmq.core.training.plan import TrainingPlan
from svmq.core.training.survey import Survey
from svmq.store.ledger.outcomes import NewTask, Stage
from svmq.store.rows.training.preparation import Preparation
from svmq.store.storage.datasets import RowRange
from svmq.store.storage.files import StoredFile
from svmq.worker.kinds.shards import Input


class Prepared(Record):
    plan: TrainingPlan
    rows: StoredFile
    binning: StoredFile | None


class JobPlan(Record):
    """A training job's plan, as the ledger stores it.

    `asked` is the request with its defaults filled in, and `said` has only the options that the user set.
    Later releases read those two and `predecessor` to restart the job. `survey` is filled in once the columns
    are chosen, and `prepared` once the rows are read.
    """

    asked: Json
    said: Json
    predecessor: Predecessor | None
    input: Input
    rows: RowRange
    survey: Survey | None = None
    prepared: Prepared | None = None

    def spec(self) -> TrainSpec | SearchSpec:
        said = (SearchSpec if self.said["kind"] == "search" else TrainSpec).model_validate(self.said)
        return with_options(said, self.survey.options) if self.survey else said

    def preparation(self) -> Preparation:
        assert self.survey is not None
        return Preparation(
            self.spec(), self.survey, self.predecessor, self.input.summary(), self.input.layout
        )

    def task(self, step: str, doing: str, args: Json | None = None) -> NewTask:
        return NewTask(step, f"{self.asked['kind']} {self.asked['name']}: {doing}", args or {})

    def as_tasks(self, stage: steps.Stage) -> Stage:
        *tasks, closing = (
            self.task(each.kind, each.title, each.as_json()) for each in (*stage.steps, stage.closing)
        )
        return Stage(tasks, closing)
