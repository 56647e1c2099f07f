"""A host on each real store, with damage and failures placed exactly where they hurt."""

import concurrent.futures
import io
import time

import numpy as np
import pytest
from structlog.testing import capture_logs

import gvf
from gvf.engine.state import State
from gvf.errors import GvfError
from gvf.service.maintenance import Maintenance
from gvf.service.settings import Settings
from gvf.service.stores.base import StoreError
from tests.support.hordes import ROBOT, counter, robot_transitions
from tests.support.processes import wait_for
from tests.support.stores import hosting, raw_store


def learn(host, name="robot", seed=0, **fields):
    hosted = host.horde(name)
    return hosted.call(lambda engine: hosted.learn(engine, {"transitions": robot_transitions(10, seed)} | fields))


def checkpoint(host, name="robot"):
    return host.checkpoints.take(host.horde(name))


def state_of(host, name="robot"):
    def read(engine):
        engine.state.learning.settle()
        return engine.state.describe(), {key: array.copy() for key, array in engine.state.learning.arrays().items()}

    return host.horde(name).call(read)


def assert_recovers(url, expected):
    with hosting(url) as host:
        description, arrays = state_of(host)
    assert description == expected[0]
    assert arrays.keys() == expected[1].keys()
    for key, array in arrays.items():
        np.testing.assert_allclose(array, expected[1][key], rtol=1e-9, atol=1e-12, err_msg=str(key))


def grow(host, checkpoints):
    host.create("robot", ROBOT)
    for seed in range(checkpoints):
        learn(host, seed=seed)
        checkpoint(host)
    learn(host, seed=99, stream="other")
    return state_of(host)


def fail_once(monkeypatch, host, method, *, happens):
    """The store's next such call raises, having been carried out or not."""
    real = getattr(host._store, method)

    def failing(*arguments):
        monkeypatch.setattr(host._store, method, real)
        if happens:
            real(*arguments)
        raise StoreError("timed out")

    monkeypatch.setattr(host._store, method, failing)


def snapshot_of(host, name):
    with host.checkpoints.export(host.horde(name)) as file:
        return io.BytesIO(file.read())


@pytest.mark.parametrize(("damage", "checkpoints"), [("header", 3), ("missing", 3), ("short", 1), ("manifest", 1)])
def test_damage_falls_back_to_what_is_older(store_url, damage, checkpoints):
    with hosting(store_url) as host:
        expected = grow(host, checkpoints)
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
    with hosting(store_url) as host:
        expected, saved = grow(host, 2), snapshot_of(host, "robot")
    raw = raw_store(store_url)
    getattr(raw, damage)("robot")
    as_found = raw.everything("robot")
    with hosting(store_url) as host:
        with pytest.raises(gvf.Unavailable, match="damaged"):
            checkpoint(host)
        assert raw.everything("robot") == as_found
        host.restore("robot", saved, replace=True)
    assert_recovers(store_url, expected)


def test_a_passing_failure_in_recovery_condemns_no_horde(store_url, monkeypatch):
    with hosting(store_url) as host:
        expected = grow(host, 1)
        fail_once(monkeypatch, host, "chunk", happens=False)
        with pytest.raises(StoreError):
            host.recover()
        host.recover()
        host.not_ready = None
        assert state_of(host)[0] == expected[0]


@pytest.mark.parametrize("happens", [False, True], ids=["lost", "carried-out"])
def test_a_refused_change_leaves_the_horde_as_it_was(store_url, monkeypatch, happens):
    with hosting(store_url) as host:
        grow(host, 2)
        host.create("other", counter())
        other = snapshot_of(host, "other").getvalue()
    changes = [
        ("append", learn),
        ("put_chunk", checkpoint),
        ("switch", checkpoint),
        ("put_chunk", lambda host: host.restore("robot", io.BytesIO(other), replace=True)),
        ("switch", lambda host: host.restore("robot", io.BytesIO(other), replace=True)),
        ("delete", lambda host: host.delete("robot")),
    ]
    for method, change in changes:
        with hosting(store_url) as host:
            before = state_of(host)[0]
            fail_once(monkeypatch, host, method, happens=happens)
            with pytest.raises(gvf.Unavailable, match="timed out"):
                change(host)
            assert state_of(host)[0] == before
            host.horde("robot").checkpoint_failed_at -= 60
            host.checkpoints.repair(host.horde("robot"))
            learn(host, seed=5)
            expected = state_of(host)
        assert_recovers(store_url, expected)


