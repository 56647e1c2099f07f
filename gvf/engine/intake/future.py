"""A `future` as sent: the coming values of signals that are `known_ahead`, checked and packed."""

import math
from array import array
from contextlib import suppress
from datetime import UTC
from itertools import chain
from typing import Any, NamedTuple, Self
from zoneinfo import ZoneInfo

import numpy as np

from gvf import limits
from gvf.errors import InvalidInput, TooLarge, expected, shown, unknown
from gvf.iso_times import LATEST_SECONDS, unix_time
from gvf.learners.kernel import Floats
from gvf.spec.fields import is_finite_number
from gvf.spec.models import HordeSpec
from gvf.spec.plant_model import known_ahead
from gvf.spec.stamps import takes_stamps

_TIMED_KEYS = ("times", "values")


class Timed(NamedTuple):
    """A future whose readings each hold from their time until the next. NaN is not told, as the last always is."""

    values: bytes
    times: bytes

    @classmethod
    def of(cls, values: Floats, times: Floats) -> Self:
        """Adds the end: the last reading holds for as long as the one before, and a lone one until it is replaced."""
        end = 2 * times[-1] - times[-2] if len(times) > 1 else math.inf
        untold = array("d", [math.nan] * (values.size // len(times)))
        return cls(values.tobytes() + untold.tobytes(), times.tobytes() + array("d", [end]).tobytes())

    def at(self, times: Floats) -> Floats:
        """[times, the signal's size]."""
        own = np.frombuffer(self.times)
        # A time before the first is given the last reading, which is NaN.
        return np.frombuffer(self.values).reshape(len(own), -1)[own.searchsorted(times, "right") - 1]


Coming = bytes | Timed
"""One signal's readings, as float64. Plain bytes are the next reading, the one after, and so on."""
Future = dict[str, Coming]
"""By signal."""


def bytes_of(coming: Coming) -> int:
    return len(coming.values) + len(coming.times) if isinstance(coming, Timed) else len(coming)


def read_future(field: str, future: Any, spec: HordeSpec) -> Future:
    if not isinstance(future, dict):
        raise expected(field, "a mapping of signal names to lists of their coming values", future)
    packed: Future = {}
    for key, values in future.items():
        name = str(key)  # As JSON would have it.
        signal = spec.signals.get(name)
        if signal is None and name not in spec.derived:
            raise InvalidInput(f"{field}: {unknown('signal', name, known_ahead(spec) or spec.signals)}")
        if signal is None or not signal.known_ahead:
            raise InvalidInput(f"{field}: {shown(name)} is not `known_ahead` in the spec, so it cannot be told")
        if isinstance(values, list):
            packed[name] = _read_values(f"{field}.{name}", values, signal.size)
        elif isinstance(values, dict):
            packed[name] = _read_timed(f"{field}.{name}", values, signal.size, spec)
        else:
            wanted = "a list with a value for each coming reading, or a mapping of `times` and `values`"
            raise expected(f"{field}.{name}", wanted, values)
    return packed


def _read_timed(field: str, sent: dict[Any, Any], size: int | None, spec: HordeSpec) -> Coming:
    for key in (key for key in sent if key not in _TIMED_KEYS):
        raise InvalidInput(f"{field}: {unknown('key', key, _TIMED_KEYS)}")
    if not (isinstance(spec.time, str) or takes_stamps(spec)):
        raise InvalidInput(
            f"{field}: `times` need a clock, and the spec's `time` names no signal; "
            "name one that is in seconds, or send a list with a value for each coming reading"
        )
    for key in _TIMED_KEYS:
        if not isinstance(sent.get(key), list):
            raise expected(f"{field}.{key}", "a list", sent.get(key))
    times, values = sent["times"], sent["values"]
    if len(times) != len(values):
        raise InvalidInput(f"{field}: expected a time for each of the {len(values):,} value(s), got {len(times):,}")
    packed = _read_values(f"{field}.values", values, size, may_lack=True)
    return Timed.of(np.frombuffer(packed), _read_times(f"{field}.times", times, spec.time_zone)) if times else b""


def _read_times(field: str, times: list[Any], zone_name: str | None) -> Floats:
    with suppress(TypeError, OverflowError):  # The usual case, with no Python loop over them.
        numbers = np.frombuffer(array("d", times))
        if max(-numbers[0], numbers[-1]) <= LATEST_SECONDS and (numbers[1:] > numbers[:-1]).all():
            return numbers
    seconds, last = [], -math.inf
    for k, time in enumerate(times):
        if (second := seconds_of(time, zone_name, last)) is None:
            raise expected(f"{field}[{k}]", "a number of seconds, or ISO 8601 text such as 2026-01-05T14:00Z", time)
        if second <= last:
            raise expected(f"{field}[{k}]", f"a later time than {shown(times[k - 1])}", time)
        seconds.append(last := second)
    return np.array(seconds)


def seconds_of(time: Any, zone_name: str | None, after: float) -> float | None:
    """A time as sent, or None if it is none. Where an hour comes twice, the time that it comes `after` tells which."""
    if isinstance(time, str):
        with suppress(ValueError):
            time = unix_time(time, ZoneInfo(zone_name) if zone_name else UTC, after)
    return float(time) if is_finite_number(time) and abs(time) <= LATEST_SECONDS else None


def _read_values(field: str, values: list[Any], size: int | None, may_lack: bool = False) -> bytes:
    if len(values) > limits.FUTURE_STEPS:
        raise TooLarge(f"{field}: {len(values):,} values is over the limit of {limits.FUTURE_STEPS:,}")
    if may_lack and size:
        values = [[None] * size if value is None else value for value in values]
    for k, value in enumerate(values if size else ()):
        if not isinstance(value, list) or len(value) != size:
            raise expected(f"{field}[{k}]", f"a list of {size} numbers", value)
    numbers = list(chain.from_iterable(values)) if size else values
    with suppress(TypeError, OverflowError):
        if math.isfinite(sum(numbers)):
            return array("d", numbers).tobytes()
    for k, number in enumerate(numbers):
        if not (is_finite_number(number) or (may_lack and _is_lacking(number))):
            place = f"{field}[{k // size}][{k % size}]" if size else f"{field}[{k}]"
            raise expected(place, "a finite number, or null" if may_lack else "a finite number", number)
    return array("d", [math.nan if number is None else number for number in numbers]).tobytes()


def _is_lacking(number: object) -> bool:
    return number is None or (isinstance(number, float) and math.isnan(number))
