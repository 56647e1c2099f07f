"""ROS 1 bags, and ROS 2 bags as a folder, `.db3` or `.mcap`, through rosbags."""

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rosbags import rosbag1, rosbag2
from rosbags.interfaces import Connection, MessageDefinitionFormat
from rosbags.typesys import Stores, TypesysError, get_types_from_idl, get_types_from_msg, get_typestore

from gvf.errors import InvalidInput
from gvf.readers.recordings.source import Message, Topic

_REPAIRS = {".bag": "rosbag reindex", ".mcap": "mcap recover"}


class Bag:
    clock = "the recorder's clock"

    def __init__(self, path: Path) -> None:
        self._path, self._is_ros1 = path, path.is_file() and path.suffix.lower() == ".bag"
        if path.is_dir() and not (path / "metadata.yaml").exists():
            raise InvalidInput(f"{path}: it has no metadata.yaml; run `ros2 bag reindex`, or give the file inside it")
        self.topics: dict[str, Topic] = {}
        self._decoders: dict[str, Callable[[bytes, str], Any] | None] = {}
        with self._open() as reader:
            connections = list(reader.connections)
        for connection in connections:
            earlier = self.topics.get(connection.topic, Topic(connection.msgtype, 0))
            self.topics[connection.topic] = earlier._replace(count=earlier.count + connection.msgcount)
        self._connections = {connection.msgtype: connection for connection in connections}
        # Only ROS 2 up to Humble leaves the definitions out of a bag.
        has_all = all(c.msgdef.format != MessageDefinitionFormat.NONE for c in connections)
        self._standard = get_typestore(Stores.EMPTY if has_all else Stores.ROS2_HUMBLE)
        for name, topic in self.topics.items():
            is_defined = self._connections[topic.kind].msgdef.format != MessageDefinitionFormat.NONE
            if not is_defined and topic.kind not in self._standard.fielddefs:
                self.topics[name] = topic._replace(fault=f"the bag does not define {topic.kind}")

    def messages(self, topics: Collection[str]) -> Iterator[Message]:
        with self._open() as reader:
            wanted = [connection for connection in reader.connections if connection.topic in topics]
            for connection, nanoseconds, data in reader.messages(wanted) if wanted else ():
                yield Message(connection.topic, nanoseconds / 1e9, self._decode(data, connection.msgtype))

    def _decode(self, data: bytes, kind: str) -> Any:
        if kind not in self._decoders:
            self._decoders[kind] = self._decoder(self._connections[kind])
        try:
            return (decode := self._decoders[kind]) and decode(data, kind)
        except Exception:  # The generated decoders fail in many ways on bytes that do not fit.
            return None

    def _decoder(self, connection: Connection) -> Callable[[bytes, str], Any] | None:
        """Each type has a store of its own, so that one bad definition spoils no other."""
        definition, store = connection.msgdef, get_typestore(Stores.EMPTY)
        try:
            if definition.format == MessageDefinitionFormat.MSG:
                store.register(get_types_from_msg(definition.data, connection.msgtype))
            elif definition.format == MessageDefinitionFormat.IDL:
                parts = filter(str.strip, re.split(r"={80}\nIDL: .*\n", definition.data))
                store.register({name: fields for part in parts for name, fields in get_types_from_idl(part).items()})
            else:
                store = self._standard
        except TypesysError:
            return None
        return store.deserialize_ros1 if self._is_ros1 else store.deserialize_cdr

    @contextmanager
    def _open(self) -> Iterator[rosbag1.Reader | rosbag2.Reader]:
        try:
            with (rosbag1.Reader if self._is_ros1 else rosbag2.Reader)(self._path) as reader:
                yield reader
        except PermissionError:
            raise
        except Exception as error:  # Damage shows as an error of rosbags, SQLite, struct or a decompressor.
            if "Profile is not" in str(error):
                raise InvalidInput(
                    f"{self._path}: it is an MCAP file that ROS 2 did not record. Give the original bag, "
                    "or export its topics as CSV or JSON Lines"
                ) from None
            repair = _REPAIRS.get(self._path.suffix.lower(), "ros2 bag reindex")
            raise InvalidInput(
                f"{self._path}: cannot be read as a ROS bag: {str(error)[:300].rstrip('.')}. "
                f"If its recording was cut short, `{repair}` may mend it"
            ) from None
