"""Checks of the fields that many kinds of request have."""

from collections.abc import Mapping
from typing import Any

from gvf import limits
from gvf.errors import InvalidInput, expected, unknown

FLAGS = (None, True, False)


def check_keys(field: str, data: Any, known: Any) -> dict[str, Any]:
    if not isinstance(data, dict):
        raise expected(field, "a mapping of keys to values", data)
    if not data.keys() <= known:
        raise InvalidInput(f"{field}: {unknown('key', next(key for key in data if key not in known), known)}")
    return data


def stream_name(request: Mapping[str, Any]) -> str:
    name = request.get("stream")
    return "default" if name is None else limits.check_name("stream", name)


def flag(field: str, value: Any, default: bool = False) -> bool:
    if value not in FLAGS:
        raise expected(field, "true or false", value)
    return default if value is None else bool(value)
