from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import delete, select, update
from sqlalchemy.exc import IntegrityError

from svmq.core.errors import ConflictError, NotFoundError
from svmq.core.model.calibration import Calibration
from svmq.core.model.card import ModelCard
from svmq.core.specs.certificates import Fit
from svmq.core.specs.schedules import ScheduleSpec
from svmq.store.db.tables import Alias, AliasChange, ModelVersion, Schedule, Traffic
from svmq.store.registry import objections, promotion, rollback, succession, versions
from svmq.store.registry.traffic import Bin, Sums, add_traffic
from svmq.store.storage.files import StoredFile


def register(store, converged=True, slope=1.0, labels=("good", "bad"), **columns):
    figures = dict.fromkeys(["objective", "primal_objective", "kkt_gap", "worst_violation", "iterations"], 1)
    card = ModelCard(
        target="y",
        id_column=None,
        labels=labels,
        columns=columns,
        missing=(),
        cutoff=0.5,
        calibration=Calibration(slope=slope, offsets=(0,) * len(labels)),
        fits=[Fit(label="bad", support_vectors=1, converged=converged, **figures)],
        metrics_kind="none",
        data={"name": "loans.csv", "sha256": "s", "rows": 1},
        params={
            "kernel": "linear",
            "C": 1,
            "loss": "hinge",
            "class_weight": "none",
            "tol": 0.001,
            "seed": 0,
            "cv": 0,
        },
        **{part: {} for part in ("points", "metrics", "evidence")},
    )
    new = versions.NewVersion("m", card, StoredFile(key="k", sha256="s"))
    return do(store, versions.register_version, new, "me", None)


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
        do(store, versions.resolve, "m")
    with pytest.raises(ConflictError, match="--force"):
        do(store, promotion.promote, "m:1", "champion", "me", "")

    do(store, promotion.promote, "m:1", "champion", "me", "", force=True)

    assert do(store, versions.resolve, "m").version == 1


def test_a_reversed_calibration_can_never_become_champion(store):
    assert not register(store, slope=-0.2).champion

    with pytest.raises(ConflictError, match="reverse the ranking"):
        do(store, promotion.promote, "m:1", "champion", "me", "", force=True)


def test_rolling_back_twice_goes_further_back_and_then_stops(store):
    for _ in range(3):
        register(store)
    for ref in ("m:2", "m:3"):
        do(store, promotion.promote, ref, "champion", "me", "")

    assert [do(store, rollback.roll_back, "m", "me", "").version for _ in range(2)] == [2, 1]
    with pytest.raises(ConflictError, match="no earlier champion"):
        do(store, rollback.roll_back, "m", "me", "")


def crown(store, *numbers):
    for version in numbers:
        do(store, promotion.promote, f"m:{version}", "champion", "me", "")


def call(store, version=1):
    do(store, add_traffic, {Bin("m", version, 0): Sums(requests=1)})


def schedule(store, name, **spec):
    places = {"name": name, "cron": "0 0 1 1 *", "input": "/data/in.csv", "output": "/data/out.csv"}
    row = Schedule(
        name=name, spec=ScheduleSpec(**places | spec).as_json(), confined=False, next_slot=0, created_by="me"
    )
    do(store, lambda session: session.add(row))


@pytest.mark.parametrize(
    ("promoted", "restored"), [((2, 1, 2), [1]), ((2, 1), [2]), ((2, 3, 2), [3, 1]), ((2, 3, 1, 3), [1, 2])]
)
def test_a_rollback_never_restores_a_version_that_was_rolled_back(store, promoted, restored):
    for _ in range(3):
        register(store)
    crown(store, *promoted)

    for version in restored:
        assert do(store, succession.rollback_target, "m") == version
        assert do(store, rollback.roll_back, "m", "me", "").version == version

    with pytest.raises(ConflictError, match="no earlier champion"):
        do(store, rollback.roll_back, "m", "me", "")


