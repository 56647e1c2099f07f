"""Small recordings, in robots' own formats."""

import math
import struct

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_typestore


class Ros:
    """Makes the messages of ROS 1 or 2, and writes them to a bag."""

    def __init__(self, version=2):
        self.version, self.store = version, get_typestore(Stores.ROS1_NOETIC if version == 1 else Stores.ROS2_HUMBLE)

    def message(self, kind, **given):
        """Fields that are not given are zero or empty, and a mapping stands for a nested message."""
        fields = {}
        for name, (node, detail) in self.store.fielddefs[kind][1]:
            if node == Nodetype.NAME:
                fields[name] = self.message(detail, **given.get(name, {}))
            elif node == Nodetype.BASE:
                fields[name] = given.get(name, "" if detail[0] == "string" else 0)
            elif detail[0][0] == Nodetype.NAME:
                fields[name] = [self.message(detail[0][1], **item) for item in given.get(name, [])]
            else:
                (_, (element, _)), length = detail
                values = given.get(name, [0] * length * (node == Nodetype.ARRAY))
                fields[name] = values if element == "string" else np.array(values, element)
        return self.store.types[kind](**fields)

    def write(self, path, messages):
        """Each message is (seconds, topic, its type, its fields). The path's ending gives the format."""
        plugin = rosbag2.StoragePlugin.MCAP if path.name.endswith("mcap") else rosbag2.StoragePlugin.SQLITE3
        writer = rosbag1.Writer(path) if self.version == 1 else rosbag2.Writer(path, version=9, storage_plugin=plugin)
        encode, connections = self.store.serialize_ros1 if self.version == 1 else self.store.serialize_cdr, {}
        with writer:
            for seconds, topic, kind, fields in sorted(messages, key=lambda message: message[0]):
                if topic not in connections:
                    connections[topic] = writer.add_connection(topic, kind, typestore=self.store)
                data = fields if isinstance(fields, bytes) else encode(self.message(kind, **fields), kind)
                writer.write(connections[topic], round(seconds * 1e9), data)
        return path


def header(seconds):
    return {"stamp": {"sec": int(seconds), "nanosec": round(seconds % 1 * 1e9)}}


def heading(yaw, sign=1):
    return {"z": sign * math.sin(yaw / 2), "w": sign * math.cos(yaw / 2)}


def write_ulog(path, formats, instances):
    """`formats` are as `name:float x;`. An instance is (name, its number, a struct format, rows of timestamp first)."""

    def record(kind, payload):
        return struct.pack("<Hc", len(payload), kind) + payload

    records = [b"ULog\x01\x12\x35\x01" + bytes(8), *(record(b"F", text.encode()) for text in formats)]
    for k, (name, number, layout, rows) in enumerate(instances):
        records.append(record(b"A", struct.pack("<BH", number, k) + name.encode()))
        records += [record(b"D", struct.pack(f"<H{layout}", k, *row)) for row in rows]
    path.write_bytes(b"".join(records))
    return path
