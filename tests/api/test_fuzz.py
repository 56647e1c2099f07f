"""Generated requests and frames never get a 5xx, and never harm the server."""

import json
import subprocess
import sys

import msgpack
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from websockets.sync.client import connect

from tests.support.hordes import ROBOT, counter, robot_transitions
from tests.support.plans import FILTER, ROOM, room_transitions
from tests.support.processes import Server, clean_environment

_LEAVES = st.none() | st.booleans() | st.integers(-(2**63), 2**64 - 1) | st.floats() | st.text(max_size=5)
_EXOTIC = st.binary(max_size=4) | st.builds(msgpack.ExtType, st.integers(0, 127), st.binary(max_size=4))


def _requests(leaves, keys):
    """Mostly right, so that the fault is met deep inside."""
    anything = st.recursive(
        leaves, lambda v: st.lists(v, max_size=3) | st.dictionaries(keys, v, max_size=3), max_leaves=4
    )

    def spoiled(good, *other_keys):
        changes = st.dictionaries(st.sampled_from([*good, *other_keys]) | keys, anything, max_size=1)
        return st.builds(lambda sound, change: sound | change, st.fixed_dictionaries(good), changes)

    obs = spoiled({"front": st.floats(0, 5), "left": st.none() | st.floats(), "bump": st.booleans()})
    good = {"next_obs": obs, "action": st.sampled_from(["forward", "turn"])}
    transition = spoiled(good, "obs", "behavior_prob", "reward", "terminated", "truncated", "seq")
    return anything | spoiled(
        {"transitions": st.lists(transition, max_size=2)}, "stream", "reply", "run", "learn", "precision"
    )


_PACKED = _requests(_LEAVES | _EXOTIC, st.text(max_size=3) | st.integers(0, 9) | st.binary(max_size=2)).map(
    msgpack.packb
)
_SPLICED = st.builds(
    lambda frame, at, new: frame[:at] + new + frame[at + 1 :], _PACKED, st.integers(0, 80), st.binary(max_size=2)
)
_TEXT = _requests(_LEAVES | st.integers() | st.just("\ud800"), st.text(max_size=3)).map(json.dumps)
# With real names, and deletions kept to a horde of their own, generated requests get past 404.
_REAL_NAMES = """
parameters = {horde = "robot", gvf = "front_soon"}

[[operations]]
include-method = "DELETE"
parameters = {horde = "doomed", gvf = "front_soon"}

[[operations]]
include-path-regex = "/events$"  # A subscription never ends.
parameters = {horde = "unknown"}
"""


@pytest.fixture(scope="module")
def target(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("fuzz"), None, "--memory", "500MB") as server:
        yield server


@pytest.mark.long
def test_any_frame_gets_a_reply_or_a_refusal(target):
    target.http.put("/v1/hordes/frames", json=ROBOT).raise_for_status()
    statuses = set()
    with connect(target.socket_url("frames"), proxy=None) as socket:

        @settings(max_examples=300)
        @given(_PACKED | _TEXT | _SPLICED | st.binary(max_size=20) | st.text(max_size=20))
        def exchange(frame):
            socket.send(frame)
            reply = (json.loads if isinstance(frame, str) else msgpack.unpackb)(socket.recv(30))
            statuses.add(status := reply["error"]["status"] if "error" in reply else 200)
            assert status < 500, target.log

        exchange()
        socket.send(json.dumps({"stream": "afterwards", "transitions": robot_transitions(3)}))
        assert json.loads(socket.recv())["learned"] == 2
    assert statuses >= {200, 400, 422}


def test_any_question_gets_an_answer_or_a_refusal(target):
    target.http.put("/v1/hordes/room", json=ROOM).raise_for_status()
    target.http.post("/v1/hordes/room/transitions", json={"transitions": room_transitions()}).raise_for_status()
    target.http.post("/v1/hordes/room/refit").raise_for_status()
    anything = st.recursive(_LEAVES | _EXOTIC | st.just("on"), lambda v: st.lists(v, max_size=3), max_leaves=4)
    changes = st.dictionaries(st.sampled_from([*FILTER, "risk", "stream", "plans"]), anything, max_size=1)
    statuses = set()
    with connect(target.socket_url("room"), proxy=None) as socket:

        @settings(max_examples=150)
        @given(changes)
        def exchange(change):
            socket.send(msgpack.packb({"choose": FILTER | change}))
            reply = msgpack.unpackb(socket.recv(30))
            statuses.add(status := reply["error"]["status"] if "error" in reply else 200)
            assert status < 500, target.log

        exchange()
    target.http.delete("/v1/hordes/room").raise_for_status()
    assert statuses >= {200, 422}


def test_any_expression_is_taken_or_refused(target):
    target.http.put("/v1/hordes/words", json=counter()).raise_for_status()
    tokens = [
        *"x019.+-*/%<>=()[]{}:,'\"\\ \n\0é\ud800",
        "1e999",
        " if ",
        " else ",
        "not ",
        "prev.",
        "obs",
        "min(",
        "log(",
    ]

    @settings(max_examples=100)
    @given(st.lists(st.sampled_from(tokens), max_size=8).map("".join), st.sampled_from(["cumulant", "gamma"]))
    def put(text, field):
        gvf, kind = json.dumps({"cumulant": 1, "gamma": 0} | {field: text}), {"Content-Type": "application/json"}
        response = target.http.put("/v1/hordes/words/gvfs/z?replace=true", content=gvf, headers=kind)
        assert response.status_code in (200, 201, 422), target.log

    put()


@pytest.mark.long
def test_schemathesis_finds_no_server_error(target, tmp_path):
    example = target.http.get("/openapi.json").json()["components"]["schemas"]["Spec"]["examples"][0]
    for horde in ("robot", "doomed"):
        target.http.put(f"/v1/hordes/{horde}", json=example).raise_for_status()
    (tmp_path / "schemathesis.toml").write_text(_REAL_NAMES)
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{target.url}/openapi.json", "--seed", "1"]
    command += ["--checks", "not_a_server_error", "--phases", "examples,fuzzing", "--max-examples", "10"]
    command += ["--generation-database", "none", "--suppress-health-check", "all"]
    options = {"cwd": tmp_path, "env": clean_environment(NO_PROXY="127.0.0.1"), "capture_output": True, "text": True}
    run = subprocess.run(command, timeout=240, **options)
    assert (run.returncode, " passed" in run.stdout) == (0, True), run.stdout + run.stderr + target.log
    assert [target.http.get(f"/v1/hordes/{horde}").status_code for horde in ("robot", "doomed")] == [200, 404]
    assert "level=error" not in target.log
