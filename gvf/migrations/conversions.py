"""What the migrations of arrays are written with."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Convert = Callable[[NDArray[Any]], NDArray[Any]]
"""From a stored array to one of today's. Where that has records, fields that it lacks start at their initial values."""
Conversions = Mapping[str, Convert | None]
"""The arrays of today that a stored one becomes, by name. None takes it as it is, and no entry at all drops it."""


@dataclass(frozen=True)
class Part:
    """A `Convert` whose result is only this part of today's array."""

    convert: Convert
    place: tuple[slice, ...]

    def __call__(self, stored: NDArray[Any]) -> NDArray[Any]:
        return self.convert(stored)


Field = str | tuple[str, int | tuple[int, ...]] | tuple[str, np.dtype[Any]] | tuple[str, np.dtype[Any], int]
DROPPED = "dropped"
"""In place of the name of a field that is no longer kept."""


def fields(*listed: Field) -> np.dtype[Any]:
    """A record that was stored as floats, from its fields in their stored order, under the names that they have today.

    Each is a name for one float, or a name with a shape of floats, with another such record, or with that and a count.
    """
    names, formats, offsets, size = [], [], [], 0
    for field in listed:
        form: Sequence[Any]
        name, *form = (field,) if isinstance(field, str) else field
        is_record = bool(form) and isinstance(form[0], np.dtype)
        described: Sequence[Any] = form if is_record else ["<f8", *form]
        dtype = np.dtype(described[0] if len(described) == 1 else tuple(described))
        if name != DROPPED:
            names.append(name)
            formats.append(dtype)
            offsets.append(size)
        size += dtype.itemsize
    return np.dtype({"names": names, "formats": formats, "offsets": offsets, "itemsize": size})


def as_records(dtype: np.dtype[Any]) -> Convert:
    """For a stored array whose last axis is the floats of one such record."""

    def convert(stored: NDArray[Any]) -> NDArray[Any]:
        if stored.shape[-1] * stored.itemsize != dtype.itemsize:
            raise ValueError("its arrays do not fit its spec")
        return np.ascontiguousarray(stored).view(dtype)[..., 0]

    return convert
