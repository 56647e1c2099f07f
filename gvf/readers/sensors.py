"""Which of a log's columns are sensors."""

import re
from collections.abc import Sequence

from gvf.errors import InvalidInput, shown
from gvf.readers.action_columns import columns_under
from gvf.readers.lerobot import outcome_columns
from gvf.readers.log import Log
from gvf.readers.options import Choice, has_wildcard, matching

_NO_READINGS = ("action", "behavior_prob", "terminated", "truncated")


def choose_sensors(log: Log, choice: Choice) -> list[str]:
    if log.recorded:  # Only what was chosen has been read. A field that never changes is a setting.
        constant = {
            name: "constant" for name, c in log.columns.items() if c.low >= c.high and name not in choice.signal
        }
        sensors = [name for name in log.columns if name not in constant]
        log.remarks.columns_left_out |= constant
        if not sensors:
            raise InvalidInput(f"{log.path}: none of the chosen fields ever changes; name others with --signal")
        return sensors
    ignored = {name for pattern in choice.ignore for name in _matching(log, "--ignore", pattern)}
    roles = log.roles
    taken = {*_NO_READINGS, *roles.columns.values(), *columns_under(log, roles.action or "action"), *ignored}
    outcomes = outcome_columns(log)
    # No sensors unless they are asked for, as by `next.*`. A bare `*` does not ask.
    asked = {name for pattern in choice.signal if pattern.strip("*") for name in matching(pattern, outcomes)}
    taken = (taken | outcomes.keys()) - asked
    if reward_has_its_role(log):
        taken.add("reward")
    usual = {name: None for name in log.columns if name not in taken and not log.why_no_sensor(name)}
    sensors = list(usual)
    if choice.signal:
        chosen = ((pattern, name) for pattern in choice.signal for name in _matching(log, "--signal", pattern))
        named_or_usual = (
            name for pattern, name in chosen if name in usual or not has_wildcard(pattern) or name == pattern
        )
        sensors = [name for name in dict.fromkeys(named_or_usual) if name not in ignored]
    else:
        for column in log.columns.values():
            if column.name not in taken and column.is_text and column.first_text:
                _check_is_split(log, column.name, column.first_text[1])
    if not sensors:
        reasons = [f"{shown(name)}: {log.why_no_sensor(name) or 'left out'}" for name in log.columns]
        cure = log.hint() or ". Name one with --signal"
        raise InvalidInput(f"{log.path}: no column is a sensor ({'; '.join(reasons[:5])}){cure}")
    for name in sensors:
        log.check_numeric(log.columns[name])
    return sensors


def choose_known_ahead(log: Log, patterns: Sequence[str], sensors: Sequence[str]) -> list[str]:
    """A column that is named outright need be no sensor: it may say which days are holidays."""
    names: dict[str, None] = {}
    unfit = {*outcome_columns(log), *filter(log.why_no_sensor, log.columns)}
    for pattern in patterns:
        found = _matching(log, "--known-ahead", pattern)
        names |= {name: None for name in found if not (has_wildcard(pattern) and name in unfit)}
    for name in names:
        log.check_numeric(log.columns[name])
    if names.keys() >= set(sensors):
        raise InvalidInput("--known-ahead: it names every sensor, so none is left to predict")
    return list(names)


def _matching(log: Log, flag: str, pattern: str) -> list[str]:
    return matching(pattern, log.columns) or [log.column(flag, pattern).name]


def reward_has_its_role(log: Log, has_actions: bool = False) -> bool:
    """With actions or episodes, a column named `reward` is what a step earned. Without, it may be a reading."""
    roles = log.roles
    if "reward" not in log.columns or roles.reward or "reward" in roles.columns.values():
        return False
    is_named = any(name in log.columns or log.parts(name) for name in ("action", "terminated", "truncated"))
    has_actions = has_actions or bool(roles.action or columns_under(log, "action"))
    return is_named or any((has_actions, roles.episode, roles.terminated, roles.truncated, roles.one_step))


def _check_is_split(log: Log, name: str, text: str) -> None:
    if re.fullmatch(
        r"[-+]?[0-9]+\.[0-9]+(\s+[-+]?[0-9.]+)+|[0-9][-0-9/:.T ]+(\s+[-+]?[0-9]+\.[0-9]+){2,}", text.strip()
    ):
        raise InvalidInput(
            f"{log.path}: column {shown(name)} has several numbers in a cell, as in {shown(text)}; "
            "give --separator space, or leave it out with --ignore"
        )
