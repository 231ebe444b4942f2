from tests.support.tides import tides


def test_a_plug_in_part_appears_in_its_own_words_on_every_page(admin, client, name):
    job = client.search(tides(800), "label", name=name, cv=2).wait()

    for path in (f"/models/{name}", f"/jobs/{job.id}", f"/v1/jobs/{job.id}/report"):
        admin.open(path)
        text = " ".join(admin.text("body").split())
        assert "This is a support vector machine" in text.replace("It is", "This is")
        assert "and a tidal wave (" in text
        assert "The wave rises & falls with the <tide>." in text
        assert "least squares, frequency 2" in text
        assert admin.fits_a_phone()
    assert "Ripple" in admin.text("#certificate")
    assert admin.page.get_by_role("img", name="AUC by frequency: lookup tables").is_visible()
