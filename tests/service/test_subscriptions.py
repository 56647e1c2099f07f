"""Predictions pushed as Server-Sent Events."""

import contextlib
import json
import socket
import time

import pytest

from tests.support.hordes import counter, feed
from tests.support.problems import assert_problem
from tests.support.processes import Server, wait_for

TWO = counter() | {"gvfs": counter()["gvfs"] + counter(name="a,b", cumulant="2 * x")["gvfs"]}
WIDE = counter(each={"k": list(range(300))}, name="y" * 150 + "{k}")


@pytest.fixture
def horde(server, name):
    server.http.put(f"/v1/hordes/{name}", json=TWO).raise_for_status()
    yield f"/v1/hordes/{name}"
    server.http.delete(f"/v1/hordes/{name}")


@contextlib.contextmanager
def subscribed(server, horde, **query):
    with server.http.stream("GET", f"{horde}/events", params=query) as response:
        assert (response.status_code, response.headers["content-type"]) == (200, "text/event-stream; charset=utf-8")
        yield (json.loads(line[5:]) for line in response.iter_lines() if line.startswith("data:"))


def send(server, horde, *values, **fields):
    server.http.post(f"{horde}/transitions", json={"transitions": feed(*values), **fields}).raise_for_status()


def test_it_begins_with_the_latest_and_its_time_and_then_follows_every_stream(server, horde):
    send(server, horde, 1, 2)
    latest = server.http.get(f"{horde}/predictions").json()
    with subscribed(server, horde) as events:
        assert next(events) == {"stream": "default"} | latest
        for x in range(3, 8):
            sent_at = time.time()
            send(server, horde, 0, x, stream=f"line {x}")
            event = next(events)
            assert (event["stream"], event["predictions"]) == (f"line {x}", {"y": x, "a,b": 2 * x})
            assert sent_at <= event["updated_at"] <= time.time()


@pytest.mark.parametrize(
    ("gvfs", "names"),
    [("y", ["y"]), ("a,b", ["a,b"]), ("y,y", ["y"]), (["a,b", "y"], ["a,b", "y"]), ("", ["y", "a,b"])],
)
def test_gvfs_and_a_stream_are_chosen(server, horde, gvfs, names):
    with subscribed(server, horde, gvfs=gvfs, stream="later") as events:
        send(server, horde, 1, 2)
        send(server, horde, 3, 4, stream="later")
        event = next(events)
    assert (event["stream"], list(event["predictions"])) == ("later", names)


def test_refusals_come_before_any_event(server, horde):
    assert_problem(server.http.get(f"{horde}/events?gvfs=yy"), 422, "gvfs", "did you mean 'y'")
    assert_problem(server.http.get(f"{horde}/events?stream=%0A"), 422, "stream")
    assert_problem(server.http.get(f"{horde}-not/events"), 404)


def test_it_ends_with_its_gvf_or_its_horde(server, horde):
    with subscribed(server, horde, gvfs="y") as one, subscribed(server, horde) as every:
        server.http.delete(f"{horde}/gvfs/y").raise_for_status()
        send(server, horde, 1, 2)
        assert (list(one), next(every)["predictions"]) == ([], {"a,b": 4})
        server.http.delete(horde).raise_for_status()
        assert list(every) == []


def test_every_stream_of_a_fleet_is_heard_of(server, horde):
    for k in range(100):
        send(server, horde, k, stream=str(k))
    with subscribed(server, horde) as events:
        assert {next(events)["stream"] for _ in range(100)} == set(map(str, range(100)))


def test_one_that_stops_reading_skips_to_the_latest_and_holds_up_neither_others_nor_a_stop(tmp_path, owned):
    server, horde = owned(Server(tmp_path)).start(), "/v1/hordes/wide"
    server.http.put(horde, json=WIDE).raise_for_status()
    with socket.socket() as slow, socket.socket() as deaf, subscribed(server, horde) as events:
        for connection in (slow, deaf):
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            connection.settimeout(60)
            connection.connect(("127.0.0.1", server.port))
            connection.sendall(f"GET {horde}/events HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
            assert connection.recv(12) == b"HTTP/1.1 200"
        for x in range(40):
            send(server, horde, x)
            assert set(next(events)["predictions"].values()) == {x}
        with slow.makefile("rb") as lines:
            heard = []
            while 39 not in heard:
                if (line := next(lines)).startswith(b"data:"):
                    heard.append(json.loads(line[5:])["predictions"].popitem()[1])
        assert len(heard) < 20
        slow.close()
        wait_for(lambda: 'gvf_subscribers{horde="wide"} 2.0' in server.http.get("/metrics").text, "it to be forgotten")
        server.stop()
        assert list(events) == []
    assert "graceful shutdown exceeded" not in server.log


def test_a_limit_ends_the_response_after_so_many_events(server, horde):
    for stream in "abc":
        send(server, horde, 1, 2, stream=stream)
    with subscribed(server, horde, limit=2) as events:
        assert len(list(events)) == 2
    with subscribed(server, horde, limit=2, stream="a") as events:
        assert next(events)["predictions"]["y"] == 2
        send(server, horde, 3, stream="a")
        assert [event["predictions"]["y"] for event in events] == [3]
