"""Every way in gives the answers in detail that a horde in process gives."""

import json

import msgpack
import numpy as np
import pytest
from websockets.sync.client import connect

import gvf
from gvf.api import schemas
from tests.support.hordes import feed
from tests.support.problems import assert_problem

TD = {"learner": {"kind": "td"}}
SPEC = {
    "signals": {"x": {"range": [-2, 2], "unit": "bar"}},
    "gvfs": [
        {"name": "slow", "ask": {"average": "x", "over": 4}, "learner": {"kind": "etd"}},
        {"name": "diverges", "cumulant": "x", "gamma": 0.9, "learner": {"kind": "td", "alpha": 50}},
        {"name": "soon", "ask": {"average": "x", "over": 2}} | TD,
        {"name": "sum", "cumulant": "x", "gamma": 0.5} | TD,
    ],
}
SENT = feed(*np.sin(np.arange(600) / 5).tolist())
REQUEST = {"transitions": SENT, "detail": True, "reply": "each"}


@pytest.fixture(scope="module")
def local():
    horde = gvf.Horde(SPEC)
    return horde, horde.send(SENT, reply="each", detail=True)["each"]


@pytest.fixture
def path(server, name):
    server.http.put(f"/v1/hordes/{name}", json=SPEC).raise_for_status()
    return f"/v1/hordes/{name}"


def stamped(answers, updated_at):
    return {name: answer | {"updated_at": updated_at} for name, answer in answers.items()}


def test_over_http_and_as_events(server, path, local):
    horde, each = local
    assert {answer["trust"] for step in each for answer in step.values()} == {"good", "weak", "none"}
    reply = server.http.post(f"{path}/transitions", json=REQUEST).json()
    latest = server.http.get(f"{path}/predictions", params={"detail": True}).json()
    assert reply["each"] == each
    assert reply["predictions"] == latest["predictions"] == stamped(each[-1], latest["updated_at"])
    asked = server.http.post(f"{path}/predict", json={"obs": {"x": 0.5}, "detail": True}).json()
    assert asked["predictions"] == horde.predict({"x": 0.5}, detail=True)
    with server.http.stream("GET", f"{path}/events", params={"gvfs": "sum,slow", "detail": True}) as events:
        event = next(json.loads(line[5:]) for line in events.iter_lines() if line.startswith("data:"))
    assert list(event["predictions"].items()) == [(name, latest["predictions"][name]) for name in ("sum", "slow")]

    described = server.http.get(f"{path}/gvfs/soon").json()
    assert described["streams"]["default"].keys() == schemas.StreamScores.model_fields.keys()
    assert described.keys() == schemas.Gvf.model_fields.keys()
    assert schemas.Learned(**reply).model_dump(exclude_unset=True) == reply


def test_in_text_and_binary_frames(server, name, path, local):
    with connect(server.socket_url(name), proxy=None) as socket:
        socket.send(json.dumps(REQUEST))
        text = json.loads(socket.recv())
        socket.send(msgpack.packb({"transitions": [], "detail": True}))
        binary = msgpack.unpackb(socket.recv())
    assert text["each"] == local[1]
    rows, reasons = np.frombuffer(binary["values"], "<f4").reshape(4, -1), dict(binary["reasons"])
    for gvf_name, unit, (*numbers, doubt) in zip(binary["names"], binary["units"], rows.T.tolist(), strict=True):
        want = text["predictions"][gvf_name]
        np.testing.assert_array_equal(numbers, np.array([want[key] for key in ("value", "low", "high")], "f4"))
        assert (reasons.get(doubt), unit, binary["updated_at"]) == (want["reason"], want["unit"], want["updated_at"])


def test_a_detail_that_is_no_flag_is_refused(server, path):
    for route in ("predictions", "events"):
        assert_problem(server.http.get(f"{path}/{route}?detail=much"), 422, "detail")
    for route, body in (("transitions", {"transitions": SENT}), ("predict", {"obs": {"x": 0}})):
        assert_problem(server.http.post(f"{path}/{route}", json=body | {"detail": "much"}), 422, "detail")
    assert server.http.get(path).json()["steps"] == 0
