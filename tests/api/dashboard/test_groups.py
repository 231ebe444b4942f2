"""Reference groups and the score's PSI, in a browser."""

from tests.support.data import loans, save

AMBER = "rgb(252, 236, 208)"


def test_a_reference_is_chosen_in_the_form_and_named_in_the_result(admin, credit, tmp_path):
    admin.open("/new?kind=evaluate&model=credit")
    admin.upload(save(loans(600, seed=1), tmp_path / "book.csv"))
    admin.page.get_by_text("More options").click()
    admin.fill({"Segments": "region", "Reference group": "region=north"})

    admin.press("Start evaluation")

    admin.see("Approval ratios are to north", "#segments")
    assert admin.fits_a_phone()


def test_a_score_that_has_shifted_shows_its_psi_in_amber(admin, client, credit):
    frame = loans(3000, seed=1)
    job = client.score("credit", frame.assign(debt=0.76 * frame.debt), trial=True).wait()

    admin.open(f"/jobs/{job.id}")

    psi, mark = job.result["drift"]["score"]["psi"], admin.page.locator("#counts .status")
    assert 0.1 <= psi < 0.25
    assert f"{psi:.2f} shifting" in admin.text("#counts")
    assert mark.evaluate("mark => getComputedStyle(mark).backgroundColor") == AMBER
