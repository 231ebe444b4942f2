"""Planning another release's unfinished training again, so that it makes the model that was asked for.

The job inherits options from the same version as it did at first, even if the champion has changed since.
"""

from svmq.core.model.card import ModelCard
from svmq.core.model.form import FORM_OPTIONS, form_asked_for
from svmq.core.model.inheritance import Predecessor
from svmq.core.records import Json
from svmq.core.specs.jobs import SearchSpec, TrainSpec
from svmq.core.training.candidates import kernels_meant
from svmq.store.db.tables import Dataset, Job
from svmq.store.ledger.outcomes import Stage
from svmq.store.registry.predecessors import declared_of
from svmq.store.registry.versions import resolve
from svmq.store.store import Store
from svmq.worker.kinds.training.preparing import plan_inheriting


def plan_training_again(store: Store, job: Job, dataset: Dataset) -> Stage:
    spec_type = SearchSpec if job.kind == "search" else TrainSpec
    asked = job.plan.get("asked") or job.spec
    if "said" in job.plan:
        spec = spec_type.from_options(**job.plan["said"])
        predecessor = job.plan["predecessor"] and Predecessor.model_validate(job.plan["predecessor"])
    else:
        # The plan has no `said` or `predecessor`: 0.1.0 never stored them, and 0.2.0 dropped them once the
        # rows were read.
        inherited = job.plan.get("inherited", {})
        spec = spec_type.from_options(**_options_said(asked, inherited))
        # Release 0.1.0 left its default, the Laplacian, unnamed. In 0.2.0 `--scale rank` also implied it.
        was_laplacian = job.spec["kernel"] in ([], ["laplacian"])
        if was_laplacian and kernels_meant(spec, dataset.layout["format"] == "libsvm") != ("laplacian",):
            spec = spec.model_copy(update={"kernel": ("laplacian",)})
        predecessor = _early_predecessor(store, inherited["from"]) if inherited else None
    stage = plan_inheriting(store, job, spec, dataset, predecessor)
    job.plan = job.plan | {"asked": asked}  # A request that repeats the idempotency key is compared with it.
    return stage


def _options_said(asked: Json, inherited: Json) -> Json:
    """Work out which options the user set, from a copy of the request that has the defaults filled in.

    A kernel option counts as set if it differs from its default. Any other option counts as set unless it was
    inherited. That way an explicit default, such as `--cutoff 0.5`, still overrides the champion's value.
    """
    said = {
        name: value
        for name, value in asked.items()
        if name not in FORM_OPTIONS and (name not in inherited or (value and name != "cutoff"))
    }
    points = {
        part: value for part, value in asked["points"].items() if part not in inherited.get("points", ())
    }
    return said | {"points": points} | form_asked_for(asked)


def _early_predecessor(store: Store, ref: str) -> Predecessor:
    """Describe a version as release 0.2.0 inherited from it, which was without its options on the kernel."""
    with store.database.read() as session:
        version = resolve(session, ref)
        declared = declared_of(session, version)
    return Predecessor.of(ref, ModelCard.model_validate(version.card), declared, form={})
