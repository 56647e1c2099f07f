"""A registry on each real store, with damage and failures placed exactly where they hurt."""

import concurrent.futures
import io
import time

import pytest

import gvf
from gvf.engine.engine import Engine
from gvf.engine.keeper import Keeper
from gvf.errors import GvfError
from gvf.service.maintenance import Maintenance
from gvf.service.settings import Settings
from gvf.service.stores.base import StoreError
from tests.service.registries import assert_recovers, checkpoint, grow, learn, snapshot_of, state_of
from tests.support.hordes import ROBOT, counter, robot_transitions
from tests.support.processes import wait_for
from tests.support.stores import hosting, raw_store


def fail_once(monkeypatch, registry, method, *, happens):
    """The store's next such call raises, having been carried out or not."""
    real = getattr(registry._store, method)

    def failing(*arguments):
        monkeypatch.setattr(registry._store, method, real)
        if happens:
            real(*arguments)
        raise StoreError("timed out")

    monkeypatch.setattr(registry._store, method, failing)


@pytest.mark.parametrize(("damage", "checkpoints"), [("header", 3), ("missing", 3), ("short", 1), ("manifest", 1)])
def test_damage_falls_back_to_what_is_older(store_url, damage, checkpoints):
    with hosting(store_url) as registry:
        expected = grow(registry, checkpoints)
    raw = raw_store(store_url)
    newest = raw.checkpoints("robot")[0]
    {
        "header": lambda: raw.damage_chunk("robot", newest, 0),
        "missing": lambda: raw.drop_chunk("robot", newest, 2),
        "short": lambda: raw.set_chunk("robot", newest, 1, raw.chunk("robot", newest, 1)[:-8]),
        "manifest": lambda: raw.damage_manifest("robot"),
    }[damage]()
    assert_recovers(store_url, expected)


@pytest.mark.parametrize("damage", ["damage_last_entry", "damage_manifest"])
def test_a_horde_past_recovery_is_left_until_it_is_replaced(store_url, damage):
    with hosting(store_url) as registry:
        expected, saved = grow(registry, 2), snapshot_of(registry, "robot")
    raw = raw_store(store_url)
    getattr(raw, damage)("robot")
    as_found = raw.everything("robot")
    with hosting(store_url) as registry:
        with pytest.raises(gvf.Unavailable, match="damaged"):
            checkpoint(registry)
        assert raw.everything("robot") == as_found
        registry.restore("robot", saved, replace=True)
    assert_recovers(store_url, expected)


def test_a_passing_failure_in_recovery_condemns_no_horde(store_url, monkeypatch):
    with hosting(store_url) as registry:
        expected = grow(registry, 1)
        fail_once(monkeypatch, registry, "chunk", happens=False)
        with pytest.raises(StoreError):
            registry.recover()
        registry.recover()
        registry.not_ready = None
        assert state_of(registry)[0] == expected[0]


@pytest.mark.parametrize("happens", [False, True], ids=["lost", "carried-out"])
def test_a_refused_change_leaves_the_horde_as_it_was(store_url, monkeypatch, happens):
    with hosting(store_url) as registry:
        grow(registry, 2)
        registry.create("other", counter())
        other = snapshot_of(registry, "other").getvalue()
    changes = [
        ("append", learn),
        ("put_chunk", checkpoint),
        ("switch", checkpoint),
        ("put_chunk", lambda registry: registry.restore("robot", io.BytesIO(other), replace=True)),
        ("switch", lambda registry: registry.restore("robot", io.BytesIO(other), replace=True)),
        ("delete", lambda registry: registry.delete("robot")),
    ]
    for method, change in changes:
        with hosting(store_url) as registry:
            before = state_of(registry)[0]
            fail_once(monkeypatch, registry, method, happens=happens)
            with pytest.raises(gvf.Unavailable, match="timed out"):
                change(registry)
            assert state_of(registry)[0] == before
            registry.horde("robot").checkpoint_failed_at -= 60
            registry.checkpoints.repair(registry.horde("robot"))
            learn(registry, seed=5)
            expected = state_of(registry)
        assert_recovers(store_url, expected)


def test_a_horde_that_did_not_fit_is_loaded_once_there_is_room(tmp_path):
    url = f"sqlite:///{tmp_path}/gvf.db"
    with hosting(url) as registry:
        registry.create("first", ROBOT)
        learn(registry, "first")
        expected, size = grow(registry, 1), registry.horde("robot").engine.bytes_needed()
    with hosting(url, memory=size + 1) as registry:
        waiting = registry.horde("robot")
        assert (waiting.engine, registry.is_worth_retrying(waiting)) == (None, False)
        registry.delete("first")
        assert registry.is_worth_retrying(waiting)
        registry.retry(waiting)
        assert state_of(registry)[0] == expected[0]


def test_changes_of_spec_count_as_replay_time_and_so_does_a_replay(tmp_path):
    url = f"sqlite:///{tmp_path}/gvf.db"
    with hosting(url, checkpoint_replay_seconds=1e-6) as registry:
        registry.create("robot", counter())
        runner = registry.horde("robot")
        runner.call(lambda engine: engine.describe_gvfs(["y"]))
        assert not registry.checkpoints.is_due(runner)
        runner.call(lambda engine: engine.update(counter(name="z"), replace=False))
        assert registry.checkpoints.is_due(runner)
    with hosting(url, checkpoint_replay_seconds=1e-6) as registry:
        assert registry.checkpoints.is_due(registry.horde("robot"))


