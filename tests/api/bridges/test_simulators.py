"""A simulator's time, its resets, and what a `foxglove_bridge` does at its default settings."""

import json
import struct
import threading
import time
from contextlib import ExitStack

import foxglove
import pytest
from websockets.sync.server import serve

from gvf.api.bridges import ros_publisher
from gvf.api.bridges.addresses import TlsFiles
from gvf.api.bridges.ros import RosSource
from gvf.api.bridges.ros_clock import ClockTopic, RobotClock
from tests.api.bridges.programs import Steps
from tests.api.bridges.robot import START, Robot, write_bag
from tests.support.processes import free_port, wait_for

SIGNALS = {"x": {"topic": "/x"}, "mode": {"topic": "/mode"}}
TENTH = 10**8


@pytest.fixture
def bridged():
    """Runs a source in this process. Gives it, and the steps that it takes."""
    with ExitStack() as stack:

        def start(url, signals):
            steps, source = Steps(signals=signals), RosSource(url, "h", TlsFiles(None, None, None))
            source.start(steps.streams)
            stack.callback(source.stop)
            return source, steps

        yield start


@pytest.fixture
def simulator(tmp_path, owned):
    def start(*, use_sim_time):
        robot = owned(Robot(write_bag(tmp_path, 2, 1), free_port(), is_simulated=use_sim_time))
        for topic in ("/x", "/mode"):
            robot.add_channel(topic, "json", foxglove.Schema(name="Number", encoding="jsonschema", data=b"{}"))
        definition = b"builtin_interfaces/Time clock\n" + b"=" * 80
        definition += b"\nMSG: builtin_interfaces/Time\nint32 sec\nuint32 nanosec\n"
        schema = foxglove.Schema(name="rosgraph_msgs/msg/Clock", encoding="ros2msg", data=definition)
        robot.add_channel("/clock", "cdr", schema)
        return robot

    return start


def episode(count):
    return [("/x", (k + 1) * TENTH, b"%d" % k) for k in range(count)]


