"""Nobody puts a version in front of applicants without seeing what that changes."""

import json

import numpy as np
import pytest
from starlette.datastructures import FormData

from svmq import UsageError
from svmq.api.dashboard.forms import options_in
from tests.support.data import loans, save


@pytest.fixture
def three_versions(client, name):
    """Version 1 is the champion. Version 2 refuses most applicants, and version 3 has other points."""
    client.train(loans(400), "outcome", name=name, id="id", kernel="linear", cv=2, approve=0.9).wait()
    client.models.adjust(name, approve=0.16).wait()
    client.models.adjust(name, points=700).wait()
    return name


def trial(client, name):
    traffic = client.models.traffic(name)
    return traffic["aliases"].get("challenger"), traffic["canary_share"]


def set_canary(admin, per_cent):
    admin.button("Set canary").click()
    field = admin.page.get_by_label("Per cent of requests")
    field.clear()
    field.press_sequentially(per_cent)
    shown = admin.text("dialog[open]")
    admin.press("Set the share")
    return shown


def test_a_canary_takes_a_decimal_comma_and_never_replaces_a_trial_unannounced(admin, client, three_versions):
    admin.open(f"/models/{three_versions}?version=2")
    set_canary(admin, "2,5")
    assert trial(client, three_versions) == (2, 0.025)

    admin.open(f"/models/{three_versions}?version=3")
    assert "Version 2 is the canary, and answers 2.5%" in set_canary(admin, "10 %")
    assert "ended the canary" in admin.text("#message")
    assert trial(client, three_versions) == (3, 0.1)

    admin.open(f"/models/{three_versions}?version=2")
    set_canary(admin, "0")
    assert trial(client, three_versions) == (3, 0)


@pytest.mark.parametrize(("name", "typed"), [("special", "ratio=999,99"), ("missing", "?, -1,5")])
def test_a_comma_that_could_be_a_decimal_mark_or_part_a_list_is_refused(name, typed):
    with pytest.raises(UsageError, match="two ways"):
        options_in(FormData({name: typed}), [name])


def test_the_command_warns_of_a_trial_that_it_ends_and_0_makes_no_challenger(svmq, client, three_versions):
    second, third = f"{three_versions}:2", f"{three_versions}:3"
    ended = "This ended the canary of {}, which answered 10% of online requests."
    assert "has no canary" in svmq("models", "canary", second, "--share", 0, expect=2)
    assert client.models.canary(second, 0.1)["warnings"] == []

    assert ended.format(second) in svmq("models", "canary", third, "--share", 0.1)
    stopped = json.loads(svmq("models", "canary", second, "--share", 0, "--json"))

    assert stopped["warnings"] == [ended.format(third)]
    assert trial(client, three_versions) == (3, 0)
    client.models.canary(third, 0.1)
    assert ended.format(third) in svmq("models", "promote", second)


def test_a_promotion_leads_with_what_differs_and_can_run_a_gate(admin, client, three_versions, tmp_path):
    fresh = save(loans(300, seed=7), tmp_path / "last-quarter.csv")
    admin.open(f"/models/{three_versions}?version=2")
    lead = "Version 2 approves 16.0%, where the champion approves 90.0%."
    assert admin.text("#rivals > .differences").startswith(lead)

    admin.button("Promote version 2").click()
    assert admin.text("dialog[open]").startswith(f"Promote version 2? {lead}")
    assert "Cut-off" in admin.text("dialog[open]")
    assert admin.fits_a_phone()
    admin.page.click("#gate summary")
    admin.page.set_input_files("#gate-file", fresh)
    admin.press("Run the gate")
    admin.see("It does not pass the gate")
    assert "where the champion approves" in admin.text("#verdict")
    assert not admin.button("Promote to champion").count()

    admin.open(f"/models/{three_versions}?version=2")
    admin.button("Promote version 2").click()
    admin.page.click("#gate summary")
    admin.page.get_by_label("Or use a recent file").select_option(label="last-quarter.csv (300 rows)")
    admin.fill({"Largest shift in approvals": "90,5%"})
    admin.page.get_by_role("dialog").get_by_label("Reason").fill("Signed off")
    admin.press("Run the gate")
    admin.see("It passes the gate")
    assert client.models.get(three_versions)["version"] == 1
    admin.press("Promote to champion")

    assert client.models.get(three_versions)["version"] == 2
    assert client.models.history(three_versions)[-1]["reason"].startswith("Signed off (Gate: AUC ")


@pytest.mark.parametrize(("levels", "left_out"), [(16, "6 values"), (40, "30 values")])
def test_a_category_chart_shows_its_strongest_levels_and_counts_the_rest(
    admin, client, name, levels, left_out
):
    random = np.random.default_rng(0)
    trade = np.array([f"trade {at}" for at in range(levels - 2)] * 80 + ["pawnshop", "casino"] * 30)
    risk = np.where(np.char.startswith(trade, "trade"), 0.1, 0.9)
    book = loans(len(trade)).assign(
        trade=trade, outcome=np.where(random.random(len(risk)) < risk, "bad", "good")
    )
    job = client.train(book, "outcome", name=name, id="id", kernel="additive", interactions=0, cv=2).wait()

    for path in (f"/models/{name}", f"/v1/jobs/{job.id}/report"):
        admin.open(path)
        chart = admin.page.locator("figure", has=admin.page.get_by_label("How risk moves with trade"))

        assert set(chart.locator("text[text-anchor=end]").all_text_contents()[:2]) == {"pawnshop", "casino"}
        assert f"Not shown: {left_out} with a weaker effect." in chart.inner_text()
