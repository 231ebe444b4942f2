"""From a job's options to the models that it compares. Training is a search with one candidate."""

import itertools
import math
from collections.abc import Sequence
from functools import partial
from typing import TypeVar

from svmq.core.data.examples import Examples
from svmq.core.errors import InputError, UsageError
from svmq.core.parts.kernel.grid import list_choices, list_kernel_settings, refuse_oversized_grid
from svmq.core.parts.kernel.kernels import ADDITIVE, AUTO, is_a_kernel, kernel_names
from svmq.core.parts.kernel.settings import uses
from svmq.core.parts.kinds import all_parts
from svmq.core.parts.laplacian.settings import SEARCHED, TRIED
from svmq.core.parts.laplacian.sizes import REGION_OF_MANY
from svmq.core.parts.settings import Settings
from svmq.core.parts.tables.settings import DEFAULT_INTERACTIONS, TableSettings
from svmq.core.scorecard.options import with_scorecard_defaults
from svmq.core.specs.jobs import FitSpec, SearchSpec
from svmq.core.specs.loss import TableLoss
from svmq.core.specs.tasks import refuse_unsuited_options
from svmq.core.targets.target import Target

Spec = TypeVar("Spec", bound=FitSpec)

SEARCHED_INTERACTIONS = (0, 1, 2)  # These are multiples of the default.
# Every candidate must honour these, and only lookup tables can.
_OF_TABLES_ALONE = ("increasing", "decreasing", "scorecard", "max_bins", "bins")
_BINDING = (*_OF_TABLES_ALONE, "special", "max_columns")
_IMPLIED = " With no --kernel, naming -C, --gamma, --loss or --scale means laplacian, as does LIBSVM input."


def kernel_choices() -> list[str]:
    return [AUTO, ADDITIVE, *kernel_names()]


def kernels_meant(spec: FitSpec, sparse: bool = False) -> tuple[str, ...]:
    """Give the kernels that were named, or else the one that the other options imply."""
    kernels = tuple(dict.fromkeys(spec.kernel))
    if not kernels and (spec.scorecard or spec.max_bins or spec.bins):
        return (ADDITIVE,)
    if not kernels:
        # A regression's --loss says what kind of number the target is, and suits the default recipe.
        of_a_number = spec.task == "regression" and spec.loss and "hinge" not in spec.loss
        named = spec.C or spec.gamma or spec.epsilon or "scale" in spec.model_fields_set
        of_a_kernel = named or (spec.loss and not of_a_number)
        kernels = ("laplacian",) if of_a_kernel or sparse else (AUTO,)
        if kernels != (AUTO,) and {"logistic", "poisson"} & set(spec.loss):  # Only lookup tables have these.
            kernels = (ADDITIVE,)
    if kernels == (AUTO,) and any(getattr(spec, option) for option in (*_OF_TABLES_ALONE, "interactions")):
        return (ADDITIVE,)
    return kernels


def with_kernel(spec: Spec, sparse: bool = False) -> Spec:
    """Fill in the kernel that the options mean. Raises UsageError for options that can never work."""
    refuse_unsuited_options(spec)
    unnamed, kernels = not spec.kernel, kernels_meant(spec, sparse)
    spec = with_scorecard_defaults(spec).model_copy(update={"kernel": kernels})
    if unknown := [
        kernel for kernel in kernels if kernel not in (AUTO, ADDITIVE) and not is_a_kernel(kernel)
    ]:
        raise UsageError(f'There is no kernel "{unknown[0]}": choose from {", ".join(kernel_choices())}.')
    if AUTO in kernels and len(kernels) > 1:
        raise UsageError("--kernel auto chooses among kernels itself, so it cannot be one of several.")
    _refuse_unused_options(spec, _IMPLIED if unnamed and kernels == ("laplacian",) else "")
    refuse_oversized_grid(sum(len(path) for _, path in list_choices(spec)) + len(_list_table_settings(spec)))
    return spec


def with_kernel_for(spec: Spec, sample: Examples, rows: int, from_libsvm: bool) -> Spec:
    """Fill in the kernel as `with_kernel` does, and suit it to the rows, which are now known."""
    spec = with_kernel(spec, from_libsvm)
    if sample.is_sparse and (ADDITIVE in spec.kernel or spec.max_columns):
        raise InputError(
            "Tables, and so directions, need columns, and this input is sparse: use a named kernel."
        )
    if spec.scorecard and len(sample.labels) != 2:
        raise InputError(
            "A scorecard's points need two classes. For a short additive model of another target, give "
            "--interactions 0, --max-columns and --max-bins."
        )
    # Without folds the blend's weights cannot be fitted. With more than two classes, the Laplacian kernel
    # alone is then a safer choice than the tables alone.
    unmixed = not spec.cv and len(sample.labels) > 2 and rows <= REGION_OF_MANY
    unmixed = unmixed and not (spec.special or spec.max_columns)
    if spec.kernel == (AUTO,) and (sample.is_sparse or unmixed):
        return with_kernel(spec.model_copy(update={"kernel": ("laplacian",)}))
    return spec


