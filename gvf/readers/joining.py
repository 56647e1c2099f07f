"""Topics at different rates, joined on the ticks of one clock. Recordings and live bridges both use it.

    joiner = Joiner(spec)
    for time, topic, message in messages:
        for tick in joiner.ticks(time):     # A bridge also calls this at `joiner.next_tick`.
            ...
        joiner.receive(topic, message, time)

A tick holds each signal's latest reading, or `UNAVAILABLE` where it is missing, so that a last reading is never
learned as a constant. There are no ticks while every signal is missing, or once the machine has gone.

A forecast is no sign of its machine, and is never silent. It gives the readings of a signal that has no topic.
"""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple

from gvf.actions import Actions
from gvf.errors import InvalidInput
from gvf.readers.fields import Absent, Unreadable
from gvf.readers.forecasts import Forecast
from gvf.readers.presence import LONGEST_QUIET, Presence
from gvf.readers.topic_values import CommandValue, SignalValue, TopicValue
from gvf.spec.asks import Rate
from gvf.spec.models import HordeSpec

# Topics start at slightly different times, so the first tick waits this many seconds for the rest.
_START_SECONDS = 0.5
# A leap of the clock by this many steps, and by over a day, is not filled with held values.
_LEAP_STEPS = 1000


class Tick(NamedTuple):
    time: float
    obs: dict[str, Any]
    """A transition's `next_obs`."""
    action: Any
    """The action taken since the tick before. None at a start, or where the spec has no `action_from`."""
    is_start: bool
    """No step leads to it: it is the first, the first after a break, or its action is not known."""
    held: frozenset[str]
    """The signals with no new reading since the tick before."""


class Shared(NamedTuple):
    """Topics that many streams have in common, and the one joiner that receives them for all."""

    topics: Collection[str]
    joiner: "Joiner"


