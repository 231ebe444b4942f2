"""What was filled in is never lost, and is read as it was meant."""

import os

import pytest
from starlette.datastructures import FormData

from svmq import UsageError
from svmq.api.dashboard.forms import spec_in, values_of
from svmq.api.dashboard.labels import LABELS
from svmq.api.dashboard.phrases import for_page
from svmq.core.specs.jobs import SearchSpec, TrainSpec
from svmq.core.specs.reading import ReadOptions
from svmq.core.specs.schedules import ScheduleSpec
from svmq.worker.kinds.table import kind_named
from tests.support.data import loans, save

KINDS = ("train", "search", "score", "evaluate", "adjust", "backtest")


def chosen(visitor, *labels):
    return [visitor.page.get_by_label(label, exact=True).input_value() for label in labels]


def test_choices_survive_tabs_back_an_ended_login_and_another_upload(admin, key, credit, name, tmp_path):
    path = save(loans(200), tmp_path / "loans.csv")
    admin.open("/new")
    admin.upload(path)
    admin.page.get_by_text("More options").click()
    admin.fill({"Target": "outcome", "Model name": name, "Folds": "2", "Cut-off": "0,3"})
    admin.page.get_by_label("Leave out: region").check()

    def all_are_kept():
        assert chosen(admin, "Target", "Model name", "Folds", "Cut-off") == ["outcome", name, "2", "0,3"]
        assert admin.page.get_by_label("Leave out: region").is_checked()
        assert admin.page.get_by_label("Cut-off").is_visible()

    for tab in ("Search Try", "Score Apply", "Train Fit"):
        with admin.page.expect_event("load"):
            admin.page.get_by_role("link", name=tab).click()
    all_are_kept()
    admin.follow("Jobs")
    admin.page.go_back()
    all_are_kept()
    admin.page.context.clear_cookies()
    admin.press("Start training")
    admin.fill({"API key": key("admin")})
    admin.press("Log in")
    all_are_kept()
    admin.follow("Upload again, or another file")
    admin.upload(path)
    all_are_kept()

    admin.press("Start training")
    admin.see("succeeded", "#state")
    assert "Cut-off 0.3" in admin.text("#options")
    admin.follow("Run again with changes")
    assert chosen(admin, "Model name", "Folds", "Cut-off") == [name, "2", "0.3"]
    assert admin.page.get_by_label("Leave out: region").is_checked()


def test_a_refused_file_is_mended_under_its_name_and_scored_with_the_same_version(
    admin, client, two_versions, tmp_path
):
    path = save(loans(50).drop(columns="debt"), tmp_path / "tonight.csv")
    admin.open("/new?kind=score")
    admin.upload(path)
    assert chosen(admin, "Model") == [""]
    admin.fill({"Model": f"{two_versions}:2", "Reasons": "all"})
    admin.press("Start scoring")
    admin.see("debt", "[role=alert]")
    admin.follow("Upload again, or another file")
    path.write_bytes("Größe\n1\n".encode("cp1252"))
    os.utime(path, (1e9, 1e9))
    admin.page.set_input_files("[type=file]", path)
    admin.button("Upload and continue").click()
    admin.see("“Encoding”", "#upload-error")

    save(loans(50), path)
    admin.button("Upload and continue").click()
    admin.see("has changed since it was chosen")
    admin.upload(path)
    admin.press("Start scoring")

    admin.see("succeeded", "#state")
    (job,) = client.jobs.list(model=two_versions, kind="score")
    assert (job["version"], client.jobs.get(job["id"]).data["spec"]["reasons"]) == (2, "all")


def test_a_comparison_keeps_its_two_versions_through_a_refusal(admin, two_versions, tmp_path):
    admin.open(f"/models/{two_versions}")
    admin.follow("Compare on a file")
    admin.upload(save(loans(50).drop(columns="outcome"), tmp_path / "unlabelled.csv"))
    admin.press("Start evaluation")
    admin.follow("Upload again, or another file")
    admin.upload(save(loans(50), tmp_path / "labelled.csv"))

    assert chosen(admin, "Model", "Against") == [f"{two_versions}:2", two_versions]


