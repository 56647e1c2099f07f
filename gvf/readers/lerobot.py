"""LeRobot's `next.*` columns, which hold what followed a row's action."""

import numpy as np

from gvf.readers.cells import Mask, Positions
from gvf.readers.log import Log

_USUAL = ("next.reward", "next.done", "next.success", "next.truncated")


def outcome_columns(log: Log) -> dict[str, float]:
    """Each with what it reads before an episode's first action. In other logs, `next.stop` may be a reading."""
    usual = {column for name in _USUAL if (column := outcome_column(log, name))}
    if not usual and "episode_index" not in log.columns:
        return {}
    return {name: 0.0 if name in usual else np.nan for name in log.columns if name.startswith("next.")}


def outcome_column(log: Log, name: str) -> str | None:
    """Some converters store a single number as a list of one."""
    return next((column for column in (name, f"{name}[0]") if column in log.columns), None)


def episode_ends(log: Log, previous: Positions, is_last: Mask) -> tuple[Mask, Mask]:
    """By position: where episodes end, and which of them terminate. `is_last` are the ends that are known otherwise."""
    done, success, truncated = (_flags(log, name) for name in ("next.done", "next.success", "next.truncated"))
    # `next.done` may stay true for an episode's last few rows, as in PushT.
    ends = done.copy()
    ends[previous[(previous >= 0) & done]] = False
    ends |= is_last
    # It is also true at a time limit, and on the last row of any demonstration, where no task is scored.
    if outcome_column(log, "next.success"):
        return ends, ends & success
    return ends, ends & done & ~truncated & bool(outcome_column(log, "next.reward"))


def _flags(log: Log, name: str) -> Mask:
    column = outcome_column(log, name)
    return np.asarray(log.sheet.column(column)[log.order] > 0) if column else np.zeros(log.rows, bool)
