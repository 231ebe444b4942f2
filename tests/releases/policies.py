"""An archive's default models, the policies that one of them is given, and its back-test."""

from tests.releases.inputs import TEST_FROM

STEADY = {
    "target": "outcome",
    "id": "id",
    "cv": 2,
    "increasing": "debt",
    "decreasing": "income",
    "special": {"income": [-1, -9]},
    "protected": "sex",
    "time": "opened",
    "test_from": TEST_FROM,
}
BLEND = {"target": "label", "id": "id", "cv": 2, "positive": "1"}
GRADES = [{"grade": grade, "max_probability": most} for grade, most in {"A": 0.1, "B": 0.4, "C": 1}.items()]
REASON_CODES = [
    {"column": "income", "code": "R1", "text": "Your means are too small"}
    | {"missing_code": "M1", "missing_text": "We do not know your income"},
    {"column": "debt", "code": "R1", "text": "Your means are too small"},
    {"column": "region", "code": "R2", "text": "We lend little where you live"},
]
NOTICES = {"reasons": "adverse", "by": "region", "as_of": "2025-03-31"}
BACKTEST = {"by": "sex", "until": "2025-12-31"}


def make_default_models(modeller, admin, inputs):
    """Returns each version with a file for it to score."""
    blend = modeller.train(inputs / "spiral.csv", name="blend", **BLEND).wait()
    assert blend.result["params"]["kernel"] == "blend"
    modeller.train(inputs / "applicants.parquet", name="steady", **STEADY).wait()
    adjust = modeller.models.adjust
    adjust("steady:1", cutoff=0.3, reason="A tighter year").wait()
    adjust("steady:2", grades=GRADES, reason_codes=REASON_CODES).wait()
    adjust("steady:3", calibrate_on=inputs / "matured.jsonl", approve=0.7).wait()
    admin.models.promote("steady:4", reason="Recalibrated", force=True)
    files = ("applicants-new.parquet", "applicants-new.jsonl") * 2
    return {"blend:1": "spiral-new.csv"} | {f"steady:{at}": file for at, file in enumerate(files, 1)}


def decide_and_look_back(users, inputs):
    """Returns the jobs by what they are for."""
    book = inputs / "book.parquet"
    jobs = {
        "notices": users["portal"].score("steady", book, **NOTICES).wait(),
        "groups": users["modeller"].evaluate("steady", book, by="region").wait(),
        "backtest": users["validator"].backtest("steady", book, **BACKTEST).wait(),
    }
    return {how: job.id for how, job in jobs.items()}
