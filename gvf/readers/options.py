"""What the user says about a log. Each field is a flag of the same name, and messages call it so."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from gvf.rows import tidy

Progress = Callable[[int], None]
"""Is told how many more rows have been read."""


@dataclass(frozen=True)
class Format:
    """How the file is written."""

    separator: str | None = None
    decimal_comma: bool = False
    na_values: Sequence[str] = ()
    encoding: str = "utf-8"
    skip_lines: int = 0
    sheet: str | None = None
    keep_sentinels: bool = False
    quality: str | None = None
    good_quality: str | None = None


@dataclass(frozen=True)
class Arrangement:
    """Where its time and its series are. `none` for `time`, `long` or `stream` says that there is no such column."""

    time: str | None = None
    time_format: str | None = None
    time_unit: str | None = None
    time_zone: str | None = None
    rate: float | None = None
    long: str | None = None
    stream: str | None = None


@dataclass(frozen=True)
class Roles:
    """The columns that are not readings. A row holds a state, the action taken in it, and what that led to."""

    action: str | None = None
    behavior_prob: str | None = None
    reward: str | None = None
    terminated: str | None = None
    truncated: str | None = None
    episode: str | None = None
    one_step: bool = False

    @property
    def columns(self) -> dict[str, str]:
        """The column of each role that has one."""
        return {role: column for role, column in vars(self).items() if isinstance(column, str)}


@dataclass(frozen=True)
class Choice:
    """The sensors to predict where there is no spec, as patterns."""

    signal: Sequence[str] = ()
    ignore: Sequence[str] = ()


def flag(field: str) -> str:
    return "--" + field.replace("_", "-")


def matching(pattern: str, names: Iterable[str]) -> list[str]:
    """The name itself, if it is there. Else `*` and `?` are wildcards, and a topic or array stands for its parts."""
    names, pattern = list(names), tidy(pattern)
    if pattern in names:
        return [pattern]
    wild = re.sub(r"(\\\*)+", ".*", re.escape(pattern)).replace(r"\?", ".")
    return list(filter(re.compile(rf"{wild}([.\[].*)?").fullmatch, names))


def has_wildcard(pattern: str) -> bool:
    return "*" in pattern or "?" in pattern
