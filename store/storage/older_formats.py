"""Turning a model that an earlier release stored into the present format, as it is read."""

from collections.abc import Mapping

from svmq.core.arrays import Array
from svmq.core.data.features import Encoder
from svmq.core.ensemble.blend import array_prefix
from svmq.core.monitoring.drift import Histogram
from svmq.core.monitoring.familiarity import Familiar
from svmq.core.records import Json


def as_present_format(
    fitted: Json, arrays: Mapping[str, Array], written_as: int
) -> tuple[Json, Mapping[str, Array]]:
    """Convert a model that was `written_as` an earlier format. `fitted` is its JSON, without the card."""
    if written_as == 1:
        return _from_format_1(fitted), arrays
    return _from_format_2(fitted, arrays) if written_as == 2 else (fitted, arrays)


def _from_format_1(fitted: Json) -> Json:
    """Convert format 1, which held one kernel SVM. Each feature's `Familiar` comes from its histogram."""
    histograms = fitted["column_histograms"]
    familiar = {
        feature.name: Familiar.of_histogram(feature, Histogram(**histograms[feature.name]))
        for feature in Encoder(**fitted["encoder"]).features
    }
    return {
        "predictor": {"kind": "kernel", "kernel": fitted["kernel"], "encoder": fitted["encoder"]},
        "reference": {"columns": histograms, "score": fitted["score_histogram"], "familiar": familiar},
        "fingerprints": None,
        "baseline": fitted["baseline"],
    }


def _from_format_2(fitted: Json, arrays: Mapping[str, Array]) -> tuple[Json, Mapping[str, Array]]:
    """Convert format 2, in which a blend's two parts had fixed names and shared one set of arrays."""
    predictor, rest = fitted["machine"], {name: each for name, each in fitted.items() if name != "machine"}
    if predictor["kind"] == "additive":
        predictor = _tables_from_format_2(predictor)
    elif predictor["kind"] == "blend":
        predictor = {
            "kind": "blend",
            "parts": [_tables_from_format_2(predictor["additive"]), predictor["laplacian"]],
        }
        arrays = {array_prefix(at) + name: each for at in (0, 1) for name, each in arrays.items()}
    return rest | {"predictor": predictor}, arrays


def _tables_from_format_2(tables: Json) -> Json:
    renamed = {"cutter": "binner", "directions": "monotonic"}
    return {renamed.get(name, name): value for name, value in tables.items()}
