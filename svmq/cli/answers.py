"""Reading the API's JSON into the records that it was written from, so that mypy checks each field.

Each record is imported when it is first needed, because defining them all would slow `svmq --help`.
Fields that a newer service adds are ignored, and `--json` prints the answer as it came.
"""

from typing import TYPE_CHECKING

from svmq.core.records import Json

if TYPE_CHECKING:
    from svmq.api.views.audit_answers import Decision
    from svmq.api.views.job_answers import JobSummary, JobView, TaskView
    from svmq.api.views.key_answers import KeyView
    from svmq.api.views.schedule_answers import RunView, ScheduleView


def read_job(answer: Json) -> "JobView":
    from svmq.api.views.job_answers import JobView

    return JobView.model_validate(answer)


def read_job_summary(answer: Json) -> "JobSummary":
    from svmq.api.views.job_answers import JobSummary

    return JobSummary.model_validate(answer)


def read_task(answer: Json) -> "TaskView":
    from svmq.api.views.job_answers import TaskView

    return TaskView.model_validate(answer)


def read_schedule(answer: Json) -> "ScheduleView":
    from svmq.api.views.schedule_answers import ScheduleView

    return ScheduleView.model_validate(answer)


def read_run(answer: Json) -> "RunView":
    from svmq.api.views.schedule_answers import RunView

    return RunView.model_validate(answer)


def read_decision(answer: Json) -> "Decision":
    from svmq.api.views.audit_answers import Decision

    return Decision.model_validate(answer)


def read_key(answer: Json) -> "KeyView":
    from svmq.api.views.key_answers import KeyView

    return KeyView.model_validate(answer)