@pytest.fixture
def logged():
    with capture_logs() as lines:
        yield lines


def poisoned(monkeypatch, error, is_poison):
    """Applying those entries raises, once they are in the journal."""
    real = State.apply

    def apply(state, entry):
        real(state, entry)
        if is_poison(entry):
            raise error

    monkeypatch.setattr(State, "apply", apply)


@pytest.mark.parametrize("error", [ZeroDivisionError(), MemoryError()], ids=repr)
def test_a_horde_comes_back_without_an_entry_that_raises(tmp_path, monkeypatch, logged, error):
    url = f"sqlite:///{tmp_path}/gvf.db"
    poisoned(monkeypatch, error, lambda entry: entry["op"] == "reset")
    with hosting(url) as host:
        expected, failed = grow(host, 1), host.horde("robot")
        with pytest.raises(type(error)):
            failed.call(lambda engine: engine.reset_gvf("bump-etd"))
        assert host.is_worth_retrying(failed)
    assert_recovers(url, expected)
    with hosting(url) as host:
        assert host.checkpoints.is_due(host.horde("robot"))


def test_an_entry_that_raises_is_skipped_among_others_and_one_that_raises_once_is_kept(tmp_path, monkeypatch, logged):
    url = f"sqlite:///{tmp_path}/gvf.db"
    with hosting(url) as host:
        grow(host, 0)
        host.horde("robot").call(lambda engine: engine.set_paused(True))
        host.horde("robot").call(lambda engine: engine.drop_stream("other"))
    once = iter([True])
    poisoned(monkeypatch, KeyError(), lambda e: e["op"] == "pause" or (e["op"] == "drop" and next(once, False)))
    with hosting(url) as host:
        assert (state_of(host)[0]["paused"], state_of(host)[0]["streams"]) == (False, {})
    assert [line["entry"] for line in logged if line["event"] == "journal entry skipped"] == [3]


def test_where_every_entry_raises_none_is_given_up(tmp_path, monkeypatch, logged):
    url = f"sqlite:///{tmp_path}/gvf.db"
    with hosting(url) as host:
        grow(host, 0)
        for paused in (True, False) * 3:
            host.horde("robot").call(lambda engine, paused=paused: engine.set_paused(paused))
        expected = state_of(host)
    with monkeypatch.context() as broken:
        poisoned(broken, OSError("broken"), lambda entry: entry["op"] == "pause")
        with hosting(url) as host, pytest.raises(gvf.Unavailable, match=r"broken.*untouched"):
            learn(host)
    assert_recovers(url, expected)


def test_a_horde_that_did_not_fit_is_loaded_once_there_is_room(tmp_path):
    url = f"sqlite:///{tmp_path}/gvf.db"
    with hosting(url) as host:
        host.create("first", ROBOT)
        learn(host, "first")
        expected, size = grow(host, 1), host.horde("robot").engine.bytes_needed()
    with hosting(url, memory=size + 1) as host:
        waiting = host.horde("robot")
        assert (waiting.engine, host.is_worth_retrying(waiting)) == (None, False)
        host.delete("first")
        assert host.is_worth_retrying(waiting)
        host.retry(waiting)
        assert state_of(host)[0] == expected[0]


def test_changes_of_spec_count_as_replay_time_and_so_does_a_replay(tmp_path):
    url = f"sqlite:///{tmp_path}/gvf.db"
    with hosting(url, checkpoint_replay_seconds=1e-6) as host:
        host.create("robot", counter())
        hosted = host.horde("robot")
        hosted.call(lambda engine: engine.describe_gvfs(["y"]))
        assert not host.checkpoints.is_due(hosted)
        hosted.call(lambda engine: engine.update(counter(name="z"), replace=False))
        assert host.checkpoints.is_due(hosted)
    with hosting(url, checkpoint_replay_seconds=1e-6) as host:
        assert host.checkpoints.is_due(host.horde("robot"))


