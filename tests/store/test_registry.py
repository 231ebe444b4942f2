from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import delete, update
from sqlalchemy.exc import IntegrityError

from svmq.core.calibration import Calibration
from svmq.core.errors import ConflictError, NotFoundError
from svmq.core.model import Fit, ModelCard
from svmq.store import registry
from svmq.store.files import StoredFile
from svmq.store.tables import AliasChange, ModelVersion


def register(store, converged=True, slope=1.0):
    figures = dict.fromkeys(["objective", "primal_objective", "kkt_gap", "worst_violation", "iterations"], 1)
    card = ModelCard(
        target="y",
        id_column=None,
        labels=("good", "bad"),
        missing=(),
        cutoff=0.5,
        calibration=Calibration(slope=slope, offsets=(0, 0)),
        fits=[Fit(label="bad", support_vectors=1, converged=converged, **figures)],
        metrics_kind="none",
        **{part: {} for part in ("columns", "params", "points", "data", "metrics", "evidence")},
    )
    new = registry.NewVersion("m", card, StoredFile(key="k", sha256="s"))
    return do(store, registry.register_version, new, "me", None)


def do(store, action, *args, **options):
    with store.database.write() as session:
        return action(session, *args, **options)


def test_versions_registered_at_once_get_their_own_numbers_and_one_champion(store):
    with ThreadPoolExecutor(4) as pool:
        registered = list(pool.map(lambda _: register(store), range(6)))

    assert sorted((new.version, new.champion) for new in registered) == [(n, n == 1) for n in range(1, 7)]


@pytest.mark.parametrize("table", [ModelVersion, AliasChange])
def test_the_database_itself_refuses_to_change_versions_and_history(store, table):
    register(store)

    for statement in (update(table).values(created_at=0), delete(table)):
        with pytest.raises(IntegrityError, match="append-only"), store.database.write() as session:
            session.execute(statement)


def test_a_fit_that_did_not_converge_becomes_champion_only_by_force(store):
    assert "did not converge" in register(store, converged=False).warnings[0]
    with pytest.raises(NotFoundError, match="no champion"):
        do(store, registry.resolve, "m")
    with pytest.raises(ConflictError, match="--force"):
        do(store, registry.promote, "m:1", "champion", "me", "")

    do(store, registry.promote, "m:1", "champion", "me", "", force=True)

    assert do(store, registry.resolve, "m").version == 1


def test_a_reversed_calibration_can_never_become_champion(store):
    assert not register(store, slope=-0.2).champion

    with pytest.raises(ConflictError, match="reverse the ranking"):
        do(store, registry.promote, "m:1", "champion", "me", "", force=True)


def test_rolling_back_twice_goes_further_back_and_then_stops(store):
    for _ in range(3):
        register(store)
    for ref in ("m:2", "m:3"):
        do(store, registry.promote, ref, "champion", "me", "")

    assert [do(store, registry.roll_back, "m", "me", "").version for _ in range(2)] == [2, 1]
    with pytest.raises(ConflictError, match="no earlier champion"):
        do(store, registry.roll_back, "m", "me", "")
