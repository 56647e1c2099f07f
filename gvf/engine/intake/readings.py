"""An observation as sent: checked against the declared signals, and packed for the journal."""

import math
import struct
from array import array
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from gvf import limits
from gvf.engine.intake.stamps import with_clock_in_seconds
from gvf.errors import InvalidInput, TooLarge, expected, shown, unknown
from gvf.learners.kernel import Floats, Indices, kernel
from gvf.spec.fields import is_finite_number
from gvf.spec.models import HordeSpec, Signal
from gvf.spec.topics import UNAVAILABLE


class Reading(NamedTuple):
    numbers: bytes
    """As float64. A run of missing values is a NaN and then their count, so what was not sent takes no room.
    An unavailable value is infinite, which no reading is."""
    indices: Sequence[bytes | None]
    """Each `indices` signal as int32, or None where it is missing."""


def pack_numbers(table: Floats) -> Floats:
    """The `numbers` of several readings, from a table with a row for each and NaN where a value is missing."""
    is_missing = np.isnan(table).ravel()
    if not is_missing.any():
        return table.ravel()
    numbers = np.repeat(table.ravel(), 1 + is_missing)
    numbers[np.flatnonzero(is_missing) + np.arange(1, is_missing.sum() + 1)] = 1.0
    return numbers


