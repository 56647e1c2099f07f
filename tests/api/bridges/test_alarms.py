"""Alarms on a real broker and on Foxglove's server. Most steps are sent straight to the horde, to save the wait."""

import json
import queue

import foxglove
import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from rosbags.typesys import Stores, get_typestore

from tests.api.bridges.programs import Bridge
from tests.api.bridges.robot import START, Robot, write_bag
from tests.api.bridges.test_mqtt import broker  # noqa: F401 (a fixture)
from tests.support.faulty_pump import Pump, endings
from tests.support.processes import free_port, wait_for
from tests.support.proxy import Proxy

_STRING = "std_msgs/msg/String"


def spec_for(prefix):
    signals = {signal: {"topic": f"{prefix}/{signal}"} for signal in ("flow", "head")}
    return {"time": {"rate": 10}, "signals": signals, "alarms": {}}


class Consumer:
    def __init__(self, port, topic):
        self._messages, self._last, subscribed = queue.Queue(), None, queue.Queue()
        self._client = client = Client(CallbackAPIVersion.VERSION2)
        client.on_subscribe = lambda *_: subscribed.put(True)
        client.on_message = lambda _, __, message: self._messages.put(message)
        client.connect("127.0.0.1", port)
        client.subscribe(topic, qos=1)
        client.loop_start()
        subscribed.get(timeout=60)

    def next(self):
        """Its topic, its JSON, and whether it was kept for those who come late."""
        message = self._messages.get(timeout=60)
        self._last = json.loads(message.payload or "null")
        return message.topic, self._last, message.retain

    def next_change(self):
        """A list may come twice: a bridge that starts can be sent a stale one twice, and corrects each."""
        before = self._last
        while (found := self.next()[1]) == before:
            pass
        return found

    def kill(self):
        self._client.disconnect()
        self._client.loop_stop()


def test_mqtt_has_each_change_and_retains_only_what_is_on(tmp_path, owned, broker, server, client, name):  # noqa: F811
    horde, pump, stream = client.horde(name, spec_for("plant/+")), Pump(), 'a/+#%"é'
    topic, on = f'gvf/{name}/a%2F%2B%23%25"é/alarms', lambda *alarms: {"stream": stream, "alarms": list(alarms)}
    events, lists = (owned(Consumer(broker.port, f"gvf/+/+/alarms/{level}")) for level in ("events", "on"))
    horde.send(pump.sound() + pump.faulty() + pump.sound(200), stream=stream)
    bridge = owned(Bridge(tmp_path, "mqtt", broker.url, spec_for("plant/+"), server.url, name))
    bridge.start().wait_to_log("connected")

    horde.send(pump.faulty(shift=-50), stream=stream)
    alarm = horde.alarms()[1]
    assert events.next() == (f"{topic}/events", alarm, False)
    assert lists.next()[1] == on(alarm)
    assert owned(Consumer(broker.port, "gvf/#")).next() == (f"{topic}/on", on(alarm), True)

    bridge.kill()
    horde.send(pump.sound(200), stream=stream)
    bridge.start()
    assert lists.next()[1] == on()

    horde.send(pump.faulty(shift=500), stream=stream)
    assert endings([events.next()[1]]) == endings(lists.next_change()["alarms"]) == [(3, None)]
    broker.kill()
    lists = owned(Consumer(broker.start().port, f"{topic}/on"))
    assert lists.next()[1] == on(horde.alarms()[2])
    bridge.stop()
    assert (lists.next_change(), bridge.process.returncode, "Traceback" in bridge.log) == (None, 0, False)


def test_the_broker_takes_back_the_list_of_a_killed_bridge(tmp_path, owned, broker, server, client, name):  # noqa: F811
    horde, pump, topic = client.horde(name, spec_for("plant")), Pump(), f"gvf/{name}/default/alarms/on"
    horde.send(pump.sound() + pump.faulty())
    lists = owned(Consumer(broker.port, topic))
    bridge = owned(Bridge(tmp_path, "mqtt", broker.url, spec_for("plant"), server.url, name))
    bridge.start().wait_to_log("connected")
    assert (on := lists.next()[1])["alarms"] == horde.alarms()

    lists._client.publish(topic, qos=1, retain=True)  # As the will of an earlier connection would.
    assert (lists.next_change(), lists.next_change()) == (None, on)
    bridge.kill()
    assert lists.next_change() is None


def test_mqtt_follows_its_own_stream_through_changes_of_the_horde(tmp_path, owned, broker, server, client, name):  # noqa: F811
    spec, events = spec_for("plant") | {"alarms": None}, owned(Consumer(broker.port, "gvf/+/+/alarms/events"))
    with Proxy(server.port) as link:
        bridge = owned(Bridge(tmp_path, "mqtt", broker.url, spec, link.url, name, "--stream", "own"))
        bridge.start().wait_to_log("connected")
        horde, pump = client.horde(name, {"alarms": {}}), Pump()
        transitions = pump.sound() + pump.faulty()
        for stream in ("other", "own"):
            horde.send(transitions, stream=stream)
        assert events.next()[1] == horde.alarms("own")[0]
        with link.losing_replies():
            horde.send(pump.sound(200) + pump.faulty(shift=-50), stream="own")
        assert endings([events.next()[1], events.next()[1]]) == [(2, "recovered"), (3, None)]
        client.delete(name)
        assert endings([events.next()[1]]) == [(3, "dropped")]


@pytest.mark.parametrize("ros", [1, 2])
def test_ros_has_each_change_and_repeats_what_is_on(tmp_path, owned, server, client, name, ros):
    robot, pump = owned(Robot(write_bag(tmp_path, ros, 1), free_port(), is_simulated=True)), Pump()
    store = get_typestore(Stores.ROS1_NOETIC if ros == 1 else Stores.ROS2_HUMBLE)
    for topic in ("/pump/flow", "/pump/head"):
        robot.add_channel(topic, "json", foxglove.Schema(name="Number", encoding="jsonschema", data=b"{}"))
    bridge = owned(Bridge(tmp_path, "ros", robot.url, spec_for("/pump"), server.url, f"h{name}")).start()
    messages = [
        (f"/pump/{signal}", START * 10**9 + k * 10**8, b"%r" % transition["next_obs"][signal])
        for k, transition in enumerate(pump.sound() + pump.faulty())
        for signal in ("flow", "head")
    ]

    def heard(level):
        """The next message on that topic."""
        _, data = wait_for(lambda: robot.published.pop(f"/gvf/h{name}/default/alarms/{level}", None), level, 60)
        return json.loads((store.deserialize_ros1 if ros == 1 else store.deserialize_cdr)(data, _STRING).data)

    robot.play(messages[:20])
    assert heard("on") == {"stream": "default", "alarms": []}
    assert f"/gvf/h{name}/default/alarms/events" in [channel.topic for channel in robot.advertised.values()]
    robot.play(messages[20:])
    alarm, horde = heard("events"), client.horde(f"h{name}")
    assert (alarm["id"], alarm["signal"], alarm["ending"]) == (1, "flow", None)
    for _ in range(3):
        wait_for(lambda: endings(heard("on")["alarms"]) == [(1, None)], "the list to be repeated", 60)
    horde.acknowledge(1)
    wait_for(lambda: heard("events") == horde.alarms()[0], "the end", 60)
    wait_for(lambda: heard("on")["alarms"] == [], "an empty list", 60)
    assert "Traceback" not in bridge.log
