"""A signal's `field`: a path into a decoded message, which is a ROS message or parsed JSON.

angular_velocity.z      a nested value
ranges, ranges[3:90]    an array, or part of one
position.elbow          the element that the message's `name` list calls `elbow`
orientation.yaw         roll, pitch or yaw of a quaternion
"""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gvf.errors import InvalidInput, shown, unknown

ANGLES = ("roll", "pitch", "yaw")
_INDEX = re.compile(r"-?[0-9]{1,9}")
_SLICE = re.compile(r"(-?[0-9]{1,9})?:(-?[0-9]{1,9})?(?::([1-9][0-9]{0,8}))?")
_PART = re.compile(r"\[([^\]]*)\]|([^.\[]+)")
# The distances of a LaserScan and of a Range, with the fields that bound them.
_DISTANCES = {"ranges": ("range_min", "range_max"), "range": ("min_range", "max_range")}
# Home Assistant says `unavailable` and `unknown`, ESPHome `nan`, openHAB `NULL` and `UNDEF`, and a last will `offline`.
_NO_READING = {"unavailable", "unknown", "nan", "null", "undef", "offline", "none", "n/a", ""}


class Unreadable(InvalidInput):
    """A message does not hold what the spec reads from it."""


class Absent(Unreadable):
    """A message lacks a field. Another message on its topic may have it."""


class Field:
    def __init__(self, path: str | None) -> None:
        """With no path, the message is the value itself, or holds it in `data` as ROS's simplest types do."""
        self.path = path or ""
        self._parts = [inner.strip("'\"") or word for inner, word in _PART.findall(self.path)]

    def find(self, message: Any) -> Any:
        members = members_of(message)
        if not self._parts:
            return members["data"] if members is not None and "data" in members else message
        if members is not None and len(self._parts) > 1 and self.path in members:
            return members[self.path]
        value, owner = message, None
        for part in self._parts:
            if is_no_reading(value):  # A device that is away has no fields either.
                return None
            if (members := members_of(value)) is None:
                value = self._element(value, part, owner)
            else:
                value, owner = self._member(members, part), members
        return value

    def _member(self, members: Mapping[str, Any], name: str) -> Any:
        if name in members:
            if name in _DISTANCES and all(bound in members for bound in _DISTANCES[name]):
                return _distances(members[name], *(members[bound] for bound in _DISTANCES[name]))
            return members[name]
        if name in ANGLES and is_quaternion(members):
            return _angle(name, [members[key] for key in "wxyz"])
        raise self._absent(unknown("field", name, (key for key in members if not key.startswith("__"))))

    def _element(self, values: Any, part: str, owner: Mapping[str, Any] | None) -> Any:
        if not is_array(values):
            # A bare word in place of a document, such as `error`, is about all of its fields.
            fault = Unreadable if owner is None else Absent
            raise fault(f"field {shown(self.path)}: {shown(values)} has no part {shown(part)}")
        names = element_names(values, owner)
        if part in names:
            return values[names.index(part)]
        if _INDEX.fullmatch(part):
            if not -len(values) <= int(part) < len(values):
                raise self._absent(f"the array has {len(values):,} values")
            return values[int(part)]
        if bounds := _SLICE.fullmatch(part):
            return values[slice(*(bound and int(bound) for bound in bounds.groups()))]
        if part in ANGLES and len(values) == 4:
            return _angle(part, values)  # PX4 writes a quaternion as [w, x, y, z].
        raise self._absent(unknown("name", part, names))

    def _absent(self, cause: str) -> Absent:
        return Absent(f"field {shown(self.path)}: {cause}")


def members_of(value: Any) -> Mapping[str, Any] | None:
    """The fields of a JSON object or a ROS message."""
    return value if isinstance(value, dict) else getattr(value, "__dict__", None)


def is_no_reading(value: Any) -> bool:
    if isinstance(value, str):
        return value.strip().lower() in _NO_READING
    return value is None or (isinstance(value, float) and math.isnan(value))


def is_array(value: Any) -> bool:
    return isinstance(value, list | tuple | np.ndarray)


def is_quaternion(members: Mapping[str, Any]) -> bool:
    return all(key in members for key in "xyzw")


def element_names(values: Sequence[Any], owner: Mapping[str, Any] | None) -> list[str]:
    """Joints are named by a list beside the array, in an order that may change. Other elements name themselves."""
    for key in ("name", "joint_names", "names"):
        if owner and isinstance(owner.get(key), list) and len(owner[key]) == len(values):
            return list(map(str, owner[key]))
    for key in ("name", "child_frame_id"):
        if len(values) and key in (members_of(values[0]) or ()):
            return [str((members_of(value) or {}).get(key)) for value in values]
    return []


def _distances(values: Any, nearest: Any, furthest: Any) -> Any:
    """As ROS's REP 117 has it: +inf is clear, -inf is too close to measure, and too small a number is an error."""
    try:
        distances = np.asarray(values, np.float64)
        if not nearest <= furthest or not furthest > 0:
            return values
        # A fixed-distance ranger has equal bounds, between which a detection would read the same as none.
        bounded = distances.clip(nearest if nearest < furthest else 0.0, furthest)
        return np.where(np.isfinite(distances) & (distances < nearest), np.nan, bounded)[()]
    except (TypeError, ValueError):
        return values


def _angle(name: str, quaternion: Sequence[Any]) -> float:
    """In radians, about the fixed axes x, y and z. A quaternion and its negative give the same."""
    try:
        w, x, y, z = map(float, quaternion)
    except (TypeError, ValueError, OverflowError):
        raise Unreadable(f"expected a quaternion of four numbers, got {shown(quaternion)}") from None
    square = w * w + x * x + y * y + z * z
    if not 0 < square < math.inf:
        return math.nan
    if name == "roll":
        return math.atan2(2 * (w * x + y * z), w * w - x * x - y * y + z * z)
    if name == "yaw":
        return math.atan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z)
    return math.asin(min(max(2 * (w * y - x * z) / square, -1.0), 1.0))
