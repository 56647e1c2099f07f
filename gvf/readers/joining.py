"""Topics at different rates, joined on the ticks of one clock. Recordings and live bridges both use it.

    joiner = Joiner(spec)
    for time, topic, message in messages:
        for tick in joiner.ticks(time):     # A bridge also calls this at `joiner.next_tick`.
            ...
        joiner.receive(topic, message, time)

A tick holds each signal's latest reading. There are none while a signal's topic is silent, so that its last reading
is never learned as a constant.
"""

import math
from collections import Counter, deque
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from gvf.actions import Actions
from gvf.errors import InvalidInput, expected, shown
from gvf.readers.cells import TRUTHS
from gvf.readers.fields import Absent, Field, Unreadable, is_array
from gvf.spec.asks import Rate
from gvf.spec.models import HordeSpec, Signal
from gvf.spec.topics import ActionSource

# A topic is silent after this many times the longest of its recent gaps, and never sooner than the shortest silence.
_GAPS_TO_SILENCE = 4
_RECENT_GAPS = 16
_SHORTEST_SILENCE = 0.5
_SILENCE_AFTER_ONE_MESSAGE = 10.0


class Tick(NamedTuple):
    time: float
    obs: dict[str, Any]
    """A transition's `next_obs`."""
    action: Any
    """The action taken since the tick before. None at a start, or where the spec has no `action_from`."""
    is_start: bool
    """No step leads to it: it is the first, the first after a silence, or its action is not known."""
    held: frozenset[str]
    """The signals with no new reading since the tick before."""


class _Source:
    """One thing that is read from a topic: its latest value, and how often it comes."""

    def __init__(self, topic: str, silent_after: float | None) -> None:
        self.topic, self._silent_after = topic, silent_after
        self.value: Any = None
        self.heard = -math.inf
        self._gaps: deque[float] = deque(maxlen=_RECENT_GAPS)

    def read(self, message: Any) -> Any:
        """None where the message says that there is no reading."""
        raise NotImplementedError

    def take(self, value: Any, time: float) -> None:
        if time > self.heard > -math.inf:
            gap = time - self.heard
            # Once its rhythm is known, one long silence must not make the next look usual.
            self._gaps.append(min(gap, self._patience()) if len(self._gaps) == _RECENT_GAPS else gap)
        self.value, self.heard = value, time

    def is_silent(self, time: float) -> bool:
        age = time - self.heard
        if self._silent_after is not None:
            return age > self._silent_after
        return age > _SHORTEST_SILENCE and age > self._patience()

    def _patience(self) -> float:
        if not self._gaps:
            return _SILENCE_AFTER_ONE_MESSAGE
        return max(_GAPS_TO_SILENCE * max(self._gaps), _SHORTEST_SILENCE)


class _Reading(_Source):
    def __init__(self, topic: str, silent_after: float | None, signal: Signal) -> None:
        super().__init__(topic, silent_after)
        self._signal, self._field = signal, Field(signal.field)

    def read(self, message: Any) -> Any:
        signal, found = self._signal, self._field.find(message)
        if found is None:
            return None
        if not (signal.size or signal.indices):
            number = _number(self._field, found)
            if math.isinf(number) and signal.range:
                return signal.range[number > 0]
            return number if math.isfinite(number) else None
        numbers = _numbers(self._field, found, signal.size)
        if signal.indices:
            if not ((numbers >= 0) & (numbers < signal.indices) & (numbers == np.floor(numbers))).all():
                raise _unreadable(self._field, f"whole numbers from 0 to {signal.indices - 1}", found)
            return numbers.astype(np.int64)
        if signal.range:
            numbers = np.nan_to_num(numbers, nan=np.nan, neginf=signal.range[0], posinf=signal.range[1])
        known = np.isfinite(numbers)
        numbers = np.where(known, numbers, np.nan if self.value is None else self.value)
        if signal.missing != "hold" and np.isnan(numbers).any():
            raise Unreadable(
                f"field {shown(self._field.path)}: some values are missing; give the signal `missing: hold`"
            )
        return numbers if known.any() else None


class _Command(_Source):
    def __init__(self, source: ActionSource, silent_after: float | None, actions: Actions) -> None:
        super().__init__(source.topic, silent_after)
        self._fields = [Field(path) for path in source.fields]
        self._actions, self._nearest = actions, source.nearest

    def read(self, message: Any) -> Any:
        found = [field.find(message) for field in self._fields]
        if not (self._actions.continuous or self._nearest):
            label = found[0].item() if isinstance(found[0], np.generic) else found[0]
            try:
                (worth,) = self._actions.read("action", label)
            except InvalidInput as error:
                raise Unreadable(str(error)) from None
            return self._actions.as_declared(self._actions.position[worth])
        parts = [_numbers(f, v if is_array(v) else [v], None) for f, v in zip(self._fields, found, strict=True)]
        numbers = np.concatenate(parts).tolist()
        size = len(next(iter(self._nearest.values()))) if self._nearest else self._actions.size
        if len(numbers) != size or not all(map(math.isfinite, numbers)):
            raise Unreadable(f"action: expected {size} finite number(s), got {shown(numbers)}")
        if not (nearest := self._nearest):
            return numbers
        return min(nearest, key=lambda name: math.dist(nearest[name], numbers))


