"""Each limit refuses with a clear problem, and no client or horde holds up another's robot."""

import contextlib
import io
import json
import socket
import threading

import msgpack
import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

import gvf
from gvf import limits
from tests.support.hordes import counter, feed
from tests.support.problems import assert_problem
from tests.support.processes import wait_for
from tests.support.stores import hosting, raw_store


@pytest.fixture
def horde(server, name):
    server.http.put(f"/v1/hordes/{name}", json=counter()).raise_for_status()
    yield f"/v1/hordes/{name}"
    server.http.delete(f"/v1/hordes/{name}")


def sized(features, gvfs=1):
    template = {"each": {"k": list(range(gvfs))}, "name": "y{k}", "cumulant": "x", "gamma": 0.5}
    template["learner"] = {"kind": "blend-v1"}
    signals = {"x": {}, "coded": {"indices": features, "missing": "hold"}}
    return {"signals": signals, "features": [{"kind": "raw", "signals": ["coded"]}], "gvfs": [template]}


def begin_request(server, path, length):
    connection = socket.create_connection(("127.0.0.1", server.port), timeout=30)
    connection.sendall(f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n{{".encode())
    return connection


def test_a_body_is_refused_by_its_length_before_it_is_sent(server, horde):
    with begin_request(server, f"{horde}/transitions", limits.BODY_BYTES + 1) as connection:
        assert connection.recv(4096).startswith(b"HTTP/1.1 413")
    unannounced = (b" " * 2**20 for _ in range(17))
    assert_problem(server.http.post(f"{horde}/transitions", content=unannounced), 413, "16,777,216")
    at_the_limit = json.dumps({"transitions": feed(1)}).ljust(limits.BODY_BYTES)
    assert server.http.post(f"{horde}/transitions", content=at_the_limit).is_success
    assert_problem(server.http.put(horde, content="#" * (limits.YAML_BYTES + 1)), 413, "YAML")


def test_a_frame_over_the_limit(server, horde, name):
    with connect(server.socket_url(name), proxy=None) as stream:
        stream.send("é" * (limits.BODY_BYTES // 2 + 1))
        assert json.loads(stream.recv())["error"]["status"] == 413
        with pytest.raises(ConnectionClosed):
            stream.send(bytes(2 * limits.BODY_BYTES + 1))
            stream.recv()


def test_transitions_a_request(server, horde):
    def send(count):
        return server.http.post(f"{horde}/transitions", json={"transitions": feed(*range(count))})

    assert_problem(send(limits.TRANSITIONS + 1), 413, "20,001", "20,000")
    assert send(10_000).json()["predictions"] == {"y": pytest.approx(9999)}


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        (b"[" * 300 + b"]" * 300, 400, "recursion limit"),
        (b"[" * 500_000, 400, "recursion limit"),
        (b"[" + b"[]," * 5_000_000 + b"0]", 413, "1,000,000 lists"),
        (b"[" + b"9" * 10_000_000 + b"]", 400, "not valid JSON"),
        (b" " * 500_000 + b"\xff", 400, "not valid JSON"),
    ],
    ids=["deep", "long-and-deep", "many-lists", "long-number", "long-and-not-text"],
)
def test_json_that_would_be_slow_to_parse(server, horde, body, status, words):
    assert_problem(server.http.post(f"{horde}/transitions", content=body), status, words)
    assert server.http.put(horde, content=body, headers={"Content-Type": "application/json"}).is_client_error


def test_msgpack_that_would_be_slow_to_parse(server, horde, name):
    many_lists = b"\xdd" + (16_000_000).to_bytes(4) + b"\x90" * 16_000_000
    false_lengths = (b"\xdd" + (8_000_000).to_bytes(4)) * 1000 + bytes(8_000_000)
    with connect(server.socket_url(name), proxy=None) as stream:
        for frame, status in ((many_lists, 413), (false_lengths, 400), (b"\x91" * 100_000, 400)):
            stream.send(frame)
            assert msgpack.unpackb(stream.recv(20))["error"]["status"] == status


def test_a_spec_past_its_limits(server, horde):
    bomb = {"each": {key: list(range(1000)) for key in "abcd"}, "name": "{a}.{b}.{c}.{d}", "cumulant": 1, "gamma": 0}
    assert_problem(server.http.put(horde, json={"gvfs": [bomb]}), 413, "1,000,000,000,000", "200,000")
    assert_problem(server.http.put(horde, content="[" * 40 + "]" * 40), 413, "32 levels")
    assert_problem(server.http.put(horde, json=counter(name="z", cumulant="-" * 200 + "x")), 422, "100 levels")
    assert_problem(server.http.put(horde, json=counter(name="z", cumulant="x+" * 6000 + "x")), 422, "10,000 char")
    assert_problem(server.http.put(f"{horde}-2", json=sized(2**24, 20_000)), 413, "estimated", "TiB", "--memory")


@pytest.mark.parametrize(
    "part",
    [
        {"signals": {"x": {"size": limits.SIGNAL_VALUES + 1}}},
        {"signals": {"x": {"indices": limits.FEATURES + 1}}},
        {"features": [{"kind": "ltu", "signals": ["x"], "count": limits.FEATURES + 1}]},
        {"features": [{"kind": "tiles", "signals": ["x"], "tiles": limits.FEATURES + 1}]},
        {"features": [{"kind": "rbf", "signals": ["x"], "centers": limits.FEATURES + 1}]},
    ],
)
def test_a_limit_has_one_status_when_a_single_number_passes_it(server, name, part):
    assert_problem(server.http.put(f"/v1/hordes/{name}", json=counter() | part), 413)


@pytest.mark.parametrize("depth", [40, 300, 5000])
@pytest.mark.parametrize("language", ["json", "yaml"])
def test_a_deep_spec_has_one_status_however_deep(server, name, language, depth):
    text, headers = "[" * depth + "]" * depth, {"Content-Type": f"application/{language}"}
    assert_problem(server.http.put(f"/v1/hordes/{name}", content=text, headers=headers), 413, "32 levels")


def test_the_memory_budget_is_checked_before_anything_is_allocated(tmp_path):
    url = f"sqlite:///{tmp_path}/gvf.db"
    with hosting(url) as host:
        host.create("robot", sized(10_000))
        with host.checkpoints.export(hosted := host.horde("robot")) as file:
            # There is room for half a number more for each feature.
            saved, budget = file.read(), hosted.engine.bytes_needed() + 4 * 10_000
    with hosting(url, memory=budget) as host:
        hosted = host.horde("robot")
        hosted.call(lambda engine: engine.learn({"transitions": feed(1, 2)}))
        journal = raw_store(url).journal("robot")
        for growth in (
            lambda: host.create("second", sized(10_000)),
            lambda: host.restore("second", io.BytesIO(saved), replace=False),
            lambda: hosted.call(lambda engine: engine.update(sized(10_000, 2), replace=False)),
            lambda: hosted.call(lambda engine: engine.learn({"stream": "second", "transitions": feed(1)})),
        ):
            with pytest.raises(gvf.errors.TooLarge, match=r"estimated .* bytes"):
                growth()
        assert raw_store(url).journal("robot") == journal
        host.delete("robot")
        host.create("second", sized(10_000))


def test_streams_hordes_and_queue_depth(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "STREAMS", 2)
    monkeypatch.setattr(limits, "HORDES", 2)
    with hosting(f"sqlite:///{tmp_path}/gvf.db") as host:
        assert host.create("a", counter()) and host.create("b", counter())
        with pytest.raises(gvf.errors.TooLarge, match="2 hordes"):
            host.create("c", counter())

        def send(stream):
            return host.horde("a").submit(lambda engine: engine.learn({"stream": stream, "transitions": feed(1)}))

        release = threading.Event()
        host.horde("a").submit(lambda _: release.wait(60))
        waiting = [send(stream) for stream in ["x", "y", "z"] + ["x"] * (limits.QUEUE_DEPTH - 4)]
        with pytest.raises(gvf.errors.Busy, match="256 requests"):
            send("x")
        assert host.horde("b").submit(lambda _: "free").result(30) == "free"
        release.set()
        refusals = [str(future.exception()) for future in waiting if future.exception()]
        assert refusals == ["stream: 'z' would be over the limit of 2 streams; drop one"]


def test_silent_slow_and_deaf_clients_hold_up_nobody(server, horde, name):
    with contextlib.ExitStack() as stack:
        for _ in range(50):  # More than any pool of threads has.
            stack.enter_context(socket.create_connection(("127.0.0.1", server.port)))
            stack.enter_context(begin_request(server, f"{horde}/transitions", 1000))
        stack.enter_context(connect(server.socket_url(name), proxy=None))
        # It asks for some 30 MB of replies, and reads none.
        server.http.put(f"{horde}-wide", json=sized(1, 500)).raise_for_status()
        stack.callback(server.http.delete, f"{horde}-wide")
        deaf = connect(server.socket_url(f"{name}-wide"), proxy=None, max_queue=1, max_size=None, close_timeout=0)
        deaf = stack.enter_context(deaf)
        for _ in range(50):
            deaf.send(json.dumps({"reply": "each", "transitions": feed(*[1] * 100)}))
        robot = stack.enter_context(gvf.connect(server.url, timeout=20, retry_for=0)).horde(name)
        assert [robot.step({"x": x})["y"] for x in range(300)] == pytest.approx(list(range(300)))


def test_a_heavy_horde_does_not_hold_up_another(server, horde, name):
    def summary():
        return next(h for h in server.http.get("/dashboard/hordes").json()["hordes"] if h["name"] == f"{name}-heavy")

    server.http.put(f"{horde}-heavy", json=sized(2000, 400)).raise_for_status()
    batch = [{"next_obs": {"x": 1, "coded": list(range(k % 2, 2000, 2))}} for k in range(1000)]
    with connect(server.socket_url(f"{name}-heavy"), proxy=None) as heavy, gvf.connect(server.url) as client:
        robot = client.horde(name)
        heavy.send(msgpack.packb({"transitions": batch}))
        wait_for(lambda: summary()["streams"], "the batch to begin")
        assert [robot.step({"x": x})["y"] for x in range(10)] == pytest.approx(list(range(10)))
        assert summary()["steps"] < len(batch) - 1
        assert msgpack.unpackb(heavy.recv())["learned"] == len(batch) - 1
    server.http.delete(f"{horde}-heavy")
