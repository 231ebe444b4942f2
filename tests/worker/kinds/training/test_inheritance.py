import numpy as np
import pytest

from svmq import InputError, UsageError
from tests.support.data import loans, save

FIRST = {
    "id": "id",
    "cutoff": 0.3,
    "points": {"score": 700, "double": 40},
    "ignore": ["grade"],
    "categorical": ["term"],
    "missing": ["-999"],
    "weight": "w",
    "group": "branch",
}


def book(seed=0):
    rows = np.arange(200)
    return loans(200, seed).assign(
        grade=rows % 7, term=rows % 2, w=1 + rows % 3, branch=rows % 10, other=rows % 4
    )


@pytest.fixture(scope="module")
def champion(client):
    return client.train(book(), "outcome", name="inherited", cv=2, **FIRST).wait().result


def retrain(client, data=None, name="inherited", target="outcome", **options):
    return client.train(book(1) if data is None else data, target, name=name, **{"cv": 2} | options).wait()


def test_what_is_not_said_again_is_inherited_and_printed(svmq, client, champion):
    save(book(), "book.csv")

    printed = svmq("train", "book.csv", "--target", "outcome", "--name", "inherited", "--cv", 2)
    second = client.jobs.get(client.jobs.list(model="inherited")[0]["id"])

    assert second.result["inherited"] == {"from": "inherited:1", "positive": "bad", **FIRST}
    assert all(second.result[name] == champion[name] for name in ("cutoff", "points", "columns", "metrics"))
    assert "Inherited from inherited:1: --ignore grade, --categorical term, --id id," in printed
    assert "--cutoff 0.3, --points 700, --points-double 40." in printed


def test_what_is_said_again_wins_even_if_it_is_the_default(client, champion):
    result = retrain(client, cutoff=0.5, points={"score": 600}, numeric="grade", ignore="other").result

    assert (result["cutoff"], result["points"]) == (0.5, {"score": 600, "odds": 50, "double": 40})
    assert list(result["columns"]) == ["income", "debt", "region", "grade", "term"]


def test_another_list_or_role_does_not_make_features_of_the_champions(client, champion):
    result = retrain(client, ignore="debt", weight="other", group="region").result

    assert result["columns"] == {"income": "number", "term": "category"}


def test_an_empty_list_is_said_too(client, champion):
    assert "grade" in retrain(client, ignore=[]).result["columns"]


def test_choices_outlast_a_file_that_lacks_their_columns_or_types_them_otherwise(client, name):
    retrain(client, book().assign(other=lambda f: "0" + f.other.astype(str)), name, ignore="grade", cv=0)
    retrain(client, book().drop(columns="grade"), name, cv=0)
    client.models.promote(f"{name}:2")

    columns = retrain(client, name=name, cv=0).result["columns"]

    assert ("grade" in columns, columns["other"]) == (False, "category")


def test_a_risky_label_that_was_only_guessed_is_not_taken_on_trust(client, name):
    flagged = loans().assign(outcome=lambda f: 1 * (f.outcome == "bad"))
    retrain(client, flagged, name, cv=0)

    with pytest.raises(InputError, match="--positive"):
        retrain(client, flagged.assign(outcome=lambda f: 1 - f.outcome), name, cv=0)


def test_a_refusal_names_what_was_inherited(client, champion):
    with pytest.raises(
        InputError, match=r"is not a weight.*Inherited from inherited:1: .*--weight w.*--fresh"
    ):
        retrain(client, book().assign(w=-1))


def test_fresh_inherits_nothing(client, champion):
    result = retrain(client, fresh=True).result

    assert (result["cutoff"], result["points"]["score"], result["inherited"]) == (0.5, 600, {})
    assert {"grade", "w", "branch"} <= result["columns"].keys()


def test_columns_that_are_gone_and_a_cut_off_that_cannot_apply_stop_nothing(client, champion):
    result = retrain(client, book().drop(columns=["grade", "id", "w"]), cv=0).result

    assert [note.split(",")[0] for note in result["notes"]] == [
        'inherited:1 had the id column "id"',
        'inherited:1 had the weight column "w"',
        "The cut-off of inherited:1 needs probabilities",
    ]


def test_a_cut_off_is_not_carried_over_to_the_other_label(client, champion):
    assert retrain(client, positive="good").result["cutoff"] == 0.5


def test_an_imported_champion_passes_on_the_same(client, champion, name, tmp_path):
    client.models.export("inherited", tmp_path / "model.json")
    client.models.import_file(tmp_path / "model.json", name)

    assert retrain(client, name=name).result["inherited"] == {"from": f"{name}:1", "positive": "bad", **FIRST}


def test_a_repeated_submission_is_the_same_job_although_it_inherited(client, champion):
    assert retrain(client, idempotency_key="heir").id == retrain(client, idempotency_key="heir").id


def test_another_target_neither_learns_from_the_old_one_nor_takes_its_label_on_trust(client, name):
    frame = loans().assign(outcome=lambda f: 1 * (f.outcome == "bad"), repaid=lambda f: 1 - f.outcome)
    retrain(client, frame, name)

    with pytest.raises(InputError, match="--positive"):
        retrain(client, frame, name, "repaid")

    assert "outcome" not in retrain(client, frame, name, "repaid", positive=0).result["columns"]


def test_a_named_form_is_inherited_and_new_columns_lead_the_differences(svmq, client, name, tmp_path):
    retrain(client, loans(), name, id="id", interactions=0)
    save(loans(seed=1).drop(columns="region").assign(age=np.arange(400) % 50), "wider.csv")

    arguments = ("--target", "outcome", "--name", name, "--cv", 2, "--cutoff", 0.2, "--report", "report.html")
    printed = svmq("train", "wider.csv", *arguments)
    result = client.jobs.get(client.jobs.list(model=name)[0]["id"]).result

    assert (result["params"]["interactions"], result["inherited"]["interactions"]) == (0, [0])
    assert result["differences"] == {
        "against": f"{name}:1",
        "new_columns": ["age"],
        "dropped_columns": ["region"],
        "settings": [{"name": "Cut-off", "was": "0.5", "now": "0.2"}],
    }
    for text in (" ".join(printed.split()), (tmp_path / "report.html").read_text()):
        assert f"What differs from {name}:1" in text
        assert text.index("New columns") < text.index("Columns no longer used") < text.index("0.2 (was 0.5)")
        assert "a penalised additive model with no interactions" in text

    unset = retrain(client, loans(), name, unset="interactions", cv=0).result
    assert unset["params"]["interactions"] == 200
    assert {"name": "Interactions allowed", "was": "0", "now": "200"} in unset["differences"]["settings"]


def test_unset_drops_one_thing_and_leaves_the_rest(client, champion):
    unset = ["cutoff", "points-double", "ignore=Grade", "weight", "missing=-999", "increasing=debt"]

    result = retrain(client, unset=unset).result

    assert (result["cutoff"], result["points"]) == (0.5, {"score": 700, "odds": 50, "double": 20})
    assert (result["weight"], result["differences"]["new_columns"]) == (None, ["grade"])
    assert result["inherited"].keys() == {
        "from",
        "positive",
        "id",
        "points",
        "ignore",
        "categorical",
        "group",
    }


@pytest.mark.parametrize(
    ("unset", "refusal"),
    [("cutof", "one of id, "), ("cutoff=0.3", "write --unset cutoff"), ("ignore=grad", "not a column")],
)
def test_a_mistyped_unset_is_refused(client, champion, unset, refusal):
    with pytest.raises(UsageError, match=refusal):
        retrain(client, unset=unset)
