"""Python values as msgpack, numpy's and pandas' included."""

import itertools
from collections.abc import Callable, Mapping, Set
from contextlib import suppress
from datetime import date, timedelta
from decimal import Decimal
from enum import Enum
from numbers import Real
from typing import Any

import msgpack

from gvf import limits
from gvf.errors import InvalidInput, Malformed, TooLarge
from gvf.pauses import pause
from gvf.rows import is_a, is_pandas_missing

LONG_BYTES = 2**18
"""Parsing more than this in one go would hold up other hordes."""


def pack(value: object) -> bytes:
    try:
        packed: bytes = msgpack.packb(value, default=_packable)
    except (ValueError, OverflowError, TypeError) as error:
        raise InvalidInput(f"request: cannot be encoded: {error}") from error
    if len(packed) > limits.BODY_BYTES:
        raise TooLarge(f"request: {len(packed):,} bytes is over the limit of {limits.BODY_BYTES:,}; split it")
    return packed


def unpack(packed: bytes, is_complete: bool = False) -> Any:
    try:
        if not is_complete:
            _check_complete(packed)
        count = _container_counter() if len(packed) > LONG_BYTES else None
        return msgpack.unpackb(packed, strict_map_key=False, object_hook=count, list_hook=count)
    except (ValueError, TypeError, OverflowError) as error:
        raise Malformed(f"request: not valid msgpack: {str(error) or type(error).__name__}") from error


def plain(value: object) -> Any:
    """The value as a server would receive it: lists, dicts, numbers and text."""
    return unpack(pack(value), is_complete=True)


def check_containers(count: int) -> None:
    if count > limits.CONTAINERS:
        raise TooLarge(f"request: over the limit of {limits.CONTAINERS:,} lists and mappings; split it")


def _container_counter() -> Callable[[Any], Any]:
    """A parser's hook. Being Python, it also lets other threads run in the middle of a long parse."""
    counts = itertools.count(1)

    def count(container: Any) -> Any:
        if (seen := next(counts)) > limits.CONTAINERS:
            check_containers(seen)
        if not seen % 64:
            pause()
        return container

    return count


def _check_complete(packed: bytes) -> None:
    """Skipping builds nothing, so a length that the data does not bear out reserves no memory."""
    rehearsal = msgpack.Unpacker(read_size=1, max_buffer_size=len(packed) + 1)
    for start in range(0, len(packed), LONG_BYTES):
        rehearsal.feed(packed[start : start + LONG_BYTES])
        with suppress(msgpack.OutOfData):
            rehearsal.skip()
            return
    raise ValueError("it is cut short")


def _packable(value: Any) -> Any:
    if isinstance(value, date):
        return None if is_pandas_missing(value) else value.isoformat()
    if getattr(getattr(value, "dtype", None), "kind", None) == "M" and value.ndim and value.dtype == "datetime64[ns]":
        value = value.astype("datetime64[us]")  # Otherwise its list would be of nanoseconds, and not of times.
    if hasattr(value, "tolist"):
        return listed.isoformat() if isinstance(listed := value.tolist(), date) else listed
    if is_pandas_missing(value):
        return None
    if is_a(value, "pandas", "Period"):
        return value.start_time.isoformat()
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Set | range):
        return list(value)
    if isinstance(value, Enum):
        return value.value
    # As text, a value is ignored under an undeclared key and refused, with its field, under a declared one.
    return float(value) if isinstance(value, Real | Decimal) else repr(value)