def test_adding_a_gvf_journals_as_little_in_a_large_horde_as_in_a_small_one():
    class Sizes(Keeper):
        def record(self, entry, *_):
            sizes.append(len(repr(entry)))

    sizes = []
    for count in (10, 100):
        gvfs = [{"name": f"g{k}", "cumulant": "x", "gamma": 0.5} for k in range(count)]
        engine = Engine.create({"signals": {"x": {}}, "gvfs": gvfs}, Sizes())
        engine.put_gvf("new", {"cumulant": "x", "gamma": 0.9}, False)
    _, added_to_small, _, added_to_large = sizes
    assert added_to_small == added_to_large


def test_an_import_that_died_leaves_nothing_behind(store_url):
    with hosting(store_url):
        raw_store(store_url).set_chunk("ghost", "half", 0, b"x")
    with hosting(store_url) as registry:
        assert (registry.hordes(), raw_store(store_url).chunk_keys("ghost")) == ([], [])


def test_an_import_that_outlasts_its_servers_ownership_writes_nothing(store_url):
    with hosting(store_url) as registry:
        registry.create("source", counter())
        expected = []

        class SlowFile(io.BytesIO):
            def read(self, size):
                if not expected:  # Meanwhile the store is lost and won again, and the name is taken.
                    registry.recover()
                    registry.not_ready = None
                    registry._name_locks.clear()
                    expected.append(grow(registry, 0))
                return super().read(size)

        with pytest.raises(GvfError):
            registry.restore("robot", SlowFile(snapshot_of(registry, "source").read()), replace=True)
    assert_recovers(store_url, expected[0])


@pytest.mark.parametrize(
    "trigger", [{"checkpoint_seconds": 0.01}, {"checkpoint_transitions": 10}, {"checkpoint_replay_seconds": 1e-6}]
)
def test_checkpoints_come_by_themselves_and_bound_the_store(tmp_path, trigger):
    url = f"sqlite:///{tmp_path}/gvf.db"
    with hosting(url, **trigger) as registry:
        registry.create("robot", ROBOT)
        maintenance, runner = Maintenance(registry.checkpoints, Settings(**trigger)), registry.horde("robot")
        for seed in range(5):
            runner.checkpoint_seconds = None
            learn(registry, seed=seed)
            wait_for(lambda: maintenance.begin([runner]) or runner.checkpoint_seconds, "a checkpoint", 20)
        assert not registry.checkpoints.is_due(runner)
    raw = raw_store(url)
    assert (len(raw.checkpoints("robot")), raw.unfinished("robot"), len(raw.journal("robot"))) == (2, set(), 2)


def test_a_stuck_horde_delays_no_other_hordes_repair_nor_a_stop(store_url, monkeypatch):
    large = counter() | {"signals": {"x": {}, "c": {"indices": 2**21}}, "features": [{"kind": "raw", "signals": ["c"]}]}
    with hosting(store_url, checkpoint_seconds=1e-6) as registry:
        registry.create("stuck", large)
        registry.create("robot", ROBOT)
        maintenance, release = Maintenance(registry.checkpoints, Settings()), concurrent.futures.Future()
        registry.horde("stuck").submit(lambda _: release.result(60))
        fail_once(monkeypatch, registry, "append", happens=True)
        with pytest.raises(gvf.Unavailable):
            learn(registry)
        wait_for(
            lambda: maintenance.begin(registry.hordes()) or registry.horde("robot").journal.checkpoints,
            "its checkpoint",
            20,
        )
        learn(registry)
        maintenance.finish(registry.hordes(), 0.5)
        assert registry.horde("stuck").journal.checkpoints == []
        release.set_result(None)


def test_an_idle_stream_loses_its_traces_and_keeps_its_seq(store_url):
    with hosting(store_url) as registry:
        registry.create("robot", ROBOT)
        runner, maintenance = (
            registry.horde("robot"),
            Maintenance(registry.checkpoints, Settings(stream_idle_seconds=0.05)),
        )
        numbered = [transition | {"seq": seq} for seq, transition in enumerate(robot_transitions(11))]
        learn(registry, transitions=numbered[:10])
        runner.journal.refused_at = time.time() + 60  # As if the store had been turning the sender away.
        time.sleep(0.1)
        maintenance.begin([runner])
        time.sleep(0.1)
        assert state_of(registry)[0]["streams"]["default"]["has_traces"]
        runner.journal.refused_at = 0.0
        wait_for(
            lambda: maintenance.begin([runner]) or not runner.engine.state.streams["default"].has_traces, "expiry", 20
        )
        expected = state_of(registry)
        assert not any(key[0] == "traces" for key in expected[1])
    assert_recovers(store_url, expected)
    with hosting(store_url) as registry:
        reply = learn(registry, transitions=numbered)
        assert (reply.duplicates, reply.learned, reply.seq) == (10, 0, 10)
