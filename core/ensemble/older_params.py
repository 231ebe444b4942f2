"""Reading the cards, results and standings of releases 0.1.0 and 0.2.0, which have only `params`.

Nothing else works out a model's parts from those keys. Settings that they do not show take their defaults.
"""

from typing import Any

from svmq.core.ensemble.settings import BLEND, CandidateSettings, Fitting, ModelSettings, PartSettings
from svmq.core.parts.kernel.settings import KernelChoice, KernelSettings
from svmq.core.parts.laplacian.settings import LaplacianSettings
from svmq.core.parts.settings import Solved
from svmq.core.parts.tables.settings import TableSettings
from svmq.core.records import Json
from svmq.core.specs.certificates import Fit, KernelFit


def complete_standing(stored: Any) -> Any:
    """Add `settings` and a `description` to a stored standing that lacks them."""
    if not _is_older(stored):
        return stored
    settings = CandidateSettings(parts=_read_parts(stored["params"]))
    return stored | {"settings": settings, "description": settings.describe()}


def complete_model(stored: Any) -> Any:
    """Add `settings` and a `description` to a stored card or result that lacks them."""
    if not _is_older(stored):
        return stored
    settings = ModelSettings(parts=_read_parts(stored["params"]), fitting=read_fitting(stored["params"]))
    tol, fits = settings.fitting.tol, [Fit.model_validate(fit) for fit in stored["fits"]]
    solved = [Solved(its, tol, len(stored["columns"])) for its in _split_fits(fits, tol)]
    return stored | {"settings": settings, "description": settings.describe(solved)}


def read_fitting(params: Json) -> Fitting:
    return Fitting.model_validate(params, extra="ignore")


def _is_older(stored: Any) -> bool:
    return isinstance(stored, dict) and "params" in stored and "settings" not in stored


def _read_parts(params: Json) -> list[PartSettings]:
    if params["kernel"] == BLEND:
        share, choice = params.get("laplacian_share"), KernelChoice(kernel="laplacian", loss="squared")
        tables = TableSettings(loss=params["loss"], interactions=params["interactions"])
        laplacian = LaplacianSettings(choice=choice, C=params["C"], gamma=params["gamma"])
        return [
            PartSettings(settings=tables, share=1 - (share or 0)),
            PartSettings(settings=laplacian, share=share),
        ]
    if "interactions" in params:
        return [PartSettings(settings=TableSettings.model_validate(params, extra="ignore"))]
    choice = KernelChoice.model_validate(params | {"gamma": None}, extra="ignore")
    kind = LaplacianSettings if "geometry" in params else KernelSettings
    return [PartSettings(settings=kind(choice=choice, C=params["C"], gamma=params.get("gamma", 1.0)))]


def _split_fits(fits: list[Fit], tol: float) -> list[list[KernelFit]]:
    """Split the convergence certificates by part.

    A blend's `converged` flag covers both parts, so the tables also count as converged if their own KKT gap
    is within `tol`.
    """
    if not (laplacians := [fit.laplacian for fit in fits if fit.laplacian]):
        return [[*fits]]
    tables: list[KernelFit] = [
        fit.model_copy(
            update={"converged": fit.converged or (fit.kkt_gap is not None and fit.kkt_gap <= tol)}
        )
        for fit in fits
    ]
    return [tables, laplacians]
