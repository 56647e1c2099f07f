"""A horde's alarms for the dashboard, read beside its writer and never through its queue."""

import time
from typing import Any

from gvf.engine.alarms.record import Alarm
from gvf.engine.alarms.trails import Trails
from gvf.engine.protocols import HordeState

MOST_ON, MOST_ENDED = 20, 10


def alarm_page(state: HordeState, stream: str, opened: int | None) -> dict[str, Any] | None:
    """The newest alarms of all the streams. The one that is `opened`, or else the newest that is on, has readings."""
    if (log := state.alarms) is None:
        return None
    on, ended = list(log.on.values())[::-1], log.latest_ended(MOST_ENDED)
    shown = (None if opened is None else log.find(opened)) or next(iter(on), None)
    return {
        "now": time.time(),
        "is_watched": stream in log.watched,
        "total": len(on),
        "on": [_described(alarm) for alarm in on[:MOST_ON]],
        "ended": [_described(alarm) for alarm in ended],
        "opened": shown and _described(shown) | {"excerpts": _excerpts(log.trails, shown)},
    }


def _excerpts(trails: Trails, alarm: Alarm) -> list[dict[str, Any]]:
    """How it began and, if it has been on for longer than that shows, what its sensor reads now."""
    start = trails.of(alarm)
    latest = trails.latest(alarm, start.first + len(start.readings)) if start and alarm.ending is None else None
    return [
        {"first": one.first, "readings": one.readings.tolist()} for one in (start, latest) if one and len(one.readings)
    ]


def _described(alarm: Alarm) -> dict[str, Any]:
    return alarm.described() | {"unit": alarm.unit, "is_acknowledged": alarm.is_acknowledged}
