"""What a spec reads from topics: the latest value of each signal and of the command, and for how long it holds."""

import math
from typing import Any

import numpy as np

from gvf.actions import Actions
from gvf.errors import InvalidInput, expected, shown
from gvf.readers.cadence import SHORTEST_SILENCE, Cadence
from gvf.readers.cells import TRUTHS
from gvf.readers.fields import Field, Unreadable, is_array, is_no_reading, members_of
from gvf.spec.models import Signal
from gvf.spec.topics import UNAVAILABLE, ActionSource

# openHAB publishes a contact as OPEN or CLOSED.
_WORDS = TRUTHS | {"open": 1.0, "closed": 0.0}


class TopicValue:
    def __init__(self, topic: str, silent_after: float | None) -> None:
        self.topic, self.silent_after = topic, silent_after
        self.cadence = Cadence()
        self.value: Any = None
        self.read_at = -math.inf
        """When a message last had a reading."""
        self.lapses_at = -math.inf
        """When the last message stops counting."""

    def read(self, message: Any) -> Any:
        """None where the message says that there is no reading."""
        raise NotImplementedError

    def take(self, value: Any, time: float, is_retained: bool) -> None:
        if not is_retained:
            self.cadence.take(time, value if isinstance(value, float) else None)
        elif self.silent_after is None and (self._is_steady() or not self._may_be_old(value)):
            return
        self.value = value
        if value is not None:
            self.read_at = time
        elif time > self.lapses_at:
            return  # A last will comes long after its machine has gone, and is no sign that it is back.
        self.lapses_at = time + (self.silent_after or (self.cadence.patience if self._is_steady() else math.inf))

    def doubt(self, time: float) -> None:
        """A message could not be read, and may have told of a change. One that follows soon mends that."""
        self.lapses_at = min(self.lapses_at, time + SHORTEST_SILENCE)

    def restart(self) -> None:
        self.value, self.read_at, self.lapses_at = None, -math.inf, -math.inf
        self.cadence.restart()

    def jump(self, before: float, after: float) -> None:
        """The clock was set anew. A latched value is not sent again, and holds. One of a stream of values is stale."""
        if self.at(before) is None or self.cadence.is_streamed:
            self.restart()
        else:
            self.read_at, self.lapses_at = after, self.lapses_at + after - before
            self.cadence.restart()

    def at(self, time: float) -> Any:
        """None where it is missing."""
        return self.value if time <= self.lapses_at else None

    def is_silent(self, time: float) -> bool:
        """Whether it has been missing for long enough to tell of. A rangefinder may miss every other reading."""
        return self.at(time) is None and time - self.read_at > SHORTEST_SILENCE

    def _is_steady(self) -> bool:
        return self.cadence.is_steady

    def _may_be_old(self, value: Any) -> bool:
        """Whether a retained value counts, whatever its age. A measurement may be a dead sensor's last."""
        return value is None or (isinstance(value, float) and value in (0, 1))


class SignalValue(TopicValue):
    def __init__(self, topic: str, silent_after: float | None, signal: Signal) -> None:
        super().__init__(topic, silent_after)
        self._signal, self._field = signal, Field(signal.field)

    def read(self, message: Any) -> Any:
        signal, found = self._signal, self._field.find(message)
        if is_no_reading(found):
            return None
        if not (signal.size or signal.indices):
            number = as_number(self._field, found)
            if math.isinf(number) and signal.range:
                return signal.range[number > 0]
            return number if math.isfinite(number) else None
        numbers = as_numbers(self._field, found, signal.size)
        if signal.indices:
            if not ((numbers >= 0) & (numbers < signal.indices) & (numbers == np.floor(numbers))).all():
                raise unreadable(self._field, f"whole numbers from 0 to {signal.indices - 1}", found)
            return numbers.astype(np.int64)
        if signal.range:
            numbers = np.nan_to_num(numbers, nan=np.nan, neginf=signal.range[0], posinf=signal.range[1])
        known = np.isfinite(numbers)
        # Some beam of a laser fails in nearly every scan, so a question about all of them needs `hold`.
        stand_ins = self.value if signal.missing == "hold" and self.value is not None else np.nan
        return np.where(known, numbers, stand_ins) if known.any() else None

    def reading_at(self, time: float) -> Any:
        """As a transition has it."""
        value = self.at(time)
        if not isinstance(value, np.ndarray):
            return UNAVAILABLE if value is None else value
        if np.isnan(value).any():
            return [UNAVAILABLE if math.isnan(number) else number for number in value.tolist()]
        return value.tolist()


class CommandValue(TopicValue):
    def __init__(self, source: ActionSource, silent_after: float | None, actions: Actions) -> None:
        super().__init__(source.topic, silent_after)
        paths = actions.arranged(source.field) if isinstance(source.field, list) else source.fields
        self._fields = [Field(path) for path in paths]
        self._members = [Field(label) for label in actions.dimensions]
        self._actions, self._nearest = actions, source.nearest

    def read(self, message: Any) -> Any:
        fields, found = self._fields, [field.find(message) for field in self._fields]
        if self._members and len(found) == 1 and members_of(found[0]) is not None:
            fields, found = self._members, [member.find(found[0]) for member in self._members]
        if not (self._actions.continuous or self._nearest):
            return self._named(found[0].item() if isinstance(found[0], np.generic) else found[0])
        if any(map(is_no_reading, found)):
            return None
        parts = [as_numbers(f, v if is_array(v) else [v], None) for f, v in zip(fields, found, strict=True)]
        numbers = np.concatenate(parts).tolist()
        size = len(next(iter(self._nearest.values()))) if self._nearest else self._actions.size
        if len(numbers) != size or not all(map(math.isfinite, numbers)):
            raise Unreadable(f"action: expected {size} finite number(s), got {shown(numbers)}")
        if not (nearest := self._nearest):
            return numbers
        return min(nearest, key=lambda name: math.dist(nearest[name], numbers))

    def _named(self, label: Any) -> Any:
        try:
            (worth,) = self._actions.read("action", label)
        except InvalidInput as error:
            if is_no_reading(label):  # Asked last, because an action may be called `none`.
                return None
            raise Unreadable(str(error)) from None
        return self._actions.as_declared(self._actions.position[worth])

    def _is_steady(self) -> bool:
        """A robot stops when a stream of velocity commands does, so even a short stream of them must lapse."""
        return self.cadence.is_streamed

    def _may_be_old(self, value: Any) -> bool:
        return True


def as_number(field: Field, value: Any) -> float:
    if is_array(value):
        if len(value) != 1:
            raise unreadable(field, f"a number, or a signal with `size: {len(value)}`", value)
        value = math.nan if is_no_reading(value[0]) else value[0]
    try:
        return float(_WORDS.get(value.strip().lower(), value) if isinstance(value, str) else value)
    except (TypeError, ValueError, OverflowError):
        raise unreadable(field, "a number", value) from None


def as_numbers(field: Field, values: Any, size: int | None) -> Any:
    if isinstance(values, list):
        values = [math.nan if is_no_reading(value) else value for value in values]
    try:
        numbers = np.array(values, np.float64)
    except (TypeError, ValueError, OverflowError):
        raise unreadable(field, "an array of numbers", values) from None
    if numbers.ndim != 1 or size not in (None, len(numbers)):
        wanted = "an array of numbers" if size is None else f"an array of {size} numbers"
        raise Unreadable(f"field {shown(field.path)}: expected {wanted}, got {numbers.size:,} value(s)")
    return numbers


def unreadable(field: Field, wanted: str, value: Any) -> Unreadable:
    return Unreadable(str(expected(f"field {shown(field.path)}", wanted, value)))