@pytest.mark.parametrize("kind", KINDS)
def test_a_form_has_a_field_for_every_option_so_that_running_again_drops_none(admin, http, credit, kind):
    dataset = http.get(f"/v1/jobs/{credit.id}").json()["dataset_id"]

    admin.open(f"/new/{dataset}?kind={kind}")

    fields = admin.page.locator("main [name]").evaluate_all("all => all.map(field => field.name)")
    about_the_download = {"output", "output_format", "overwrite", "decimal_comma"}
    assert set(kind_named(kind).spec.model_fields) - set(fields) <= {"points", *about_the_download}


def test_the_schedule_form_has_a_field_for_every_option(admin, credit):
    admin.open("/new-schedule?query=SELECT")

    fields = admin.page.locator("main [name]").evaluate_all("all => all.map(field => field.name)")
    assert {*ScheduleSpec.model_fields, *ReadOptions.model_fields} - set(fields) == {"reading"}


def test_options_come_back_from_a_form_as_they_went_in():
    spec = SearchSpec(
        name="m",
        C=[1, 4, 1500],
        gamma=[0.001],
        kernel=["rbf", "poly"],
        class_weight={"bad": 5, "good": 1.5},
        special={"age": [-1, -2], "debt": [999]},
        ignore=["a, b", "c"],
        missing=["?", "-999,0"],
        points={"double": 40},
        halving=True,
        tol=1e-7,
        grades=[{"grade": "A, prime", "max_probability": 0.05}, {"grade": "B", "max_probability": 1}],
        reason_codes=[{"column": "debt", "code": "01", "text": 'Your "debt" is high'}],
        scorecard=False,
        only=["a, b", "d"],
        bins=[
            {"column": "debt", "up_to": 1.234},
            {"column": "debt", "above": 1.234, "group": "1"},
            {"column": "debt", "value": "999", "group": "1"},
            {"column": "region", "value": "NA"},
        ],
    )

    values = values_of(spec)

    assert spec_in(FormData([*values.multi_items(), ("kind", "search")]), SearchSpec) == spec
    assert set(values) <= set(LABELS)


@pytest.mark.parametrize(
    ("spec", "field", "text", "meant"),
    [
        (TrainSpec, "cutoff", "0,3", 0.3),
        (TrainSpec, "cutoff", "0,125", 0.125),
        (TrainSpec, "max_rejects", "5%", 0.05),
        (TrainSpec, "approve", "82,5 %", 0.825),
        (TrainSpec, "approve", "75", "is a share, such as 75%"),
        (TrainSpec, "approve", "150%", "is a share, such as 75%"),
        (TrainSpec, "C", "1,5", (1.5,)),
        (TrainSpec, "C", "1,000", "two ways"),
        (TrainSpec, "C", "5%", "Invalid C"),
        (SearchSpec, "C", "1,5, 2,5", "two ways"),
        (SearchSpec, "C", "1,5", "two ways"),
        (SearchSpec, "C", "1,5; 2,5", (1.5, 2.5)),
        (SearchSpec, "C", "1,4,16", (1, 4, 16)),
        (SearchSpec, "gamma", "0,5", (0.5,)),
        (SearchSpec, "gamma", "0.5,1, 2", (0.5, 1, 2)),
    ],
)
def test_a_number_is_read_as_meant_or_refused(spec, field, text, meant):
    form = FormData({"name": "m", "kind": spec.model_fields["kind"].default, field: text})

    if isinstance(meant, str):
        with pytest.raises(UsageError, match=meant):
            spec_in(form, spec)
    else:
        assert getattr(spec_in(form, spec), field) == meant


def test_a_message_names_the_pages_own_controls_and_leaves_quoted_text_alone():
    message = for_page('Column "--id <b>" needs --id or --max-rejects: `svmq models list`, or `svmq up`.')

    assert message == (
        "Column &#34;--id &lt;b&gt;&#34; needs <q>Id column</q> or <q>Rejected share</q>: "
        '<a href="/models">Models</a>, or <code>svmq up</code>.'
    )