def clock_message(tenths):
    return b"\0\1\0\0" + struct.pack("<iI", tenths // 10, tenths % 10 * TENTH)


def test_on_a_wall_clock_steps_go_on_while_topics_are_quiet_and_a_leap_is_not_filled(simulator, bridged):
    robot = simulator(use_sim_time=False)
    source, steps = bridged(robot.url, {"mode": SIGNALS["mode"]})

    def have_steps(mode, count):
        steps.streams.advance(source.known_until)
        return steps.of("mode").count(mode) >= count

    robot.play([("/mode", time.time_ns(), b"7")])
    wait_for(lambda: have_steps(7, 10), "steps with no message", 20)
    robot.play([("/mode", time.time_ns() + 8 * 3600 * 10**9, b"8")])
    wait_for(lambda: have_steps(8, 1), "a step after the leap", 20)
    assert len(steps.taken) < 1000


def test_a_player_that_was_paused_while_time_ran_on_starts_afresh():
    clock = RobotClock(0.1, is_simulated=False)
    clock.take(1, 100.0)
    assert not clock.went_back(1, 100.1)
    clock.run_on(time.monotonic() + 60)
    assert (clock.went_back(1, 100.1), clock.take(1, 100.1)) == (True, 100.1)


@pytest.mark.parametrize("has_new_session", [False, True])
def test_a_reset_is_noticed_and_a_latched_topic_outlasts_it(simulator, bridged, has_new_session):
    robot = simulator(use_sim_time=True)
    _, steps = bridged(robot.url, SIGNALS)
    robot.play([("/mode", TENTH, b"7"), *episode(40)])
    wait_for(lambda: len(steps.taken) == 39, "the first episode", 20)
    if has_new_session:
        robot.begin_session()
        time.sleep(0.2)  # So that no message overtakes the new `serverInfo`.
    robot.play(episode(40))
    wait_for(lambda: len(steps.taken) == 78, "the second", 20)
    assert (steps.of("x"), set(steps.of("mode")), steps.starts) == ([*range(39)] * 2, {7}, 2)
    assert "/clock" not in robot.subscribed


@pytest.mark.parametrize("steps_a_clock", [1, 8])
def test_without_use_sim_time_a_fast_simulator_is_timed_by_its_clock(simulator, bridged, steps_a_clock):
    robot = simulator(use_sim_time=False)
    _, steps = bridged(robot.url, SIGNALS)
    messages = [("/mode", START * 10**9, b"7")]
    for k in range(2 * 41):  # It runs at five times, and is reset halfway.
        wall, tenths = START * 10**9 + k * TENTH // 5, k % 41
        messages += [("/clock", wall, clock_message(tenths))] * (tenths % steps_a_clock == 0)
        messages += [("/x", wall + 1000, b"%d" % tenths)] * (tenths < 40)
    robot.play(messages)
    wait_for(lambda: len(steps.taken) == 80, "both episodes", 20)
    assert (steps.of("x"), set(steps.of("mode")), steps.starts) == ([*range(40)] * 2, {7}, 2)


def test_a_clock_that_nobody_publishes_or_that_has_gone_is_not_waited_for(simulator, bridged):
    robot = simulator(use_sim_time=False)
    source, steps = bridged(robot.url, {"x": SIGNALS["x"]})
    robot.play(episode(20))
    wait_for(lambda: len(steps.taken) == 19, "steps by the stamps", 20)
    robot.play([("/clock", 21 * TENTH, clock_message(500))])
    wait_for(lambda: source.known_until() == 50, "the clock", 20)
    robot.channels["/clock"].close()
    wait_for(lambda: source._session._clock_channel is None, "its end", 20)
    robot.play(episode(20))
    wait_for(lambda: len(steps.taken) == 38, "steps by the stamps again", 20)
    assert steps.of("x") == [*range(19)] * 2


def test_messages_do_not_pile_up_while_the_clock_is_paused(caplog):
    clock = ClockTopic(0.1, stamp=100, simulated=5)
    assert [clock.take_message(k, 100 + k) for k in range(1, 5)] == [[], [], [(1, 5), (2, 5), (3, 5)], [(4, 5)]]
    assert caplog.text.count("/clock has stopped") == 1


@pytest.mark.parametrize("stamps", [[(None, 3), (1, 50)], [(1, 50), (None, 3)], [(2, 50), (2, 3), (1, 50)]])
def test_a_stamp_from_before_a_reset_does_not_stop_time(stamps):
    clock = RobotClock(0.1, is_simulated=True)
    assert [clock.take(channel, stamp) for channel, stamp in [*stamps, (2, 3.1)]][-2:] == [3, 3.1]


@pytest.fixture
def refusing():
    """As `foxglove_bridge` answers a topic that is not in its `client_topic_whitelist`. It keeps what it was sent."""
    frames = []

    def robot(socket):
        socket.send(json.dumps({"op": "serverInfo", "capabilities": ["clientPublish"], "supportedEncodings": ["ros1"]}))
        for frame in socket:
            frames.append(json.loads(frame) if isinstance(frame, str) else {"op": "publish"})
            socket.send(json.dumps({"op": "status", "level": 2, "message": f"refused message {len(frames)}"}))

    with serve(
        robot, "127.0.0.1", port := free_port(), subprotocols=["foxglove.websocket.v1"], max_queue=None
    ) as listening:
        threading.Thread(target=listening.serve_forever, daemon=True).start()
        yield f"ws://127.0.0.1:{port}", frames


def publish_until(source, stream, condition):
    def publish():
        source.publish({"stream": stream, "predictions": {f"g{k}": 1.0 for k in range(20)}, "updated_at": time.time()})
        return condition()

    wait_for(publish, "what was published", 20)


def test_refused_publishing_does_not_flood_the_log(refusing, bridged, caplog):
    url, frames = refusing
    publish_until(bridged(url, SIGNALS)[0], "a", lambda: len(frames) > 200)
    assert 1 <= caplog.text.count("refused message") <= 6


def test_the_topics_of_a_stream_that_has_gone_are_taken_back(refusing, bridged, monkeypatch):
    monkeypatch.setattr(ros_publisher, "_IDLE_SECONDS", 0)
    url, frames = refusing
    source, _ = bridged(url, SIGNALS)
    publish_until(source, "gone", lambda: len(frames) > 50)
    assert "unadvertise" not in [frame["op"] for frame in frames]
    publish_until(source, "new", lambda: any(frame["op"] == "unadvertise" for frame in frames))
    assert next(frame for frame in frames if frame["op"] == "unadvertise")["channelIds"] == [*range(1, 22)]
