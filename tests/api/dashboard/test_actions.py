"""A page and a route that offer the same change make it in the same way."""

import pytest

from svmq import HeldError, UsageError
from tests.support.data import loans


def test_a_page_and_a_route_record_a_rollback_alike(admin, client, name):
    client.train(loans(200), "outcome", name=name, id="id", kernel="linear", cv=2).wait()
    for version in (2, 3):
        client.models.adjust(name, points=600 + version).wait()
        client.models.promote(f"{name}:{version}")

    admin.open(f"/models/{name}")
    csrf = admin.page.locator("input[name=csrf]").first.input_value()
    assert admin.post(f"/models/{name}/rollback", csrf=csrf, version="3", reason=" Drift ").status == 303
    client.models.rollback(f"{name}:2", " Drift ")

    moves = [(move["action"], move["version"], move["reason"]) for move in client.models.history(name)]
    assert moves[-2:] == [("rollback", 2, "Drift"), ("rollback", 1, "Drift")]


def test_the_route_refuses_a_release_with_a_blank_reason_as_the_page_does(client, credit):
    job = client.score("credit", loans(20).assign(debt=["oops"] + [0.5] * 19))
    with pytest.raises(HeldError):
        job.wait()

    with pytest.raises(UsageError, match="A release needs a reason"):
        job.release("  ")

    assert job.refresh().state == "held"
    job.cancel()