def keeps_all_rows(spec: FitSpec) -> bool:
    return not {AUTO, ADDITIVE}.issuperset(spec.kernel)


def count_settings(spec: FitSpec) -> int:
    """Estimate how many tasks each fold takes."""
    blends = (SEARCHED if isinstance(spec, SearchSpec) else TRIED) if AUTO in spec.kernel else {}
    return len(list_choices(spec)) + len(_list_table_settings(spec)) + len(blends)


def list_grid(spec: FitSpec, sample: Examples, target: Target) -> list[Settings]:
    """List the first candidates. Blends come later, once it is known which model they start from."""
    losses = target.table_losses(isinstance(spec, SearchSpec))
    candidates: list[Settings] = [*_list_table_settings(spec, max(2, len(sample.labels)), losses)]
    if keeps_all_rows(spec):
        encoded = sample.encoded(spec.scale)[1]
        unit = link.unit if (link := target.link("identity")) else 1.0
        candidates += list_kernel_settings(spec, encoded, sample.weights, max(2, len(sample.labels)), unit)
    return candidates


def list_companions(spec: FitSpec) -> list[str]:
    """Name the kinds of part that may join a blend. With no folds, nothing could choose the mix."""
    has_a_rival = spec.scorecard and not isinstance(spec, SearchSpec)
    is_open = (spec.kernel == (AUTO,) or has_a_rival) and spec.cv
    return [part.kind for part in all_parts() if part.joins_blends] if is_open else []


def _list_table_settings(
    spec: FitSpec, classes: int = 2, usual_losses: Sequence[TableLoss] = ("logistic", "squared")
) -> list[TableSettings]:
    """List the tables' settings. Before the target is known, the defaults give the right number of them."""
    if {AUTO, ADDITIVE}.isdisjoint(spec.kernel):
        return []
    searching = isinstance(spec, SearchSpec)
    # Under --kernel auto the classes share one budget of interactions, because the Laplacian part does better
    # than interactions when there are many classes.
    usual = DEFAULT_INTERACTIONS * 2 // classes if AUTO in spec.kernel else DEFAULT_INTERACTIONS
    sizes = spec.interactions or [usual * times for times in (SEARCHED_INTERACTIONS if searching else (1,))]
    losses = [loss for loss in spec.loss if loss != "hinge"] or usual_losses[: 1 + searching]
    axes = dict.fromkeys(losses), sorted(set(sizes)), sorted(set(spec.C)) or [1.0]
    refuse_oversized_grid(math.prod(map(len, axes)))
    return [
        TableSettings(
            loss=loss,
            interactions=size,
            C=c,
            task=spec.task or "classification",
            scorecard=bool(spec.scorecard),
        )
        for loss, size, c in itertools.product(*axes)
    ]


def _takes(kernel: str, option: str, is_regression: bool) -> bool:
    if is_regression and kernel == AUTO and option in ("loss squared", "loss logistic", "loss poisson"):
        return True
    if option in (*_OF_TABLES_ALONE, "interactions", "loss logistic", "loss poisson"):
        return kernel == ADDITIVE
    if option in _BINDING:
        return kernel in (AUTO, ADDITIVE)
    if kernel in (AUTO, ADDITIVE):
        return kernel == ADDITIVE and option in ("C", "loss squared")
    return option not in ("gamma", "degree", "coef0") or uses(kernel, option)


def _refuse_unused_options(spec: FitSpec, implied: str) -> None:
    """Refuse an option that no named kernel uses, which most often means that --kernel was forgotten.

    Monotonic constraints, special values and a choice of columns or bins must suit every candidate.
    """
    takes = partial(_takes, is_regression=spec.task == "regression")
    given = [
        name for name in ("C", "gamma", "degree", "coef0", "interactions", "epsilon") if getattr(spec, name)
    ]
    given += [*(f"loss {loss}" for loss in spec.loss), *(["scale"] if spec.scale != "rank" else [])]
    for option in (*(name for name in _BINDING if getattr(spec, name)), *given):
        unable = [kernel for kernel in spec.kernel if not takes(kernel, option)]
        if len(unable) == len(spec.kernel) or (unable and option in _BINDING):
            fault = "cannot be honoured by" if option in _BINDING else "does nothing for"
            users = " or ".join(kernel for kernel in kernel_choices() if takes(kernel, option))
            flag = "-C" if option == "C" else f"--{option.replace('_', '-')}"
            raise UsageError(
                f"{flag} {fault} the {' or '.join(unable)} kernel: "
                f"leave it out, or give --kernel {users}.{implied}"
            )
    if spec.scorecard and not spec.cv:
        raise UsageError("A scorecard's points need probabilities, and --cv 0 gives none.")
    if ADDITIVE in spec.kernel and math.inf in spec.C:
        raise UsageError("The additive kernel has no hard margin: give a finite -C.")
    if spec.task == "regression" and math.inf in spec.C:
        raise UsageError("A regression has no hard margin: give a finite -C.")
