"""A blocking call ends by its deadline. The faults here last until the test ends them, so a late call shows."""

import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import gvf
from gvf.client import channel, transport
from tests.client.ramp import assert_learned, reading
from tests.support.processes import wait_for

LATE = 3.0


def assert_gives_up(call):
    began = time.monotonic()
    with pytest.raises(gvf.Unavailable, match="cannot reach") as raised:
        call()
    assert time.monotonic() - began < LATE
    assert raised.value.__cause__ is None
    assert raised.value.__context__ is None or raised.value.__suppress_context__


@pytest.mark.parametrize("fault", ["frozen", "blackholed"])
def test_every_call_ends_by_its_deadline(client, horde, link, fault):
    horde.step(reading(0))
    client.timeout = 0.05
    more_than_the_buffers_hold = [{"next_obs": {"x": 0, "unused": bytes(12_000_000)}}]
    with getattr(link, fault)():
        assert_gives_up(lambda: horde.send(more_than_the_buffers_hold))
        for call in (lambda: horde.step(reading(1)), lambda: horde.predict(reading(1)), horde.gvfs, horde.subscribe):
            assert_gives_up(call)
        horde.close()


def test_a_reply_that_trickles_does_not_stretch_the_deadline(client, horde, link):
    link.delay(0.1)
    client.timeout = 0.3
    assert_gives_up(horde.info)


def test_a_name_that_does_not_resolve_does_not_stretch_the_deadline(client, horde, link, monkeypatch):
    answered = threading.Event()

    def hang(*_, **__):
        answered.wait(2 * LATE)
        raise socket.gaierror("no answer")

    monkeypatch.setattr(socket, "getaddrinfo", hang)
    client.timeout = 0.05
    link.reset()
    assert_gives_up(lambda: horde.step(reading(0)))
    assert_gives_up(horde.info)
    answered.set()


def test_calls_shorter_than_a_handshake_connect_in_the_end(client, horde, link):
    client.timeout = 0.02
    connections = link.connections
    with link.frozen():
        for k in range(5):
            assert_gives_up(lambda k=k: horde.step(reading(k)))
    client.timeout = 60
    horde.step(reading(5))
    assert link.connections == connections + 1


def test_a_step_that_timed_out_behind_another_thread_leaves_a_gap(client, horde, link):
    for k in range(3):
        horde.step(reading(k))
    with ThreadPoolExecutor() as pool, link.frozen():
        pool.submit(horde.step, reading(0), stream="other")
        wait_for(lambda: "other" in horde._seqs, "the other thread's turn")
        client.timeout = 0.05
        assert_gives_up(lambda: horde.step(reading(3)))
    client.timeout = 60
    for k in (4, 5):
        horde.step(reading(k))
    assert_learned(horde, [0, 1, 2, 4, 5])


def test_a_connection_that_broke_while_idle_needs_no_retries(link, direct):
    with gvf.connect(link.url, retry_for=0) as client:
        horde = client.horde(direct.name)
        for k in range(3):
            horde.step(reading(k))
            link.reset()
    assert_learned(direct, range(3))


def test_a_dead_link_is_left_and_a_stalled_server_is_waited_for(link, direct, monkeypatch):
    for module in (channel, transport):
        monkeypatch.setattr(module, "_PATIENCE_SECONDS", 0.1)
    with gvf.connect(link.url, retry_for=0) as client, ThreadPoolExecutor() as pool:
        horde = client.horde(direct.name)
        horde.step(reading(0))
        with link.blackholed():
            pass
        assert horde.step(reading(1)) == horde.predictions()
        with link.frozen():
            connections = link.connections
            reply = pool.submit(horde.send, [{"next_obs": reading(2)}])
            wait_for(lambda: link.connections > connections, "a spare connection")
        assert reply.result()["duplicates"] == 0
    assert_learned(direct, range(3))


def test_the_terminal_shows_no_library(server, direct, link):
    program = f"""
import sys, gvf
horde = gvf.connect({link.url!r}, retry_for=0.1).horde({direct.name!r})
horde.step({{"x": 0}})
print(flush=True), sys.stdin.readline()
horde.step({{"x": 0}})
"""
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", program], text=True, **pipes) as robot:
        robot.stdout.readline()
        link.refuse()
        _, printed = robot.communicate("\n", timeout=60)
    assert printed.count("Traceback") == 1
    assert printed.splitlines()[-1].startswith("gvf.errors.Unavailable: cannot reach")
    assert [name for name in ("websockets", "httpx", "httpcore", "socket.py") if name in printed] == []


@pytest.mark.parametrize("options", [{"timeout": -1}, {"timeout": "1"}, {"retry_for": float("nan")}])
def test_bad_options_are_named(server, options):
    with pytest.raises(gvf.InvalidInput, match=next(iter(options))):
        gvf.connect(server.url, **options)
