"""ROS messages, read by the definitions that a Foxglove server sends with its topics, and written for predictions."""

import math
import re
from collections.abc import Callable, Mapping
from typing import Any

import orjson
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from gvf.api.bridges.payloads import decode_text
from gvf.errors import shown
from gvf.readers.fields import Unreadable
from gvf.readers.recordings import definitions

ENCODINGS = (*definitions.ENCODINGS, "json")


class Decoder:
    """For one advertised channel. What is wrong with its definition is raised at each message."""

    def __init__(self, channel: Mapping[str, Any]) -> None:
        self._type, self._decode = channel.get("schemaName", ""), _decoder(channel)

    def __call__(self, payload: bytes) -> Any:
        try:
            return self._decode(payload)
        except Unreadable:
            raise
        except Exception as error:  # rosbags lets struct's, numpy's and its own errors through.
            raise Unreadable(f"not a valid {self._type}: {error}") from None


def _decoder(channel: Mapping[str, Any]) -> Callable[[bytes], Any]:
    encoding = channel.get("encoding", "")
    if encoding == "json":
        return decode_text
    if encoding not in ENCODINGS:
        return _refusing(f"expected the encoding cdr, ros1 or json, got {shown(encoding)}")
    language = channel.get("schemaEncoding") or "ros2msg"  # The protocol lets a server leave it out.
    try:
        return definitions.decoder(channel.get("schemaName", ""), encoding, language, channel.get("schema", ""))
    except Unreadable as error:
        return _refusing(str(error))


def _refusing(cause: str) -> Callable[[bytes], Any]:
    def refuse(_: bytes) -> Any:
        raise Unreadable(cause)

    return refuse


class Encoder:
    """Writes text as `std_msgs/String`, and a number as `std_msgs/Float64` with NaN for none."""

    def __init__(self, encoding: str) -> None:
        self._encoding, self._store = encoding, get_typestore(Stores.EMPTY)
        for kind in ("String", "Float64"):
            self._store.register(get_types_from_msg(f"{kind.lower()} data", f"std_msgs/msg/{kind}"))

    def describe(self, value: str | float | None) -> dict[str, str]:
        """The fields that advertise a channel of such values."""
        kind = _kind(value)
        if self._encoding == "ros1":
            name, language = f"std_msgs/{kind}", "ros1msg"
        else:
            name, language = f"std_msgs/msg/{kind}", "ros2msg"
        schema = f"{kind.lower()} data"
        return {"encoding": self._encoding, "schemaName": name, "schemaEncoding": language, "schema": schema}

    def encode(self, value: str | float | None) -> bytes:
        if self._encoding == "json":
            return orjson.dumps({"data": value})
        name = f"std_msgs/msg/{_kind(value)}"
        message = self._store.types[name](math.nan if value is None else value)
        serialize = self._store.serialize_cdr if self._encoding == "cdr" else self._store.serialize_ros1
        return bytes(serialize(message, name))


def _kind(value: str | float | None) -> str:
    return "String" if isinstance(value, str) else "Float64"


def topic_level(name: str) -> str:
    """ROS allows letters, digits and single underscores, with a letter first."""
    level = re.sub(r"[^A-Za-z0-9]+", "_", name)[:70].rstrip("_")
    return level if level[:1].isalpha() else f"n{level}"