class Joiner:
    """For one stream. Times are seconds on any one clock."""

    def __init__(
        self,
        spec: HordeSpec,
        rate: float | None = None,
        shared: Shared | None = None,
        to_unix: Callable[[float], float] = float,
    ) -> None:
        """`rate` is for a spec that has none, and `shared` for a stream that is one of many."""
        rate = spec.time.rate if isinstance(spec.time, Rate) else rate
        if rate is None:
            raise InvalidInput("time: expected the steps a second at which topics are joined, as in `time: {rate: 10}`")
        self.period = 1 / rate
        self._signals: dict[str, SignalValue] = _signal_values(spec)
        self._command: CommandValue | None = _command_value(spec)
        told = (name for name, signal in spec.signals.items() if signal.known_ahead and signal.future)
        self.forecasts = {name: Forecast(spec, name, self.period, to_unix) for name in told}
        common = shared.topics if shared else ()
        if shared:
            self.forecasts |= {name: one for name, one in shared.joiner.forecasts.items() if one.topic in common}
            self._signals |= {name: value for name, value in shared.joiner._signals.items() if value.topic in common}
            if self._command and self._command.topic in common:
                self._command = shared.joiner._command
        self._values: list[TopicValue] = [*self._signals.values(), *([self._command] if self._command else [])]
        self._by_topic: dict[str, list[TopicValue]] = {}
        for value in self._values:
            self._by_topic.setdefault(value.topic, []).append(value)
        self._received = [value for value in self._values if value.topic not in common]
        self._own_forecasts = [forecast for forecast in self.forecasts.values() if forecast.topic not in common]
        if not self._received:
            raise InvalidInput(
                "signals: expected one with a `topic` of the stream's own, since a future starts no steps"
            )
        # A controller may go on sending commands to a machine that has gone, so they count only as a last resort.
        self._own = {value for value in self._received if value is not self._command} or set(self._received)
        self.presence = Presence(self._own, is_one_of_many=shared is not None)

        self.topics = list(dict.fromkeys([*self._by_topic, *(one.topic for one in self.forecasts.values())]))
        """As the spec writes them, wildcards and all."""
        self.silent = set(self._by_topic)
        """Those not heard yet, or silent when a tick was last due."""
        self.silences: Counter[str] = Counter()
        """How often each has fallen silent."""
        self._origin, self._count = math.inf, 0
        self._waits_until, self._awaited = math.inf, 0
        self._action: Any = None

    @property
    def next_tick(self) -> float:
        """When `ticks` next has work. Infinite while there is nothing to step on."""
        return self._origin + self._count * self.period

    def receive(self, topic: str, message: Any, time: float, *, is_retained: bool = False) -> None:
        """Call `ticks(time)` first. Raises `Unreadable`, having taken what could be read of the message."""
        values, faults = self._by_topic.get(topic, []), []
        for value in values:
            try:
                found = value.read(message)
            except Unreadable as error:
                faults.append(error)
                if not isinstance(error, Absent):
                    value.doubt(time)
                continue
            value.take(found, time, is_retained)
            if found is not None and value in self._own:
                self.presence.hear(time, is_retained)
        for forecast in (forecasts := [one for one in self._own_forecasts if one.topic == topic]):
            try:
                forecast.receive(message, time, is_retained)
            except Unreadable as error:
                faults.append(error)
        self.look(time)
        for fault in faults:
            # Several senders may share a topic, each with its own fields or joints.
            if not isinstance(fault, Absent) or len(faults) == len(values) + len(forecasts):
                raise fault

    def doubt(self, topic: str, time: float) -> None:
        """A message came that could not be decoded."""
        for value in self._by_topic.get(topic, ()):
            value.doubt(time)

    def look(self, time: float) -> None:
        """Values have changed. For a shared topic, call it once the other joiner has received the message."""
        if self._count == 0 and self._can_step(time):
            self._schedule_start(time)
        if time <= self.next_tick - self.period / 2:
            self._action = self._command_at(time)  # A step's action is the command in force halfway through it.

    def ticks(self, now: float) -> Iterator[Tick]:
        """Those that are due before `now`."""
        while (time := self.next_tick) < now:
            has_leapt = now - time > max(LONGEST_QUIET, _LEAP_STEPS * self.period)
            can_step = self._can_step(time) and not has_leapt
            silent = self.silent_at(time) if can_step else {v.topic for v in self._values if v.at(time) is None}
            self.silences.update(silent - self.silent)
            self.silent = silent
            if not can_step:
                self._origin, self._count = math.inf, 0
                return
            is_start = self._count == 0 or (self._command is not None and self._action is None)
            before = self._origin + (self._count - 1) * self.period  # Rounded as that tick was.
            obs = {name: value.reading_at(time) for name, value in self._signals.items()}
            obs |= {name: forecast.reading_at(time) for name, forecast in self.forecasts.items() if name not in obs}
            held = frozenset(name for name, value in self._signals.items() if value.read_at <= before)
            tick = Tick(time, obs, None if is_start else self._action, is_start, held if self._count else frozenset())
            self._count, self._action = self._count + 1, self._command_at(time)
            yield tick

    def restart(self) -> None:
        """Forgets every reading, as when the link was lost. A forecast stays the best that is known."""
        for value in self._received:
            value.restart()
        self._start_afresh()

    def jump(self, before: float, after: float) -> None:
        """The clock was set anew, as when a simulation is reset. No message was lost, so what was held still is."""
        for value in self._received:
            value.jump(before, after)
        for forecast in self._own_forecasts:
            forecast.jump(before, after)
        self.presence.shift(after - before)
        self._start_afresh()

    def has_own_reading(self, time: float) -> bool:
        return any(value.at(time) is not None for value in self._own)

    def has_own_forecast(self, time: float) -> bool:
        return any(forecast.is_known(time) for forecast in self._own_forecasts)

    def unheard_topics(self) -> set[str]:
        return {value.topic for value in self._values if value.read_at == -math.inf}

    def unheard(self) -> list[str]:
        """The signals that have had no reading."""
        return [name for name, value in self._signals.items() if value.read_at == -math.inf]

    def silent_at(self, time: float) -> set[str]:
        return {value.topic for value in self._values if value.is_silent(time)}

    def _start_afresh(self) -> None:
        self.presence.restart()
        self._origin, self._count, self._waits_until, self.silent = math.inf, 0, math.inf, set(self._by_topic)

    def _schedule_start(self, time: float) -> None:
        awaited = sum(value.at(time) is None for value in self._signals.values())
        if self._origin == math.inf or awaited < self._awaited:
            self._waits_until, self._awaited = min(self._waits_until, time + _START_SECONDS), awaited
            waits = max(self._waits_until - time, 0.0) // self.period if awaited else 0
            # Ticks fall between the messages of a topic at the same rate, so its jitter repeats or drops none.
            self._origin = time + self.period / 2 + waits * self.period

    def _can_step(self, time: float) -> bool:
        return self.has_own_reading(time) and self.presence.is_present(time)

    def _command_at(self, time: float) -> Any:
        return None if self._command is None else self._command.at(time)


def _signal_values(spec: HordeSpec) -> dict[str, SignalValue]:
    values = {}
    for name, signal in spec.signals.items():
        if signal.topic is None and signal.known_ahead and signal.future:
            continue
        if signal.topic is None:
            raise InvalidInput(f"signals.{name}.topic: expected the topic that it is read from, got none")
        values[name] = SignalValue(signal.topic, (spec.silent_after or {}).get(signal.topic), signal)
    return values


def _command_value(spec: HordeSpec) -> CommandValue | None:
    if not spec.action_from:
        return None
    spec.action_from.check(spec.actions)
    return CommandValue(spec.action_from, (spec.silent_after or {}).get(spec.action_from.topic), Actions(spec.actions))
