"""Servers that are killed, stopped, doubled or damaged, on both stores."""

import concurrent.futures
import socket

import gvf
from tests.learners.what_if.plants import switch, switch_spec
from tests.support.hordes import ROBOT, assert_same_weights, robot_transitions
from tests.support.problems import assert_problem
from tests.support.processes import Server, wait_for
from tests.support.robots import Robot
from tests.support.stores import raw_store

WIDE = ROBOT | {
    "signals": ROBOT["signals"] | {"unused": {"indices": 200_000, "missing": "hold"}},
    "features": [*ROBOT["features"], {"kind": "raw", "signals": ["unused"]}],
}


def test_a_robot_loses_nothing_to_kills_while_it_learns(tmp_path, store_url, owned):
    server = owned(Server(tmp_path, store_url, "--checkpoint-transitions", "50")).start()
    with Robot(server.url) as robot:
        robot.goes_on(53)
        server.kill()
        server.start(forked=False)  # As a user would, with nothing in common with the process that died.
        robot.goes_on(29)
        server.kill()
        raw_store(store_url).end_lease()
        server.start()
        robot.goes_on()
    assert "store may lose data" not in server.log


def test_a_kill_during_a_checkpoint_and_then_a_damaged_chunk(tmp_path, store_url, owned):
    server, raw = owned(Server(tmp_path, store_url)).start(), raw_store(store_url)
    with gvf.connect(server.url, retry_for=0) as client, concurrent.futures.ThreadPoolExecutor(1) as background:
        remote, local = client.horde("wide", WIDE), gvf.Horde(WIDE)
        client.horde("doomed", ROBOT)

        def learn(seed):
            for horde in (remote, local):
                horde.send(robot_transitions(10, seed))

        def checkpoint(horde):
            return server.http.post(f"/v1/hordes/{horde}/checkpoint")

        for horde in ("doomed", "doomed", "wide"):
            checkpoint(horde).raise_for_status()
        learn(0)
        saving, missed = background.submit(checkpoint, "wide"), 0
        while not raw.unfinished("wide"):
            if saving.done():  # On a busy machine, a whole checkpoint can pass between two looks.
                assert (missed := missed + 1) < 10, "no checkpoint was caught half-way"
                learn(0)
                saving = background.submit(checkpoint, "wide")
        server.kill()
        assert raw.unfinished("wide")

        raw.end_lease()
        server.start()
        remote.close()
        learn(1)
        server.stop()
        assert "checkpoint saved" in server.log
        assert not raw.unfinished("wide")

        raw.damage_chunk("wide", raw.checkpoints("wide")[0], 5)
        for damaged in raw.checkpoints("doomed"):
            raw.damage_chunk("doomed", damaged, 1)
        as_found = raw.everything("doomed")
        server.start()
        assert "chunk 5 is damaged" in server.log
        remote.close()
        learn(2)
        assert_same_weights(remote, local)

    assert_problem(server.http.get("/v1/hordes/doomed"), 503, "cannot be recovered", "checksum")
    assert_problem(server.http.put("/v1/hordes/doomed", json=ROBOT), 503, "cannot be recovered")
    assert [horde["status"] for horde in server.http.get("/v1/hordes").json()["hordes"]] == ["unavailable", "learning"]
    server.stop()
    assert raw.everything("doomed") == as_found


def test_a_request_that_outlasts_a_stop_gets_503_or_no_reply_if_it_may_have_been_learned(tmp_path, owned):
    server = owned(Server(tmp_path)).start()
    server.http.put("/v1/hordes/robot", json=ROBOT)
    with (
        socket.create_connection(("127.0.0.1", server.port), 60) as spec,
        socket.create_connection(("127.0.0.1", server.port), 60) as steps,
    ):
        for connection, request in ((spec, "PUT /v1/hordes/robot"), (steps, "POST /v1/hordes/robot/transitions")):
            head = f"{request} HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\nExpect: 100-continue\r\n\r\n"
            connection.sendall(head.encode())
            assert b"100 Continue" in connection.recv(1000)
        server.stop()
        assert (spec.recv(12), steps.recv(12)) == (b"HTTP/1.1 503", b"")
    assert "Traceback" not in server.log


def test_a_second_server_stands_by_and_takes_over(tmp_path, store_url, owned):
    first = owned(Server(tmp_path, store_url)).start()
    second = owned(Server(tmp_path, store_url)).start("standing by")
    with gvf.connect(first.url) as client:
        remote, local = client.horde("robot", ROBOT), gvf.Horde(ROBOT)
        for horde in (remote, local):
            horde.send(robot_transitions(30))
    wait_for(lambda: second.http.get("/healthz").is_success, "the standby to listen")
    assert_problem(second.http.get("/readyz"), 503, "standing by")
    assert_problem(refusal := second.http.delete("/v1/hordes/robot"), 503, "standing by")
    assert refusal.headers["connection"] == "close"
    first.kill()
    with gvf.connect(second.url, retry_for=120) as client:
        assert_same_weights(client.horde("robot"), local)


def test_what_if_answers_are_the_same_after_a_kill_during_a_fit(tmp_path, owned):
    server, moves = owned(Server(tmp_path)).start(), switch(230)
    with gvf.connect(server.url) as client:
        remote = client.horde("switch", switch_spec())
        remote.send(moves[:110])
        server.http.post("/v1/hordes/switch/checkpoint").raise_for_status()
        remote.send(moves[110:150])
        server.kill()
        server.start()
        remote.close()
        got = remote.send(moves[150:], reply="each")["each"]
    assert got == gvf.Horde(switch_spec()).send(moves, reply="each")["each"][150:]
    assert got[-1]["q"] is not None