def test_a_withdrawn_version_loses_every_alias_and_gets_one_back_only_by_force(store):
    for _ in range(3):
        register(store)
    for ref, alias in (("m:2", "challenger"), ("m:2", "north"), ("m:3", "fallback"), ("m:2", "champion")):
        do(store, promotion.promote, ref, alias, "me", "")

    do(store, rollback.roll_back, "m", "you", "")

    aliases = do(store, lambda session: dict(session.execute(select(Alias.alias, Alias.version)).all()))
    assert aliases == {"champion": 1, "fallback": 3}
    assert [(c.action, c.alias, c.version, c.actor) for c in do(store, versions.history, "m")[-3:]] == [
        ("remove", "challenger", 2, "you"),
        ("remove", "north", 2, "you"),
        ("rollback", "champion", 1, "you"),
    ]
    for alias in ("champion", "challenger", "fallback", "north"):
        with pytest.raises(ConflictError, match=r"--force.*withdrawn"):
            do(store, promotion.promote, "m:2", alias, "me", "")
    for share, refusal in ((0, "has no canary"), (0.1, "--force.*withdrawn")):
        with pytest.raises(ConflictError, match=refusal):
            do(store, promotion.set_canary, "m:2", share, "me")
    do(store, promotion.promote, "m:2", "challenger", "me", "", force=True)
    assert (do(store, succession.withdrawals, "m"), do(store, succession.rollback_target, "m")) == ({}, None)


@pytest.mark.parametrize(
    ("changes", "objection"),
    [
        ({"age": "number"}, 'needs "age"'),
        ({"region": "number"}, 'only numbers in "region"'),
        ({"labels": ("0", "1")}, "other labels"),
        ({"labels": ("good", "bad", "late")}, "other labels"),
        ({"labels": ("bad", "good")}, 'risky label is "good"'),
    ],
)
def test_a_version_that_would_break_callers_becomes_champion_only_by_force(store, changes, objection):
    register(store, region="category")
    register(store, **{"region": "category"} | changes)
    call(store)

    with pytest.raises(ConflictError, match=f"--force.*{objection}.*in use by online callers"):
        crown(store, 2)

    assert do(store, promotion.promote, "m:2", "champion", "me", "", force=True).version == 2


def test_other_spellings_fewer_columns_and_looser_kinds_break_nobody(store):
    register(store, labels=("0", "1"), debt="number", region="number", age="number")
    register(store, labels=("False", "True"), DEBT="number", region="category")
    call(store)

    do(store, promotion.set_canary, "m:2", 0.1, "me")
    crown(store, 2)

    assert do(store, versions.resolve, "m").version == 2


@pytest.mark.parametrize(("ref", "alias"), [("m", "champion"), ("m@champion", "champion"), ("m@eu", "eu")])
def test_a_schedule_that_follows_an_alias_is_using_it(store, ref, alias):
    register(store)
    register(store, age="number")
    do(store, promotion.promote, "m:1", "eu", "me", "")
    schedule(store, "nightly", model=ref)

    with pytest.raises(ConflictError, match=f'{alias} is in use by schedule "nightly"'):
        do(store, promotion.promote, "m:2", alias, "me", "")


def test_old_traffic_trials_and_pinned_schedules_do_not_put_the_champion_in_use(store):
    register(store)
    register(store, age="number")
    call(store)
    do(store, lambda session: session.execute(update(Traffic).values(hour=Traffic.hour - 8 * 24)))
    call(store, version=2)
    schedule(store, "pinned", model="m:1", shadow="m")

    crown(store, 2)

    assert do(store, versions.resolve, "m").version == 2


def test_callers_are_remembered_across_a_promotion_and_every_objection_is_named(store):
    register(store)
    register(store)
    register(store, converged=False, age="number")
    call(store)
    crown(store, 2)

    with pytest.raises(ConflictError, match=r'did not converge.*needs "age"'):
        crown(store, 3)


def test_a_rollback_that_breaks_callers_goes_ahead_and_says_so(store):
    register(store, age="number")
    register(store)
    crown(store, 2)
    call(store, version=2)

    (warning,) = do(store, objections.rollback_warnings, "m")
    change = do(store, rollback.roll_back, "m", "me", "")

    assert change.version == 1
    assert 'm:1: it needs "age", which m:2 does not' in warning
