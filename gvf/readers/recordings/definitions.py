"""From the definition of a ROS type, as a bag or a Foxglove server gives it, to a decoder of its messages."""

import functools
import re
from collections.abc import Callable
from typing import Any

from rosbags.typesys import Stores, get_types_from_idl, get_types_from_msg, get_typestore

from gvf.errors import shown
from gvf.readers.fields import Unreadable

ENCODINGS = ("cdr", "ros1")
# Only a definition in one of these languages counts. rosbag2 calls that of a type which it cannot find `unknown`.
_MSG, _IDL = ("ros1msg", "ros2msg"), ("ros2idl", "omgidl")
_IDL_HEADER = re.compile(r"^=+\nIDL: .*\n", re.MULTILINE)
_IDL_DIRECTIVE = re.compile(r"^[ \t]*#.*", re.MULTILINE)  # What a part includes is another part.
_CONSTANT = re.compile(r"\S+\s+\w+\s*=")
_standard_types = functools.cache(get_typestore)


def decoder(kind: str, encoding: str, language: str, definition: str) -> Callable[[bytes], Any]:
    """Raises `Unreadable` if no message of the type can be decoded."""
    if encoding not in ENCODINGS:
        raise Unreadable(f"expected the encoding cdr or ros1, got {shown(encoding)}")
    text, name = re.sub(r"\r\n?", "\n", definition).replace("\ufeff", ""), _plain_name(kind)
    if language not in (*_MSG, *_IDL) or not text.strip():  # Up to Humble, ROS 2 leaves definitions out of a .db3.
        store = _standard_types(Stores.ROS2_HUMBLE if encoding == "cdr" else Stores.ROS1_NOETIC)
        if name not in store.fielddefs:
            raise Unreadable(f"there is no definition of {kind}")
    else:
        store = get_typestore(Stores.EMPTY)  # Its own, so that one bad definition spoils no other.
        try:
            if language in _IDL:
                name, parts = kind.replace("::", "/"), _IDL_HEADER.split(_IDL_DIRECTIVE.sub("", text))
                store.register({k: v for part in parts if part.strip() for k, v in get_types_from_idl(part).items()})
            else:
                store.register(get_types_from_msg("\n".join(map(_plain_line, text.split("\n"))), name))
            store.get_msgdef(name)
        except Exception as error:  # rosbags has no one error for a bad definition.
            raise Unreadable(f"cannot read the definition of {kind}: {str(error)[:200]!r}") from None
    deserialize = store.deserialize_cdr if encoding == "cdr" else store.deserialize_ros1
    return lambda payload: deserialize(payload, name)


def _plain_line(line: str) -> str:
    """rosbags is stricter than ROS about constants, defaults and spaces, none of which is in a message's bytes."""
    line = line.partition("#")[0].strip()
    if line.startswith("@"):  # An annotation, perhaps with a field after it.
        return line
    return "" if _CONSTANT.match(line) else " ".join(map(_plain_name, line.split()[:2]))


def _plain_name(word: str) -> str:
    """As rosbags looks a type up. ROS 1 allows capitals in a package, and an action's types use those of `msg`."""
    package, *rest = word.split("/")
    return f"{package.lower()}/msg/{rest[-1]}" if rest else word
