"""An audit shows what it can when stored files are damaged."""

import pytest

from svmq.store.ledger.jobs import get_job
from svmq.store.storage.datasets import get_dataset
from tests.support.data import loans


@pytest.mark.parametrize(
    ("lost", "shown"),
    [(["model"], ["stored", "inputs"]), (["input"], ["stored"]), (["model", "scores"], [])],
)
def test_the_other_decisions_show_and_that_one_is_marked(service, client, http, svmq, name, lost, shown):
    seed = int(name.rpartition("-")[2]) + 1000  # Files are named by their content, and these must be our own.
    for version in (1, 2):
        client.train(loans(200, seed), "outcome", name=name, id="id", cv=0, C=version).wait()
    damaged, sound = (client.score(f"{name}:{n}", loans(4 + n, seed)).wait() for n in (1, 2))
    store = service.store()
    with store.database.read() as session:
        job = get_job(session, damaged.id)
        (chunk,) = get_dataset(session, job.dataset_id).chunks
    files = {
        "model": [store.files.folder / job.plan["model"]["file"]["key"]],
        "input": [store.files.folder / chunk["file"]["key"]],
        "scores": list((store.files.folder / "jobs" / job.id).iterdir()),
    }
    applicant = f"L{seed}-000002"
    if lost == ["model"]:  # The copy that this leaves in memory must not hide the damage.
        http.post(f"/v1/models/{name}/audit", json={"id": applicant})
    for path in (path for part in lost for path in files[part]):
        path.write_bytes(b"rot")

    good, bad = http.post(f"/v1/models/{name}/audit", json={"id": applicant}).json()["items"]

    assert (good["job"], good["matches"], good["damage"]) == (sound.id, True, None)
    assert (bad["job"], bad["matches"], "is damaged" in bad["damage"]) == (damaged.id, None, True)
    assert [part for part in ("stored", "inputs", "recomputed") if bad[part]] == shown
    page = http.post("/applicants", data={"model": name, "id": applicant}, follow_redirects=True).text
    assert ("reproduced" in page, "is damaged" in page) == (True, True)
    printed = svmq("audit", name, applicant, expect=6)
    assert ("the same" in printed, "Damaged" in printed) == (True, True)
