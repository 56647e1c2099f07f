"""ROS messages, read by the definitions that a Foxglove server sends with its topics, and written for predictions."""

import math
import re
from collections.abc import Callable, Mapping
from typing import Any

import orjson
from rosbags.typesys import Stores, get_types_from_idl, get_types_from_msg, get_typestore

from gvf.api.bridges.payloads import decode_text
from gvf.errors import shown
from gvf.readers.fields import Unreadable

ENCODINGS = ("cdr", "ros1", "json")
_IDL_HEADER = re.compile(r"^={80}\nIDL: .*\n", re.MULTILINE)
_IDL_DIRECTIVE = re.compile(r"^[ \t]*#.*", re.MULTILINE)  # What a part includes is another part.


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
    encoding, definition = channel.get("encoding"), channel.get("schema", "")
    if encoding == "json":
        return decode_text
    if encoding not in ENCODINGS:
        return _refusing(f"expected the encoding cdr, ros1 or json, got {shown(encoding)}")
    package, _, kind = channel.get("schemaName", "").replace("/msg/", "/").partition("/")
    name, store = f"{package}/msg/{kind}", get_typestore(Stores.EMPTY)
    try:
        if channel.get("schemaEncoding") == "ros2idl":
            texts = _IDL_HEADER.split(_IDL_DIRECTIVE.sub("", definition))
            parts = [get_types_from_idl(text) for text in texts if text.strip()]
            store.register({key: fields for part in parts for key, fields in part.items()})
        else:
            store.register(get_types_from_msg(definition, name))
    except Exception as error:
        return _refusing(f"cannot read the definition of {name}: {str(error)[:200]!r}")
    deserialize = store.deserialize_cdr if encoding == "cdr" else store.deserialize_ros1
    return lambda payload: deserialize(payload, name)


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
