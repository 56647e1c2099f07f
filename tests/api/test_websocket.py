import json
import struct

import msgpack
import pytest
from websockets.sync.client import connect

from tests.support.hordes import counter, feed


@pytest.fixture
def socket(server, name):
    server.http.put(f"/v1/hordes/{name}", json=counter())
    with connect(server.socket_url(name), proxy=None) as socket:
        yield socket


def binary(socket, **request):
    socket.send(msgpack.packb(request))
    return msgpack.unpackb(socket.recv())


def test_text_frames_are_answered_in_order(socket):
    for x in range(30):
        socket.send(json.dumps({"transitions": feed(x)}))
    assert [json.loads(socket.recv())["predictions"]["y"] for _ in range(30)] == list(range(30))


def test_binary_replies_carry_names_only_when_they_change(server, name, socket):
    first, second = binary(socket, transitions=feed(0, 0.1)), binary(socket, transitions=feed(2))
    assert (first["names"], first["values"]) == (["y"], struct.pack("<f", 0.1))
    assert second == {"steps": 2, "seq": None, "learned": 1, "duplicates": 0, "values": struct.pack("<f", 2)}
    server.http.put(f"/v1/hordes/{name}/gvfs/z", json=counter(name="z", cumulant="2 * x")["gvfs"][0])
    third = binary(socket, transitions=feed(1, 3), reply="each")
    assert (third["names"], third["each"]) == (["y", "z"], [struct.pack("<2f", 1, 2), struct.pack("<2f", 3, 6)])


def test_a_refusal_leaves_the_socket_open(server, name, socket):
    socket.send("{")
    assert json.loads(socket.recv())["error"]["status"] == 400
    socket.send(b"\xc1")
    assert msgpack.unpackb(socket.recv())["error"]["status"] == 400
    assert "transitions[0].next_obs.x" in binary(socket, transitions=feed("far"))["error"]["detail"]
    assert binary(socket, transitions=feed(1))["names"] == ["y"]
    server.http.delete(f"/v1/hordes/{name}")
    assert binary(socket, transitions=feed(1))["error"]["status"] == 404


def test_compression_is_declined(socket):
    assert "Sec-WebSocket-Extensions" not in socket.response.headers
