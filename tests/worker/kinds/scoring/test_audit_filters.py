"""An audit reads only the shards that may hold its id, and recomputes the runs that are alike together."""

import svmq.api.views.audits
from svmq.store.ledger.tasks import finished_tasks
from tests.support.data import loans


def test_only_a_shard_whose_filter_admits_the_id_or_is_damaged_is_read(client, service, two_versions):
    job = service.client(shard_rows=150).score(two_versions, loans(450, seed=4)).wait()
    store = service.store()
    with store.database.read() as session:
        shards = sorted(finished_tasks(session, job.id, "score"), key=lambda shard: shard.args["start"])
    scores, filters = (
        [store.files.folder / shard.result[part]["key"] for shard in shards]
        for part in ("scores", "id_filter")
    )
    for path in scores:  # Scores that are lost are made again when they are read.
        path.unlink()

    def audit():
        (decision,) = client.audit(two_versions, "L4-000200")
        assert (decision["row"], decision["matches"]) == (201, True)
        return [path.exists() for path in scores]

    assert audit() == [False, True, False]
    for path in filters[1:]:
        path.write_bytes(bytes(path.stat().st_size))
    assert audit() == [False, True, True]
    assert {path.parent.name for path in filters} == {job.id}, "They must be pruned with their job."


def test_each_run_is_recomputed_from_its_own_row_as_its_own_file_was_read(
    client, two_versions, tmp_path, monkeypatch
):
    monkeypatch.setattr(svmq.api.views.audits, "DECISIONS_PER_PAGE", 4)
    book = loans(120, seed=4).assign(debt=0.25)
    book.to_csv(european := tmp_path / "european.csv", sep=";", decimal=",", index=False)
    nights = [
        book.assign(debt=0.125),
        european,
        book[::-1],
        book.assign(debt=0.5)[5:],
        book[book.columns[::-1]],
    ]
    for night in nights:
        client.score(two_versions, night, max_unfamiliar=1).wait()

    decisions = client.audit(two_versions, "L4-000007")[::-1]

    assert [(each["row"], each["inputs"]["debt"], each["matches"]) for each in decisions] == [
        (8, "0.125", True),
        (8, "0,25", True),
        (113, "0.25", True),
        (3, "0.5", True),
        (8, "0.25", True),
    ]
    assert len({each["recomputed"]["margin"] for each in decisions}) == 3
