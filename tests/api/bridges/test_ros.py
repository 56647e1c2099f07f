import json
import struct
import subprocess
import threading
import time

import foxglove
import pytest
from rosbags.typesys import Stores, get_typestore
from websockets.sync.server import serve

import gvf
from gvf.api.bridges import ros_clock
from gvf.api.bridges.ros_messages import Decoder
from tests.api.bridges.programs import Bridge
from tests.api.bridges.robot import START, Robot, write_bag
from tests.support.processes import GVF, free_port, wait_for
from tests.support.proxy import Proxy

TD = {"kind": "td", "alpha": 0.05, "lambda": 0.8}
SPEC = {
    "time": {"rate": 10},
    "signals": {"front": {"topic": "/front"}, "knee": {"topic": "/joints", "field": "position.knee"}},
    "actions": ["forward", "left"],
    "action_from": {
        "topic": "/cmd_vel",
        "field": ["linear.x", "angular.z"],
        "nearest": {"forward": [1, 0], "left": [0, 1]},
    },
    "features": [{"kind": "raw", "signals": ["front", "knee"]}, {"kind": "bias"}],
    "gvfs": [
        {"name": "front.soon", "cumulant": "front", "gamma": 0.5, "learner": TD},
        {"name": "turns", "cumulant": "action == 'left'", "gamma": 0.5, "learner": TD},
    ],
}


def steps(server, name):
    return server.http.get(f"/v1/hordes/{name}").json().get("steps", 0)


@pytest.mark.parametrize("ros", [1, 2])
def test_a_bag_played_live_teaches_what_its_replay_does(tmp_path, owned, server, name, ros):
    bag = write_bag(tmp_path, ros, 20, range_is_silent=(8, 12))
    robot = owned(Robot(bag, free_port(), is_simulated=True))
    bridge = owned(Bridge(tmp_path, "ros", robot.url, SPEC, server.url, f"h{name}")).start()
    subprocess.run([GVF, "replay", bag, "--spec", "spec.json", "--snapshot", "replayed.gvf"], cwd=tmp_path, check=True)
    replayed = gvf.Horde.load(tmp_path / "replayed.gvf")
    assert replayed.info()["steps"] == 200
    assert replayed.gvf("front.soon")["stats"]["skipped"] == 35  # Four seconds, less the half in which it is noticed.

    robot.play()
    wait_for(lambda: steps(server, f"h{name}") == replayed.info()["steps"] - 1, "all but the last step", 60)
    robot.tell_time(START * 10**9 + 20_100_000_000)  # A simulation's time passes only when it says so.
    wait_for(lambda: steps(server, f"h{name}") >= replayed.info()["steps"], "the last", 60)
    with gvf.connect(server.url) as client:
        live = client.horde(f"h{name}")
        assert live.info()["steps"] == replayed.info()["steps"]
        for known in ("front.soon", "turns"):
            assert live.weights(known) == pytest.approx(replayed.weights(known), abs=1e-12)
        latest = live.predictions()
    assert "'/front' is silent" in bridge.log

    store = get_typestore(Stores.ROS1_NOETIC if ros == 1 else Stores.ROS2_HUMBLE)

    def heard(topic):
        kind, data = robot.published.get(f"/gvf/h{name}/{topic}", (None, None))
        assert kind is None or ("/msg/" in kind) == (ros == 2)
        deserialize = store.deserialize_ros1 if ros == 1 else store.deserialize_cdr
        return kind and deserialize(data, f"std_msgs/msg/{kind.split('/')[-1]}").data

    wait_for(lambda: json.loads(heard("default") or "{}").get("predictions") == latest, "the predictions", 60)
    # A bare number is published only while it is fresh, so the robot goes on.
    for second in range(20, 80):
        robot.play([(topic, time + second * 10**9, raw) for topic, time, raw in robot.recorded[:80]])
        if heard("default/front_soon") is not None:
            break
    wait_for(lambda: heard("default/front_soon") is not None, "a number", 60)


def test_it_outlives_bad_messages_a_looping_bag_and_a_broken_link(tmp_path, owned, server, name):
    robot = owned(Robot(write_bag(tmp_path, 2, 3), port := free_port(), is_simulated=True, lets_publish=False))
    with Proxy(port) as link:
        bridge = owned(Bridge(tmp_path, "ros", f"ws://127.0.0.1:{link.port}", SPEC, server.url, name)).start()
        robot.play(
            [*robot.recorded[:50], ("/joints", robot.recorded[50][1], b"\x00\x01\x00\x00cut"), *robot.recorded[50:]]
        )
        wait_for(lambda: steps(server, name) == 29, "the first play", 60)
        robot.play()
        wait_for(lambda: steps(server, name) == 2 * 29, "the second", 60)
        with link.blackholed():
            robot.subscribed.clear()
        robot.play()
        wait_for(lambda: steps(server, name) == 3 * 29, "the third", 60)
    for words in ("1 unreadable message(s) so far; the last: not a valid sensor_msgs", "went back", "lets no client"):
        assert words in bridge.log
    assert "Traceback" not in bridge.log


