"""Robots that name no stream and no run."""

import json
import sys

import httpx
import pytest
from websockets.sync.client import connect

from gvf.errors import Conflict
from gvf.service.senders import AnonymousSenders
from tests.support.hordes import counter, feed
from tests.support.problems import assert_problem


def refused(addresses, seconds_apart):
    """The addresses of the requests that are refused."""
    senders, found = AnonymousSenders(), ""
    for k, address in enumerate(addresses):
        try:
            senders.check(address, k * seconds_apart)
        except Conflict:
            found += address
        else:
            senders.note(address, k * seconds_apart)
    return found


@pytest.mark.parametrize("seconds_apart", [0.01, 5])
@pytest.mark.parametrize(
    ("addresses", "want"),
    [
        ("ab" * 5, "bbbb"),
        ("abc" * 3, "bcbc"),
        (("a" * 100 + "b") * 4, "bbb"),
        ("aabb" * 2, "bb"),
        ("abcdefgh", ""),
        ("a" * 50 + "b" + "a" * 50, ""),
        (("a" * 20 + "b" * 20) * 4, ""),
    ],
    ids=["two", "three", "fast-and-slow", "pairs", "always-new", "one-glitch", "roaming"],
)
def test_only_addresses_that_take_turns_are_refused(addresses, want, seconds_apart):
    assert refused(addresses, seconds_apart) == want


def test_slow_senders_are_noticed_too():
    assert refused("ab" * 5, 450) == "bbbb"


def test_the_one_that_was_refused_goes_on_once_the_other_is_silent():
    assert refused("aba" + "b" * 30, 1) == "b" * 10


@pytest.mark.skipif(sys.platform == "darwin", reason="its loopback has one address")
def test_on_a_server_nothing_is_learned_from_the_second_until_it_has_a_stream(server, name):
    path = f"/v1/hordes/{name}"
    server.http.put(path, json=counter()).raise_for_status()
    transport = httpx.HTTPTransport(local_address="127.0.0.2")
    with httpx.Client(base_url=server.url, transport=transport) as second, connect(server.socket_url(name)) as first:

        def take_turns(**fields):
            first.send(json.dumps({"transitions": feed(1)}))
            assert "error" not in json.loads(first.recv())
            return second.post(f"{path}/transitions", json={"transitions": feed(50)} | fields)

        assert take_turns().is_success
        assert_problem(take_turns(), 409, "stream:", "127.0.0.1", "127.0.0.2")
        assert server.http.get(f"{path}/predictions").json()["predictions"] == {"y": 1}
        for fields in (
            {"transitions": []},
            {"stream": "b"},
            {"transitions": feed(50, stream="c")},
            {"stream": "default"},
        ):
            assert take_turns(**fields).is_success
