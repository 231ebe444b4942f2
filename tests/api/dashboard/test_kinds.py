"""The dashboard's table of the kinds of job."""

from importlib.resources import files

import pytest

from svmq.api.dashboard.kinds import DISPLAYS, display_of
from svmq.core.errors import UsageError
from svmq.worker.kinds.table import KINDS
from tests.support.data import loans


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_job_has_its_templates(kind):
    display = display_of(kind)
    named = {display.form, display.result, display.actions, display.progress} - {None}

    assert [name for name in named if not (files("svmq.api.dashboard") / "templates" / name).is_file()] == []


def test_an_unknown_kind_is_refused_and_has_no_tab():
    assert DISPLAYS.keys() == KINDS.keys()
    with pytest.raises(UsageError, match='of the kind "forecast"'):
        display_of("forecast")


def test_a_leak_is_told_once_above_the_figures_and_inherited_options_are_named(admin, client, name):
    frame = loans(200).assign(recovered=lambda f: f.income * (f.outcome == "bad"))
    client.train(frame.drop(columns="recovered"), "outcome", name=name, id="id", cv=2, cutoff=0.3).wait()
    job = client.train(frame, "outcome", name=name, cv=2).wait()

    for path in (f"/models/{name}?version=2", f"/jobs/{job.id}"):
        admin.open(path)
        words = admin.text()
        assert words.count("gives the outcome away") == 1
        assert words.index("gives the outcome away") < words.index("AUC")
        assert admin.text("#columns .bad") == "recovered"
    assert admin.text("#inherited") == f"Inherited from {name}:1 Id column id Risky label bad Cut-off 0.3"