def test_what_queued_up_in_a_short_stall_is_learned(tmp_path, owned, server, name):
    robot = owned(Robot(write_bag(tmp_path, 2, 60), port := free_port(), is_simulated=True))
    with Proxy(port) as link:
        bridge = owned(Bridge(tmp_path, "ros", f"ws://127.0.0.1:{link.port}", SPEC, server.url, name)).start()
        robot.play(robot.recorded[:80])
        wait_for(lambda: steps(server, name) == 9, "the first second", 60)
        with link.frozen():
            time.sleep(0.5)  # The bridge pings, and the pong will come behind all of these.
            robot.play(robot.recorded[80:])
        wait_for(lambda: steps(server, name) == 599 or link.connections > 1, "the rest", 60)
        assert (steps(server, name), link.connections) == (599, 1), bridge.log


def test_robots_that_come_later_get_streams_of_their_own(tmp_path, owned, server, name):
    spec = {"time": {"rate": 10}, "signals": {"x": {"topic": "/+/odom", "field": "x"}}, "gvfs": []}
    robot = owned(Robot(write_bag(tmp_path, 2, 1), free_port()))
    bridge = owned(Bridge(tmp_path, "ros", robot.url, spec, server.url, name)).start().wait_to_log("connected")
    for topic, encoding in (("/one/odom", "json"), ("/two/odom", "json"), ("/three/odom", "protobuf")):
        robot.add_channel(topic, encoding, foxglove.Schema(name="Odom", encoding="jsonschema", data=b"{}"))
    times = [START * 10**9 + k * 10**8 for k in range(20)]
    robot.play([(f"/{stream}/odom", time, b'{"x": 1}') for time in times for stream in ("one", "two", "three")])
    wait_for(lambda: steps(server, name) >= 2 * 18, "the steps", 60)
    assert sorted(server.http.get(f"/v1/hordes/{name}").json()["streams"]) == ["one", "two"]
    assert "got 'protobuf'" in bridge.log
    assert "/front" not in robot.subscribed


def test_latched_messages_come_with_old_stamps(tmp_path, owned, server, name):
    signals = {topic: {"topic": f"/{topic}"} for topic in ("x", "mode", "load")}
    spec = {"time": {"rate": 10}, "signals": signals, "silent_after": {"/mode": 3600, "/load": 3600}, "gvfs": []}
    robot = owned(Robot(write_bag(tmp_path, 2, 1), free_port(), is_simulated=True))
    for topic in signals:
        robot.add_channel(f"/{topic}", "json", foxglove.Schema(name="Number", encoding="jsonschema", data=b"{}"))
    bridge = owned(Bridge(tmp_path, "ros", robot.url, spec, server.url, name)).start()
    stamps = [("/mode", -10), ("/x", 0), ("/load", -100), *(("/x", k / 10) for k in range(1, 21))]
    robot.play([(topic, START * 10**9 + round(time * 1e9), b"1") for topic, time in stamps])
    wait_for(lambda: steps(server, name) == 19, "the steps", 60)
    assert "went back" not in bridge.log


def test_a_new_channel_that_the_server_does_not_know_yet_is_asked_for_again(tmp_path, owned, server, name):
    channel, asked = {"id": 7, "topic": "/x", "encoding": "json"}, []

    def robot(socket):
        socket.send(json.dumps({"op": "advertise", "channels": [channel]}))
        for _ in range(2):
            asked.append(json.loads(socket.recv(60)))
            socket.send(json.dumps({"op": "status", "level": 1, "message": "Unknown channel ID: 7"}))

    with serve(robot, "127.0.0.1", port := free_port(), subprotocols=["foxglove.sdk.v1"]) as listening:
        threading.Thread(target=listening.serve_forever, daemon=True).start()
        spec = {"time": {"rate": 10}, "signals": {"x": {"topic": "/x"}}, "gvfs": []}
        bridge = owned(Bridge(tmp_path, "ros", f"ws://127.0.0.1:{port}", spec, server.url, name)).start()
        bridge.wait_to_log("Unknown channel")
        assert asked[:2] == [{"op": "subscribe", "subscriptions": [{"id": 7, "channelId": 7}]}] * 2


def test_a_definition_in_idl():
    separator = "=" * 80 + "\nIDL: "
    schema = f'{separator}lab/msg/Arm\n#include "lab/msg/Joint.idl"\n'
    schema += "module lab { module msg { struct Arm { lab::msg::Joint elbow; }; }; };\n"
    schema += f"{separator}lab/msg/Joint\nmodule lab {{ module msg {{ struct Joint {{ double angle; }}; }}; }};\n"
    decode = Decoder({"encoding": "cdr", "schemaName": "lab/msg/Arm", "schemaEncoding": "ros2idl", "schema": schema})
    assert decode(b"\x00\x01\x00\x00" + struct.pack("<d", 0.25)).elbow.angle == 0.25


def test_time_runs_on_between_messages_and_stops_when_one_is_overdue(monkeypatch):
    wall = [50.0]
    monkeypatch.setattr(ros_clock, "time", type("Clock", (), {"monotonic": lambda: wall[0]}))
    clock = ros_clock.RobotClock(0.1, is_simulated=False)
    assert [clock.take(1, stamp) for stamp in (10.0, 11.0, 10.9)] == [10.0, 11.0, 11.0]
    wall[0] += 0.5
    assert (clock.known_until(), clock.now()) == (11.5, 11.5)
    wall[0] += 5
    assert (clock.known_until(), clock.now()) == (12.0, 16.5)