class Reader:
    def __init__(self, spec: HordeSpec) -> None:
        self._spec, self._signals = spec, (signals := spec.signals)
        self._scalars = [name for name, signal in signals.items() if not signal.size and not signal.indices]
        self._vectors = {name: signal.size for name, signal in signals.items() if signal.size}
        self.index_sizes = {name: signal.indices for name, signal in signals.items() if signal.indices}
        self.known_ahead = {name: signal.size or 1 for name, signal in signals.items() if signal.known_ahead}
        """How many numbers a reading of each has."""
        self.columns: dict[str, range] = {}
        self.width = 0
        for name, size in (dict.fromkeys(self._scalars, 1) | self._vectors).items():
            self.columns[name] = range(self.width, self.width + size)
            self.width += size
        if self.width > limits.SIGNAL_VALUES:
            raise TooLarge(f"signals: {self.width:,} values is over the limit of {limits.SIGNAL_VALUES:,}")
        self._pack = struct.Struct(f"<{self.width}d").pack
        self._required = {name for name in self.columns if signals[name].missing != "hold"}

    def read(self, field: str, obs: Any) -> Reading:
        if not isinstance(obs, dict):
            raise expected(field, "a mapping of signal names to readings", obs)
        numbers = self.all_finite(obs)
        if numbers is None:
            obs = {str(key): value for key, value in obs.items()}  # As JSON would have them.
            numbers = self._with_gaps(field, with_clock_in_seconds(obs, self._spec))
        return Reading(numbers, [self._indices(field, obs, name) for name in self.index_sizes])

    def signal_at(self, column: int) -> str:
        if column < len(self._scalars):
            return self._scalars[column]
        return next(name for name in self._vectors if column in self.columns[name])

    def by_column(self, stored: Mapping[str, Sequence[float]]) -> Floats:
        """Reads values kept by name under an earlier spec. Those that no longer fit are missing."""
        numbers = np.full(self.width, np.nan)
        for name, columns in self.columns.items():
            if len(stored.get(name, ())) == len(columns):
                numbers[columns.start : columns.stop] = stored[name]
        return numbers

    def active_of(self, stored: Mapping[str, Sequence[int]]) -> list[Indices]:
        """The same for `indices` signals."""
        return [
            np.unique([index for index in stored.get(name, ()) if 0 <= index < size]).astype(np.int64)
            for name, size in self.index_sizes.items()
        ]

    def all_finite(self, obs: dict[str, Any]) -> bytes | None:
        """The usual case, with no Python loop over the values."""
        try:
            numbers = list(map(obs.__getitem__, self._scalars))
            for name, size in self._vectors.items():
                if type(obs[name]) is not list or len(obs[name]) != size:
                    return None
                numbers += obs[name]
            return self._pack(*numbers) if math.isfinite(sum(numbers)) else None
        except (KeyError, TypeError, OverflowError, struct.error):
            return None

    def _with_gaps(self, field: str, obs: dict[str, Any]) -> bytes:
        """Takes as long as what was sent, however many signals were left out."""
        numbers, done = array("d"), 0
        for name in sorted(self._required | (obs.keys() & self.columns.keys()), key=lambda n: self.columns[n].start):
            if _is_missing(obs.get(name)):
                self._check_may_be_missing(field, obs, name)
                continue
            if skipped := self.columns[name].start - done:
                numbers.extend((math.nan, skipped))
            for number in self._numbers(field, obs[name], name):
                numbers.extend((number, 1.0) if math.isnan(number) else (number,))
            done = self.columns[name].stop
        if done < self.width:
            numbers.extend((math.nan, self.width - done))
        return numbers.tobytes()

    def _numbers(self, field: str, value: Any, name: str) -> list[float]:
        signal, size = self._signals[name], len(self.columns[name])
        if not signal.size:
            return [_number(f"{field}.{name}", signal, value)]
        if _is_unavailable(value):
            return [math.inf] * size
        if not isinstance(value, list) or len(value) != size:
            length = f" ({len(value)} values)" if isinstance(value, list) else ""
            raise InvalidInput(f"{field}.{name}: expected a list of {size} numbers, got {shown(value)}{length}")
        return [_number(f"{field}.{name}[{k}]", signal, item) for k, item in enumerate(value)]

    def _indices(self, field: str, obs: dict[str, Any], name: str) -> bytes | None:
        value, size = obs.get(name), self.index_sizes[name]
        # Booleans pass for 0 and 1 here, and a mask of them is a mistake to be named below.
        if type(value) is list and len(value) > 2:
            try:
                if _rise_below(packed := array("I", value).tobytes(), size):
                    return packed
                if _rise_below(packed := array("I", sorted(value)).tobytes(), size):
                    return packed
            except (TypeError, OverflowError):
                pass
        if _is_missing(value):
            self._check_may_be_missing(field, obs, name)
            return None
        if _is_unavailable(value):
            return b""
        wanted = f"a list of whole numbers from 0 to {size - 1}"
        if not isinstance(value, list):
            raise expected(f"{field}.{name}", wanted, value)
        for k, item in enumerate(value):
            if type(item) not in (int, float) or not 0 <= item < size or item != int(item):
                raise expected(f"{field}.{name}[{k}]", wanted, item)
        return array("i", sorted(set(map(int, value)))).tobytes()

    def _check_may_be_missing(self, field: str, obs: dict[str, Any], name: str) -> None:
        if self._signals[name].missing == "hold":
            return
        if name in obs:
            raise _missing(f"{field}.{name}", shown(obs[name]))
        unknown_keys = [key for key in obs if isinstance(key, str) and key not in self._signals][:50]
        typo = next((key for key in unknown_keys if "did you mean" in unknown("key", key, [name])), None)
        raise _missing(f"{field}.{name}", f"no such key (but there is {shown(typo)})" if typo else "no such key")


@kernel
def _rise_below(packed: bytes, size: int) -> bool:
    indices = np.frombuffer(packed, np.uint32)
    for k in range(1, len(indices)):
        if indices[k] <= indices[k - 1]:
            return False
    return bool(indices[-1] < size)


def _is_missing(value: object) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))


def _is_unavailable(value: object) -> bool:
    return isinstance(value, str) and value == UNAVAILABLE


def _missing(field: str, found: str) -> InvalidInput:
    return InvalidInput(f"{field}: expected a reading, got {found}; `missing: hold` would keep the last one")


def _number(field: str, signal: Signal, value: Any) -> float:
    if is_finite_number(value):
        return float(value)
    if _is_missing(value):
        if signal.missing != "hold":
            raise _missing(field, shown(value))
        return math.nan
    if _is_unavailable(value):
        return math.inf
    if not isinstance(value, int | float):
        raise expected(field, "a number", value)
    if signal.missing != "hold" or not signal.range:
        hint = "with `missing: hold` and a `range` it would be clipped"
        raise InvalidInput(f"{field}: expected a finite number, got {shown(value)}; {hint}")
    return signal.range[value > 0]
