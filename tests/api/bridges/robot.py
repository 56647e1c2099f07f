"""A bag that the test writes, and Foxglove's own server playing it as a `foxglove_bridge` would."""

import math

import foxglove
import numpy as np
from foxglove.websocket import Capability, ServerListener
from rosbags import rosbag1, rosbag2
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore

from tests.support.processes import wait_for

START = 1_700_000_000


def messages(store, seconds, range_is_silent):
    """A rangefinder at 50 Hz, joints at 25 Hz and commands at 5 Hz, with their times."""
    types = store.types
    numbering = {"seq": 0} if "seq" in types["std_msgs/msg/Header"].__dataclass_fields__ else {}
    header = types["std_msgs/msg/Header"](stamp=types["builtin_interfaces/msg/Time"](0, 0), frame_id="", **numbering)
    vector = types["geometry_msgs/msg/Vector3"]
    for k in range(50 * seconds):
        t = k / 50
        if not range_is_silent[0] <= t < range_is_silent[1]:
            yield t + 0.001, "/front", types["std_msgs/msg/Float32"](1 + math.sin(t))
        if k % 2 == 0:
            positions, none = np.array([0.0, math.cos(2 * t)]), np.zeros(0)
            yield (
                t + 0.004,
                "/joints",
                types["sensor_msgs/msg/JointState"](header, ["hip", "knee"], positions, none, none),
            )
        if k % 10 == 0:
            turning = float(k // 10 % 3 == 0)
            yield (
                t + 0.007,
                "/cmd_vel",
                types["geometry_msgs/msg/Twist"](vector(1 - turning, 0, 0), vector(0, 0, turning)),
            )


def write_bag(folder, ros, seconds, range_is_silent=(0, 0)):
    store = get_typestore(Stores.ROS1_NOETIC if ros == 1 else Stores.ROS2_HUMBLE)
    path = folder / ("run.bag" if ros == 1 else "run")
    serialize, connections = store.serialize_ros1 if ros == 1 else store.serialize_cdr, {}
    with rosbag1.Writer(path) if ros == 1 else rosbag2.Writer(path, version=9) as bag:
        for time, topic, message in messages(store, seconds, range_is_silent):
            if topic not in connections:
                connections[topic] = bag.add_connection(topic, message.__msgtype__, typestore=store)
            bag.write(connections[topic], START * 10**9 + round(time * 1e9), serialize(message, message.__msgtype__))
    return path


class Robot(ServerListener):
    def __init__(self, bag, port, *, is_simulated=False, lets_publish=True):
        self.url, self._is_simulated = f"ws://127.0.0.1:{port}", is_simulated
        self.subscribed, self.advertised, self.published = set(), {}, {}
        self.context = foxglove.Context()
        with AnyReader([bag]) as reader:
            encoding, language = ("cdr", "ros2msg") if reader.is2 else ("ros1", "ros1msg")
            self.recorded = [(connection.topic, time, bytes(raw)) for connection, time, raw in reader.messages()]
            self.channels = {}
            for connection in reader.connections:
                name = connection.msgtype if reader.is2 else connection.msgtype.replace("/msg/", "/")
                schema = foxglove.Schema(name=name, encoding=language, data=connection.msgdef.data.encode())
                self.add_channel(connection.topic, encoding, schema)
        self._server = foxglove.start_server(
            host="127.0.0.1",
            port=port,
            context=self.context,
            capabilities=[Capability.ClientPublish] * lets_publish + [Capability.Time] * is_simulated,
            supported_encodings=[encoding],
            server_listener=self,
            message_backlog_size=100_000,
        )

    def add_channel(self, topic, encoding, schema):
        self.channels[topic] = foxglove.Channel(topic, message_encoding=encoding, schema=schema, context=self.context)

    def play(self, recorded=None):
        """As fast as it can."""
        recorded = self.recorded if recorded is None else recorded
        wait_for(lambda: self.subscribed >= {topic for topic, _, _ in recorded}, "subscriptions", 60)
        for topic, time, raw in recorded:
            self.channels[topic].log(raw, log_time=time)

    def tell_time(self, nanoseconds):
        self._server.broadcast_time(nanoseconds)

    def begin_session(self):
        self._server.clear_session()

    def on_subscribe(self, client, channel):
        self.subscribed.add(channel.topic)

    def on_client_advertise(self, client, channel):
        self.advertised[channel.id] = channel

    def on_message_data(self, client, client_channel_id, data):
        channel = self.advertised[client_channel_id]
        self.published[channel.topic] = channel.schema_name, data

    def kill(self):
        self._server.stop()
