"""Python values as msgpack, numpy's included."""

from collections.abc import Mapping, Set
from enum import Enum
from numbers import Real
from typing import Any

import msgpack

from gvf import limits
from gvf.errors import InvalidInput, Malformed, TooLarge


def pack(value: object) -> bytes:
    try:
        packed: bytes = msgpack.packb(value, default=_plain)
    except (ValueError, OverflowError, TypeError) as error:
        raise InvalidInput(f"request: cannot be encoded: {error}") from error
    if len(packed) > limits.BODY_BYTES:
        raise TooLarge(f"request: {len(packed):,} bytes is over the limit of {limits.BODY_BYTES:,}; split it")
    return packed


def unpack(packed: bytes) -> Any:
    try:
        return msgpack.unpackb(packed, strict_map_key=False)
    except (ValueError, TypeError, OverflowError) as error:
        raise Malformed(f"request: not valid msgpack: {str(error) or type(error).__name__}") from error


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Set | range):
        return list(value)
    if isinstance(value, Enum):
        return value.value
    # As text, a value is ignored under an undeclared key and refused, with its field, under a declared one.
    return float(value) if isinstance(value, Real) else repr(value)
