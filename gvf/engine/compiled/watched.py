"""Which of a horde's values its alarms watch, and which are causes."""

from typing import NamedTuple

from gvf import limits
from gvf.actions import Actions
from gvf.engine.alarms import trails
from gvf.engine.observing.observations import Observer
from gvf.errors import InvalidInput, TooLarge, unknown
from gvf.learners.alarms.detector import Blueprint
from gvf.learners.alarms.tables import Setting, Shape, Source
from gvf.learners.chunk import ACTION, POSITION
from gvf.learners.local_time import UTC, offsets_of
from gvf.spec.clock import clock_values
from gvf.spec.models import Alarms, HordeSpec

# About what an alarm's record takes, with long names.
_RECORD_BYTES = 2000


class Sensor(NamedTuple):
    signal: str
    element: int | None
    """Of a vector."""
    unit: str | None
    circle: tuple[float, float] | None
    """The low end of its range and the length of a turn, if it wraps."""


class Watched:
    def __init__(self, spec: HordeSpec, observer: Observer, actions: Actions) -> None:
        alarms, clock = spec.alarms or Alarms(), clock_values(spec)
        for name in alarms.causes or ():
            if name not in observer.reader.columns:
                raise InvalidInput(f"alarms.causes: {unknown('signal of numbers', name, observer.reader.columns)}")
        self.sensors: list[Sensor] = []
        sensors: dict[object, tuple[int, int, int, float]] = {}
        causes = sensors.copy()
        listed = set(alarms.causes or ())
        for name, columns in observer.reader.columns.items():
            signal, of_clock = spec.signals[name], clock.get(name, set())
            is_cause = bool(signal.known_ahead) or name in listed
            for k, column in enumerate(columns):
                if of_clock is None or k in of_clock:
                    continue
                period = observer.periods.get(column, 0.0)
                (causes if is_cause else sensors)[name, k, signal.size, period, is_cause] = column, -1, -1, period
                if not is_cause:
                    circle = (observer.ranges[column][0], period) if period else None
                    self.sensors.append(Sensor(name, k if signal.size else None, signal.unit, circle))
        causes |= {("number", k, actions.size): (-1, ACTION + k, -1, 0.0) for k in range(len(actions.labels))}
        causes |= {("choice", name): (-1, POSITION, k, 0.0) for k, name in enumerate(actions.names)}
        if not sensors:
            raise InvalidInput("alarms: every signal is a clock, `indices` or a cause, so none is left to watch")
        if (count := len(sensors) + len(causes)) > limits.WATCHED_VALUES:
            raise TooLarge(
                f"alarms: {count:,} readings and actions is over their limit of {limits.WATCHED_VALUES:,}; "
                "share the signals among several hordes"
            )

        signals = sensors | causes | {"start": (-1, -1, -1, 0.0)}
        self.place_of = {key: k for k, key in enumerate(signals)}
        """By all that makes a signal the same one under another spec."""
        self.sensor_at = {(sensor.signal, sensor.element): k for k, sensor in enumerate(self.sensors)}
        self.columns = {(s.signal, s.element): observer.reader.columns[s.signal][s.element or 0] for s in self.sensors}
        """Where each sensor is among the `width` readings, which a state has as they were `sent`."""
        self.width, self.sent, self.clock = observer.reader.width, observer.sent, observer.clock
        sources, settings = Source.new(len(signals)), Setting.new(1)
        sources[:] = list(signals.values())
        rate = alarms.per_1000_steps / 1000
        settings[0] = len(sensors), observer.reader.width, rate, observer.clock, observer.usual_step, observer.period
        self.blueprint = Blueprint(
            Shape(len(sensors), len(causes)), settings, sources, offsets_of(spec.time_zone or UTC)
        )

    def bytes_needed(self, streams: int) -> int:
        records = _RECORD_BYTES * (limits.ENDED_ALARMS + streams)
        return self.blueprint.bytes_needed(streams) + records + trails.bytes_needed(self.width, streams)
