"""What the user says about a log. Each field is a flag of the same name, and messages call it so."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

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


def flag(field: str) -> str:
    return "--" + field.replace("_", "-")
