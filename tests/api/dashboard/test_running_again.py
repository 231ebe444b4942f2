"""Running a training again trains what its form shows."""

from tests.support.data import loans


def test_what_is_cleared_in_the_form_is_not_inherited_back(admin, client, name):
    options = {"id": "id", "cv": 2, "cutoff": 0.3, "interactions": 0, "ignore": "region"}
    first = client.train(loans(), "outcome", name=name, increasing="debt", decreasing="income", **options)
    admin.open(f"/jobs/{first.wait().id}")
    admin.follow("Run again with changes")

    admin.page.get_by_label("Increasing: debt").uncheck()
    admin.page.get_by_label("Leave out: region").uncheck()
    admin.fill({"Cut-off": ""})
    admin.press("Start training")
    admin.see("succeeded", "#state")

    result = client.jobs.get(client.jobs.list(model=name)[0]["id"]).result
    assert (result["cutoff"], result["params"]["interactions"]) == (0.5, 0)
    assert (result["params"].get("increasing"), result["params"]["decreasing"]) == (None, ["income"])
    assert admin.text("#differences").startswith(f"What differs from {name}:1 New columns region")
    assert "a penalised additive model with no interactions" in admin.text("#registered")
