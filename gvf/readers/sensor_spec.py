"""The spec of a log that comes with none: every sensor, predicted at each horizon and each γ.

It declares no ranges and no scales from the data, which would tell the first rows' predictions about the last rows.
"""

import itertools
from collections.abc import Container, Sequence
from typing import Any

from gvf.errors import expected
from gvf.limits import is_name
from gvf.readers.log import Log

GAMMAS = ("0.8", "0.95")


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


def sensor_spec(
    log: Log,
    sensors: Sequence[str],
    gammas: dict[str, float],
    known_ahead: Sequence[str] = (),
    horizons: Sequence[str] = (),
) -> dict[str, Any]:
    signals: dict[str, Any] = {}
    gvfs: list[dict[str, Any]] = []
    recorded = log.recorded["signals"] if log.recorded else {}
    for name in dict.fromkeys([*sensors, *known_ahead]):
        vector, _, index = name.removesuffix("]").rpartition("[")
        if name not in recorded and vector in recorded:
            signal, subject = signals.setdefault(vector, recorded[vector]), f"obs[{vector!r}][{index}]"
        else:
            signal, subject = signals.setdefault(name, recorded.get(name) or _signal(log, name)), name
        if name in known_ahead:
            signal["known_ahead"] = True
            continue
        gvfs += [{"name": f"{name} in {text}", "ask": {"value": subject, "in": text}} for text in horizons]
        for text, gamma in gammas.items():
            # Angles cannot be added up, so they are averaged, with the same discount.
            average = {"ask": {"average": subject, "over": round(1 / (1 - gamma), 9)}}
            gvfs.append(
                {
                    "name": f"{name}@{text}",
                    **(average if signal.get("wraps") else {"cumulant": subject, "gamma": gamma}),
                }
            )
    return {"signals": signals, **({"time": log.recorded["time"]} if log.recorded else {}), "gvfs": gvfs}


def with_dates(spec: dict[str, Any], log: Log, zone: str | None) -> dict[str, Any]:
    """A rate lets a horde take the log's dates as stamps. Unlike a signal, those may be left out when it goes live."""
    if not log.recorded and (zone or log.has_dates) and (rate := log.rate()):
        spec = spec | {"time": {"rate": rate}}
    return spec | {"time_zone": zone} if zone else spec


def with_stamp(spec: dict[str, Any], log: Log) -> dict[str, Any]:
    """So that the horde finds the time of day in the further rows of a frame."""
    if log.has_dates and log.clock and len(log.clock.columns) == 1 and isinstance(spec.get("time"), dict):
        return {"stamp": log.clock.columns[0]} | spec if is_name(log.clock.columns[0]) else spec
    return spec


def clock_name(log: Log, taken: Container[str]) -> str:
    """For the signal that is to read the log's clock."""
    columns = log.clock.columns if log.clock else []
    if len(columns) == 1 and is_name(columns[0]) and columns[0] not in taken:
        return columns[0]
    return next(name for k in itertools.count() if (name := "clock" + "_" * k) not in log.columns)


def _signal(log: Log, name: str) -> dict[str, Any]:
    unit = log.columns[name].unit or log.remarks.units.get(name, "")
    return {"missing": "hold"} | ({"unit": unit} if unit.strip("- ") and len(unit) <= 40 else {})
