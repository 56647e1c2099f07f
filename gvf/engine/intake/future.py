"""A `future` as sent: the coming values of signals that are `known_ahead`, checked and packed."""

from array import array
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np

from gvf import limits
from gvf.errors import InvalidInput, TooLarge, expected, shown, unknown
from gvf.spec.fields import is_finite_number
from gvf.spec.models import HordeSpec
from gvf.spec.plant_model import known_ahead

Future = dict[str, bytes]
"""By signal: its values at the next reading, the one after, and so on, as float64."""


def read_future(field: str, future: Any, spec: HordeSpec) -> Future:
    if not isinstance(future, dict):
        raise expected(field, "a mapping of signal names to lists of their coming values", future)
    packed = {}
    for key, values in future.items():
        name = str(key)  # As JSON would have it.
        signal = spec.signals.get(name)
        if signal is None and name not in spec.derived:
            raise InvalidInput(f"{field}: {unknown('signal', name, known_ahead(spec) or spec.signals)}")
        if signal is None or not signal.known_ahead:
            raise InvalidInput(f"{field}: {shown(name)} is not `known_ahead` in the spec, so it cannot be told")
        packed[name] = _read_values(f"{field}.{name}", values, signal.size)
    return packed


def _read_values(field: str, values: Any, size: int | None) -> bytes:
    if not isinstance(values, list):
        raise expected(field, "a list with a value for each coming reading", values)
    if len(values) > limits.FUTURE_STEPS:
        raise TooLarge(f"{field}: {len(values):,} values is over the limit of {limits.FUTURE_STEPS:,}")
    for k, value in enumerate(values if size else ()):
        if not isinstance(value, list) or len(value) != size:
            raise expected(f"{field}[{k}]", f"a list of {size} numbers", value)
    numbers = list(chain.from_iterable(values)) if size else values
    with suppress(TypeError, OverflowError):
        packed = array("d", numbers).tobytes()
        if np.isfinite(np.frombuffer(packed)).all():
            return packed
    k = next(k for k, number in enumerate(numbers) if not is_finite_number(number))
    raise expected(f"{field}[{k // size}][{k % size}]" if size else f"{field}[{k}]", "a finite number", numbers[k])
