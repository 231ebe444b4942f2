"""What a result shows to those who may not handle its job."""

from typing import Any, get_args

from svmq.core.records import Record
from svmq.core.specs.results import EvaluationResult, ScoringResult, SearchResult

# Each of these was checked to hold names, labels, options or our own words, and never a customer's cell.
# The `names` of a curve are categories, and only those that many rows share. So is a protected `value`.
PUBLIC_TEXT = {
    "Adjusted": {"changes", "reason", "rows"},
    "Comparison": {"metrics"},
    "BenchmarkComparison": {"column", "metrics", "our_metrics"},
    "Certificate": {"gap_name", "headings", "rule", "size"},
    "CertifiedClass": {"label"},
    "ChangedSetting": {"name", "now", "was"},
    "Characteristic": {"bin", "column", "values"},
    "ColumnQuality": {"column"},
    "Curve": {"column", "effects", "names"},
    "DataSummary": {"name", "sha256"},
    "Description": {"choice"},
    "Differences": {"against", "dropped_columns", "new_columns"},
    "DriftReport": {"columns"},
    "DroppedColumn": {"column", "reason", "same_as"},
    "Evidence": {"labels", "metric"},
    "Fit": {"label"},
    "Fitting": {"class_weight", "decreasing", "increasing", "special"},
    "Grade": {"grade"},
    "GradeBand": {"grade"},
    "KernelFit": {"label"},
    "Move": {"new", "old"},
    "MovedPoints": {"bin", "column"},
    "OutOfTime": {"metrics", "since"},
    "Overruling": {"by", "reason", "withdrawn"},
    "Pair": {"label"},
    "PartDescription": {"choices", "how_it_works", "known_as", "name", "numbers"},
    "ReasonCode": {"code", "column", "missing_code", "missing_text", "text"},
    "Rival": {"metrics", "model"},
    "Segment": {"column", "metrics", "reference", "remark", "value"},
    "Settings": {"kind"},
    "Standing": {"error", "metrics", "params"},
    "SwapSets": {"against"},
    "Ticks": {"column", "names"},
    "Unconstrained": {"metrics", "model"},
}


def parts_of(annotation):
    yield annotation
    for argument in get_args(annotation):
        yield from parts_of(argument)


def text_within(record, names):
    for name in names:
        for part in parts_of(record.model_fields[name].annotation):
            if part in (str, Any):
                yield record.__name__, name
            elif isinstance(part, type) and issubclass(part, Record):
                yield from text_within(part, part.model_fields)


def test_private_and_unknown_fields_are_left_out():
    stored = {"rows": 3, "rejections": [{"cause": "Jane"}], "changes": [{"id": "Jane"}], "later": "Jane"}

    assert EvaluationResult.public_part(stored) == {"rows": 3}


def test_no_text_becomes_public_by_lying_within_a_public_field():
    results, found = (EvaluationResult, ScoringResult, SearchResult), {}
    for result in results:
        for record, name in text_within(result, result.public_part(dict.fromkeys(result.model_fields))):
            if record != result.__name__:
                found.setdefault(record, set()).add(name)

    assert found == PUBLIC_TEXT
