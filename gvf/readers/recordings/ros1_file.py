"""A ROS 1 `.bag`, through rosbags."""

from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path

from rosbags.rosbag1 import Reader

from gvf.readers.recordings.storage import Channel, Stored


class Ros1File:
    unread: int | None = None

    def __init__(self, path: Path) -> None:
        self._path, self.counts = path, Counter[Channel]()
        with Reader(path) as reader:
            self._channels = {
                c.id: Channel(c.topic, c.msgtype, "ros1", "ros1msg", c.msgdef.data) for c in reader.connections
            }
            for connection in reader.connections:
                self.counts[self._channels[connection.id]] += connection.msgcount

    def messages(self, topics: Collection[str]) -> Iterator[Stored]:
        with Reader(self._path) as reader:
            wanted = [connection for connection in reader.connections if connection.topic in topics]
            for connection, nanoseconds, data in reader.messages(wanted) if wanted else ():
                yield self._channels[connection.id], nanoseconds, data
