"""The names that a time zone may have."""

import functools
import re
from importlib.resources import files
from typing import Annotated

from pydantic import AfterValidator, Field

from gvf.errors import shown, unknown

_LONGEST_NAME = 64
_OFFSET = re.compile(r"(?i)(utc|gmt)? ?([+-] ?\d\d?|\d\d?)(:?\d\d)?")


@functools.cache
def _names() -> list[str]:
    """Those of the `tzdata` package. The system's differ by machine, and `zoneinfo` takes any name for a file's."""
    names = (files("tzdata") / "zones").read_text(encoding="utf-8").split()
    return sorted(name for name in names if name != "Factory")


def why_no_zone(name: str) -> str | None:
    if name in _names():
        return None
    # The nearest name to GMT+2 is Etc/GMT+2, which is two hours *behind* UTC.
    if len(name) <= _LONGEST_NAME and not _OFFSET.fullmatch(name.strip()):
        place = name.strip().rpartition("/")[2].replace(" ", "_").lower()
        alike = [known for known in _names() if known.rpartition("/")[2].lower() == place]
        if alike:
            return f"unknown time zone {shown(name)}; did you mean {shown(min(alike, key=len))}?"
        if (nearest := unknown("time zone", name, _names())).endswith("?"):
            return nearest
    return f"expected the name of a time zone, such as 'Europe/Brussels' or 'UTC', got {shown(name)}"


def _check(name: str) -> str:
    if reason := why_no_zone(name):
        raise ValueError(reason)
    return name


TimeZone = Annotated[str, AfterValidator(_check), Field(json_schema_extra={"maxLength": _LONGEST_NAME})]