def test_an_import_that_died_leaves_nothing_behind(store_url):
    with hosting(store_url):
        raw_store(store_url).set_chunk("ghost", "half", 0, b"x")
    with hosting(store_url) as host:
        assert (host.hordes(), raw_store(store_url).chunk_keys("ghost")) == ([], [])


def test_an_import_that_outlasts_its_servers_ownership_writes_nothing(store_url):
    with hosting(store_url) as host:
        host.create("source", counter())
        expected = []

        class SlowFile(io.BytesIO):
            def read(self, size):
                if not expected:  # Meanwhile the store is lost and won again, and the name is taken.
                    host.recover()
                    host.not_ready = None
                    host._name_locks.clear()
                    expected.append(grow(host, 0))
                return super().read(size)

        with pytest.raises(GvfError):
            host.restore("robot", SlowFile(snapshot_of(host, "source").read()), replace=True)
    assert_recovers(store_url, expected[0])


@pytest.mark.parametrize(
    "trigger", [{"checkpoint_seconds": 0.01}, {"checkpoint_transitions": 10}, {"checkpoint_replay_seconds": 1e-6}]
)
def test_checkpoints_come_by_themselves_and_bound_the_store(tmp_path, trigger):
    url = f"sqlite:///{tmp_path}/gvf.db"
    with hosting(url, **trigger) as host:
        host.create("robot", ROBOT)
        chores, hosted = Maintenance(host.checkpoints, Settings(**trigger)), host.horde("robot")
        for seed in range(5):
            hosted.checkpoint_seconds = None
            learn(host, seed=seed)
            wait_for(lambda: chores.begin([hosted]) or hosted.checkpoint_seconds, "a checkpoint", 20)
        assert not host.checkpoints.is_due(hosted)
    raw = raw_store(url)
    assert (len(raw.checkpoints("robot")), raw.unfinished("robot"), len(raw.journal("robot"))) == (2, set(), 2)


def test_a_stuck_horde_delays_no_other_hordes_repair_nor_a_stop(store_url, monkeypatch):
    large = counter() | {"signals": {"x": {}, "c": {"indices": 2**21}}, "features": [{"kind": "raw", "signals": ["c"]}]}
    with hosting(store_url, checkpoint_seconds=1e-6) as host:
        host.create("stuck", large)
        host.create("robot", ROBOT)
        chores, release = Maintenance(host.checkpoints, Settings()), concurrent.futures.Future()
        host.horde("stuck").submit(lambda _: release.result(60))
        fail_once(monkeypatch, host, "append", happens=True)
        with pytest.raises(gvf.Unavailable):
            learn(host)
        wait_for(lambda: chores.begin(host.hordes()) or host.horde("robot").journal.checkpoints, "its checkpoint", 20)
        learn(host)
        chores.finish(host.hordes(), 0.5)
        assert host.horde("stuck").journal.checkpoints == []
        release.set_result(None)


def test_an_idle_stream_loses_its_traces_and_keeps_its_seq(store_url):
    with hosting(store_url) as host:
        host.create("robot", ROBOT)
        hosted, chores = host.horde("robot"), Maintenance(host.checkpoints, Settings(stream_idle_seconds=0.05))
        numbered = [transition | {"seq": seq} for seq, transition in enumerate(robot_transitions(11))]
        learn(host, transitions=numbered[:10])
        hosted.journal.refused_at = time.time() + 60  # As if the store had been turning the sender away.
        time.sleep(0.1)
        chores.begin([hosted])
        time.sleep(0.1)
        assert state_of(host)[0]["streams"]["default"]["has_traces"]
        hosted.journal.refused_at = 0.0
        wait_for(lambda: chores.begin([hosted]) or not hosted.engine.state.streams["default"].has_traces, "expiry", 20)
        expected = state_of(host)
        assert not any(key[0] == "traces" for key in expected[1])
    assert_recovers(store_url, expected)
    with hosting(store_url) as host:
        reply = learn(host, transitions=numbered)
        assert (reply.duplicates, reply.learned, reply.seq) == (10, 0, 10)
