"""Adjusting, back-testing and exporting, in a browser."""

from tests.support.data import loans, save


def test_a_policy_is_set_with_the_rates_in_view_then_tested_and_handed_over(admin, client, name, tmp_path):
    client.train(
        loans(800), "outcome", name=name, id="id", kernel="additive", protected="region", cv=2
    ).wait()
    admin.open(f"/models/{name}")
    assert "By region" in admin.text("#segments")
    admin.follow("Adjust policy")
    assert "Approved Bad rate" in admin.text("#cutoffs")
    admin.fill({"Share to approve": "0.7", "Grades": "grade\tmax_probability\n<b>A</b>\t0.2\nB\t0.9"})
    admin.press("Register the new version")
    admin.see("leave a gap", "[role=alert]")
    assert admin.fits_a_phone()

    admin.fill({"Grades": "grade\tmax_probability\n<b>A</b>\t0.2\nB\t1"})
    admin.press("Register the new version")
    admin.see("It has the same margins as version 1")
    assert "it approves 70.0% of rows" in admin.text("#findings")
    assert "<b>A</b> 20.0%" in admin.text("#policy")
    assert "Grades and reasons" in admin.download("Download report").read_text()

    scored = client.score(f"{name}:2", new := loans(600, seed=3), by="region", trial=False).wait()
    admin.open(f"/jobs/{scored.id}")
    assert "Approval ratio" in admin.text("#segments")
    admin.open(f"/models/{name}?version=2")
    assert "2 folds at random; adjusted from version 1" in admin.text("#versions")
    with admin.page.expect_download() as started:
        admin.button("Download SQL").click()
    assert started.value.path().read_text().startswith("SELECT")
    admin.follow("Back-test")
    admin.upload(save(new[["id", "outcome"]], tmp_path / "outcomes.csv"))
    admin.press("Start back-test")

    admin.see("Version 2", "main #verdict")
    assert "<b>A</b>" in admin.text("#periods")
    assert admin.page.get_by_role("img", name="Stated and observed bad rate").is_visible()
    assert admin.fits_a_phone()

    admin.open(f"/new?kind=adjust&model={name}:2")
    admin.upload(save(new, tmp_path / "recent.csv"))
    admin.press("Start adjustment")
    admin.see("differs in the calibration")