class Joiner:
    """For one stream. Times are seconds on any one clock."""

    def __init__(self, spec: HordeSpec, rate: float | None = None) -> None:
        """`rate` is for a spec that has none."""
        rate = spec.time.rate if isinstance(spec.time, Rate) else rate
        if rate is None:
            raise InvalidInput("time: expected the steps a second at which topics are joined, as in `time: {rate: 10}`")
        self.period = 1 / rate
        silent_after = spec.silent_after or {}
        self._readings: dict[str, _Reading] = {}
        for name, signal in spec.signals.items():
            if signal.topic is None:
                raise InvalidInput(f"signals.{name}.topic: expected the topic that it is read from, got none")
            self._readings[name] = _Reading(signal.topic, silent_after.get(signal.topic), signal)
        self._sources: list[_Source] = list(self._readings.values())
        self._command: _Command | None = None
        if spec.action_from:
            spec.action_from.check(spec.actions)
            self._command = _Command(spec.action_from, silent_after.get(spec.action_from.topic), Actions(spec.actions))
            self._sources.append(self._command)
        self._by_topic: dict[str, list[_Source]] = {}
        for source in self._sources:
            self._by_topic.setdefault(source.topic, []).append(source)

        self.topics = list(self._by_topic)
        """As the spec writes them, wildcards and all."""
        self.silent = set(self.topics)
        """Those not heard yet, or silent when a tick was last due."""
        self.silences: Counter[str] = Counter()
        """How often each has fallen silent."""
        self._origin, self._count = math.inf, 0
        self._action: Any = None
        self._was_silent = set(self.topics)

    @property
    def next_tick(self) -> float:
        """When `ticks` next has work. Infinite while a signal's topic is silent."""
        return self._origin + self._count * self.period

    def receive(self, topic: str, message: Any, time: float) -> None:
        """Call `ticks(time)` first. Raises `Unreadable`, having taken what could be read of the message."""
        sources, faults = self._by_topic[topic], []
        for source in sources:
            try:
                if (value := source.read(message)) is not None:
                    source.take(value, time)
            except Unreadable as error:
                faults.append(error)
        if self._origin == math.inf:
            self.silent = self.silent_at(time)
            if self._has_readings(time):
                # Ticks fall between the messages of a topic at the same rate, so its jitter repeats or drops none.
                self._origin, self._count = time + self.period / 2, 0
        if time <= self.next_tick - self.period / 2:
            self._action = self._command_at(time)  # A step's action is the command in force halfway through it.
        for fault in faults:
            # Several senders may share a topic, each with its own fields or joints.
            if not isinstance(fault, Absent) or len(faults) == len(sources):
                raise fault

    def ticks(self, now: float) -> Iterator[Tick]:
        """Those that are due before `now`."""
        while (time := self.next_tick) < now:
            self.silent = self.silent_at(time)
            self.silences.update(self.silent - self._was_silent)
            self._was_silent = self.silent
            if self.silent and not self._has_readings(time):
                self._origin = math.inf
                return
            is_start = self._count == 0 or (self._command is not None and self._action is None)
            before = self._origin + (self._count - 1) * self.period  # Rounded as that tick was.
            obs = {name: _plain(reading.value) for name, reading in self._readings.items()}
            held = frozenset(name for name, reading in self._readings.items() if reading.heard <= before)
            tick = Tick(time, obs, None if is_start else self._action, is_start, held if self._count else frozenset())
            self._count, self._action = self._count + 1, self._command_at(time)
            yield tick

    def restart(self) -> None:
        """Forgets every reading, as when the clock jumps back or the link was lost."""
        for source in self._sources:
            source.value, source.heard = None, -math.inf
        self._origin, self.silent = math.inf, set(self.topics)

    def unheard(self) -> list[str]:
        """The signals that have had no reading."""
        return [name for name, reading in self._readings.items() if reading.value is None]

    def _has_readings(self, time: float) -> bool:
        return not any(reading.is_silent(time) for reading in self._readings.values())

    def _command_at(self, time: float) -> Any:
        return None if self._command is None or self._command.is_silent(time) else self._command.value

    def silent_at(self, time: float) -> set[str]:
        return {source.topic for source in self._sources if source.is_silent(time)}


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray) else value


def _number(field: Field, value: Any) -> float:
    if is_array(value):
        if len(value) != 1:
            raise _unreadable(field, f"a number, or a signal with `size: {len(value)}`", value)
        value = value[0]
    try:
        return float(TRUTHS.get(value.strip().lower(), value) if isinstance(value, str) else value)
    except (TypeError, ValueError, OverflowError):
        raise _unreadable(field, "a number", value) from None


def _numbers(field: Field, values: Any, size: int | None) -> Any:
    try:
        numbers = np.array(values, np.float64)
    except (TypeError, ValueError, OverflowError):
        raise _unreadable(field, "an array of numbers", values) from None
    if numbers.ndim != 1 or size not in (None, len(numbers)):
        wanted = "an array of numbers" if size is None else f"an array of {size} numbers"
        raise Unreadable(f"field {shown(field.path)}: expected {wanted}, got {numbers.size:,} value(s)")
    return numbers


def _unreadable(field: Field, wanted: str, value: Any) -> Unreadable:
    return Unreadable(str(expected(f"field {shown(field.path)}", wanted, value)))
