"""The spec of a log that comes with none: every sensor, predicted at each γ.

It declares no ranges and no scales, which would tell the first rows' predictions about the last rows.
"""

import re
from collections.abc import Sequence
from typing import Any

from gvf.errors import InvalidInput, expected, shown
from gvf.readers.log import Log
from gvf.readers.options import Roles

GAMMAS = ("0.8", "0.95")
_NO_READINGS = ("action", "behavior_prob", "terminated", "truncated")


def choose_sensors(log: Log, roles: Roles, only: Sequence[str] = (), ignored: Sequence[str] = ()) -> list[str]:
    for name in ignored:
        log.column("--ignore", name)
    if only:
        sensors = [log.column("--signal", name).name for name in dict.fromkeys(only) if name not in ignored]
    else:
        taken = {*_NO_READINGS, *roles.columns.values(), *log.parts(roles.action or "action"), *ignored}
        if reward_has_its_role(log, roles):
            taken.add("reward")
        sensors = [name for name, column in log.columns.items() if name not in taken and not column.why_no_sensor()]
        for column in log.columns.values():
            if column.name not in taken and column.is_text and column.first_text:
                _check_is_split(log, column.name, column.first_text[1])
    if not sensors:
        reasons = [f"{shown(name)}: {column.why_no_sensor() or 'left out'}" for name, column in log.columns.items()]
        cure = log.hint() or ". Name one with --signal"
        raise InvalidInput(f"{log.path}: no column is a sensor ({'; '.join(reasons[:5])}){cure}")
    for name in sensors:
        log.check_numeric(log.columns[name])
    return sensors


def reward_has_its_role(log: Log, roles: Roles) -> bool:
    """With actions or episodes, a column named `reward` is what a step earned. Without, it may be a reading."""
    if "reward" not in log.columns or roles.reward or "reward" in roles.columns.values():
        return False
    is_named = any(name in log.columns or log.parts(name) for name in ("action", "terminated", "truncated"))
    return is_named or any((roles.action, roles.episode, roles.terminated, roles.truncated, roles.one_step))


def _check_is_split(log: Log, name: str, text: str) -> None:
    if re.fullmatch(r"[-+]?[0-9]+\.[0-9]+(\s+[-+]?[0-9.]+)+", text.strip()):
        raise InvalidInput(
            f"{log.path}: column {shown(name)} has several numbers in a cell, as in {shown(text)}; "
            "give --separator space, or leave it out with --ignore"
        )


def read_gammas(typed: Sequence[str]) -> dict[str, float]:
    """Each γ, by the text that names its predictions."""
    gammas = {}
    for text in typed or GAMMAS:
        try:
            gamma = float(text)
        except ValueError:
            gamma = -1.0
        if not 0 <= gamma < 1:
            raise expected("--gamma", "a number of at least 0 and below 1, such as 0.95", text)
        gammas[text.strip()] = gamma
    return gammas


def sensor_spec(sensors: Sequence[str], gammas: dict[str, float]) -> dict[str, Any]:
    return {
        "signals": {name: {"missing": "hold"} for name in sensors},
        "gvfs": [
            {"name": f"{name}@{text}", "cumulant": name, "gamma": gamma}
            for name in sensors
            for text, gamma in gammas.items()
        ],
    }
