"""A model's *form* is its kernel and hyperparameters. A new version inherits those that the user set."""

from contextlib import suppress

from svmq.core.errors import UsageError
from svmq.core.parts.kernel.kernels import ADDITIVE, AUTO
from svmq.core.records import Json
from svmq.core.specs.jobs import GRID_AXES, FitSpec, SearchSpec
from svmq.core.training.candidates import kernels_meant, with_kernel

_FOR_ANY_KERNEL = ("task", "class_weight", "tol")
FORM_OPTIONS = (*GRID_AXES, "coef0", "scale", "scorecard", "max_columns", "max_bins", *_FOR_ANY_KERNEL)


def named_form(spec: FitSpec) -> Json:
    """Return the form options that the user set. Call this before `with_kernel`, which fills in a kernel."""
    said = spec.model_dump(mode="json", include=set(FORM_OPTIONS), exclude_unset=True)
    return {name: value for name, value in said.items() if value not in ([], None) and value is not False}


def form_asked_for(asked: Json) -> Json:
    """Recover the form from a job's stored options. They include defaults, so only other values count."""
    defaults = FitSpec.from_options(name="defaults").as_json()
    return {name: asked[name] for name in FORM_OPTIONS if asked.get(name, defaults[name]) != defaults[name]}


def form_shown_by(params: Json) -> Json:
    """Infer the form from `params`, for an imported model of an early format, which has no job.

    Only values that no default produces are taken to have been set by the user.
    """
    if params["kernel"] == ADDITIVE:
        return {} if params["interactions"] else {"interactions": [0]}
    return {} if params["kernel"] in ("blend", "laplacian") else {"kernel": [params["kernel"]]}


def without_kernel(form: Json) -> Json:
    """Drop the kernel from a form. Its settings go too, unless they imply the same kernel by themselves."""
    rest = {name: value for name, value in form.items() if name != "kernel"}
    return rest if _kernels_of(rest) == _kernels_of(form) else _for_any_kernel(form)


def inherit_form(spec: FitSpec, form: Json, params: Json) -> Json:
    """Return the options that `spec` inherits from a version with this `form` and these fitted `params`.

    Options set in `spec` win. If they imply another kernel, the old kernel's settings are not inherited.
    """
    task = {"task": form["task"]} if "task" in form and spec.task is None else {}
    if spec.scorecard is False:
        form = {name: value for name, value in form.items() if name != "scorecard"}
    return task | _inherit_kernel(spec.model_copy(update=task), form, params)


def _inherit_kernel(spec: FitSpec, form: Json, params: Json) -> Json:
    if not isinstance(spec, SearchSpec):
        form = _narrowed_to_winner(form, params)
    kernels, said = _kernels_of(form), spec.model_dump(exclude_unset=True)
    unsaid = {name: value for name, value in form.items() if name not in said}
    names_another = "kernel" in said and set(kernels_meant(spec)) != kernels
    if kernels != {AUTO} and not names_another:
        # Setting -C alone implies the Laplacian kernel, so the old kernel may have to be named explicitly.
        for options in (unsaid, {"kernel": sorted(kernels)} | unsaid):
            with suppress(UsageError):
                if set(with_kernel(spec.model_validate(options | said)).kernel) == kernels:
                    return options
    has_tables = "max_columns" in unsaid and set(kernels_meant(spec)) <= {AUTO, ADDITIVE}
    return _for_any_kernel(unsaid) | ({"max_columns": unsaid["max_columns"]} if has_tables else {})


def _narrowed_to_winner(form: Json, params: Json) -> Json:
    """Replace each list of values that a search tried with the winning one, as a training job takes one."""
    if not (searched := [axis for axis in GRID_AXES if len(form.get(axis, ())) > 1]):
        return form
    return {name: [params[name]] if name in searched else form[name] for name in form if name in params}


def _kernels_of(form: Json) -> set[str]:
    return set(kernels_meant(FitSpec.from_options(name="form", **form)))


def _for_any_kernel(form: Json) -> Json:
    return {name: form[name] for name in _FOR_ANY_KERNEL if name in form}
