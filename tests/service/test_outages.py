"""A store that goes away, fills up or forgets, under a running server."""

import contextlib
import itertools
import shutil
import sqlite3
import time

import psutil
import pytest

import gvf
from tests.support.hordes import ROBOT, assert_same_weights, counter, feed, robot_transitions
from tests.support.problems import assert_problem
from tests.support.processes import Redis, Server, wait_for
from tests.support.robots import Robot
from tests.support.stores import hosting, local_horde, raw_store


def assert_rides_out(outage, server):
    """Beside a robot, a sender with no `seq` is refused, resends, and is learned from once."""
    horde = "/v1/hordes/plain"
    server.http.put(horde, json=counter()).raise_for_status()

    def send(x):
        return server.http.post(f"{horde}/transitions", json={"transitions": feed(x)})

    send(0).raise_for_status()
    steps = send(1).json()["steps"]
    with Robot(server.url) as robot:
        with outage:
            refusal = send(2)
            assert_problem(refusal, 503, "nothing was changed")
            assert refusal.headers["retry-after"] == "1"
            assert server.http.post(f"{horde}/predict", json={"obs": {"x": 0}}).json()["predictions"] == {"y": 1}
            assert server.http.get(f"{horde}/predictions").json()["predictions"] == {"y": 1}
            assert server.http.get("/readyz").is_success
        wait_for(lambda: send(2).is_success, "writes to resume")
        robot.goes_on()
    assert server.http.get(horde).json()["steps"] == steps + 1
    assert 'gvf_store_writable{horde="plain"} 1.0' in server.http.get("/metrics").text
    with hosting(raw_store(server.store).copy()) as registry:
        assert local_horde(registry, "plain", server.folder).info()["steps"] == steps + 1
        assert_same_weights(local_horde(registry, "robot", server.folder), robot.twin)
    for name in ("plain", "robot"):
        server.http.delete(f"/v1/hordes/{name}").raise_for_status()


class TestRedis:
    @pytest.fixture(scope="class")
    @staticmethod
    def running(tmp_path_factory):
        folder = tmp_path_factory.mktemp("redis")
        with Redis(folder) as redis, Server(folder, redis.url) as server:
            yield redis, server

    @pytest.mark.parametrize("comes_back", ["whole", "empty"])
    def test_a_restart(self, running, comes_back):
        redis, server = running

        @contextlib.contextmanager
        def killed():
            redis.kill()
            yield
            if comes_back == "empty":
                shutil.rmtree(server.folder / "appendonlydir")
            redis.start()

        assert_rides_out(killed(), server)

    def test_a_hang_after_which_the_refused_write_arrives(self, running):
        redis, server = running
        assert_rides_out(redis.paused(), server)

    def test_no_room(self, running):
        redis, server = running

        @contextlib.contextmanager
        def full():
            redis.client.config_set("maxmemory", 1)
            yield
            time.sleep(0.3)  # Long enough for the refused write to be taken back.
            assert 'gvf_store_writable{horde="plain"} 0.0' in server.http.get("/metrics").text
            assert_problem(server.http.post("/v1/hordes/plain/checkpoint"), 503, "maxmemory")
            assert_problem(server.http.put("/v1/hordes/new", json=counter()), 503, "maxmemory")
            assert server.http.get("/v1/hordes/plain/snapshot").content.startswith(b"\x89GVF")
            redis.client.config_set("maxmemory", 0)

        assert_rides_out(full(), server)

    def test_a_copy_from_before_this_server_started(self, running):
        redis, server = running
        server.http.put("/v1/hordes/old", json=counter()).raise_for_status()
        server.stop()
        backup = {key: redis.client.dump(key) for key in redis.client.scan_iter()}
        server.start()
        server.http.post("/v1/hordes/old/transitions", json={"transitions": feed(1, 2, 3)}).raise_for_status()
        with redis.client.pipeline() as rollback:
            rollback.flushall()
            for key, value in backup.items():
                rollback.restore(key, 0, value)
            rollback.execute()
        server.wait_for_event("store has lost data")
        wait_for(lambda: server.http.post("/v1/hordes/old/checkpoint").is_success, "the horde to be written again")
        assert server.http.get("/v1/hordes/old").json()["steps"] == 2


class TestSqlite:
    @pytest.fixture(scope="class")
    @staticmethod
    def running(tmp_path_factory):
        with Server(tmp_path_factory.mktemp("sqlite"), None, "--fsync") as server:
            yield server

    @pytest.mark.skipif(not psutil.LINUX, reason="needs Linux, to limit a running process's files")
    def test_no_room(self, running):
        process = psutil.Process(running.process.pid)

        @contextlib.contextmanager
        def full():
            before = process.rlimit(psutil.RLIMIT_FSIZE)
            process.rlimit(psutil.RLIMIT_FSIZE, (4096, before[1]))
            yield
            assert_problem(running.http.post("/v1/hordes/plain/checkpoint"), 503, "SQLite")
            process.rlimit(psutil.RLIMIT_FSIZE, before)

        assert_rides_out(full(), running)

    def test_another_program_holds_the_write_lock(self, running):
        @contextlib.contextmanager
        def locked():
            with contextlib.closing(sqlite3.connect(raw_store(running.store).path, timeout=60)) as db:
                db.execute("BEGIN IMMEDIATE")
                yield

        assert_rides_out(locked(), running)


def test_two_servers_through_an_emptied_redis_and_a_paused_owner(tmp_path, redis_server, owned):
    first = owned(Server(tmp_path, redis_server.url)).start()
    second = owned(Server(tmp_path, redis_server.url)).start("standing by")
    local, seeds = gvf.Horde(ROBOT), itertools.count()

    def learn(server):
        episode = robot_transitions(20, next(seeds))
        episode[-1]["truncated"] = True
        local.send(episode)
        with gvf.connect(server.url, retry_for=120) as client:
            remote = client.horde("robot", ROBOT)
            remote.send(episode)
            assert_same_weights(remote, local)

    # The horde is idle, so no failed write tells the owner that its memory is now the only copy.
    learn(first)
    redis_server.client.flushall()
    wait_for(lambda: raw_store(redis_server.url).checkpoints("robot"), "the horde to be written again")
    assert "event=ready" not in second.log

    with first.paused():
        learn(second)
    stale = first.http.post("/v1/hordes/robot/transitions", json={"transitions": robot_transitions(3)})
    assert_problem(stale, 503)
    first.wait_for_event("standing by")
    learn(second)

    # This time the paused owner wakes to a free store, and must not go on from what it remembers.
    with second.paused():
        raw_store(redis_server.url).end_lease()
        learn(first)
        first.stop()
    wait_for(lambda: second.log.count("event=ready") == 2, "the second server to recover again")
    learn(second)
