"""A replay's alarms in words, for the terminal and the report."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from gvf.api.rendering.text import printable
from gvf.iso_times import LATEST_SECONDS
from gvf.learners.local_time import DAY, UTC
from gvf.readers.log import Log

Alarm = Mapping[str, Any]
_UNIX_EPOCH = datetime(1970, 1, 1, tzinfo=ZoneInfo(UTC))


def headline(result: Mapping[str, Any]) -> str:
    summary, count = result["alarm_summary"], len(result["alarms"])
    if not summary["judged_rows"]:
        what = "Every stream of the log" if result["log"]["streams"] else "The log"
        return f"{what} is too short for alarms: the first {summary['warm_up']:,} readings only show what is normal."
    judged = f"the {summary['judged_rows']:,} rows that were judged"
    if not count:
        return f"There was no alarm in {judged}."
    alarms = "1 alarm was" if count == 1 else f"{count:,} alarms were"
    return f"{alarms} on for {summary['rows_in_alarm']:,} of {judged}."


def caveats(result: Mapping[str, Any]) -> list[str]:
    """What was not judged."""
    summary, streams = result["alarm_summary"], result["log"]["streams"]
    if not summary["judged_rows"]:
        return []
    whose = "Each stream's" if streams else "The"
    lines = [f"{whose} first {summary['warm_up']:,} readings were taken as normal, and not judged."]
    if short := summary["streams_too_short"]:
        lines.append(f"{short:,} of the {streams:,} streams had no more than that.")
    if summary["sentinels"]:
        lines.append("Sentinels were taken as missing, and so raised no alarm. To judge them, give --keep-sentinels.")
    return lines


def longest(alarms: Sequence[Alarm], most: int) -> list[Alarm]:
    """They stay in the order in which they began."""
    return sorted(sorted(alarms, key=lambda alarm: -alarm["rows"])[:most], key=lambda alarm: alarm["id"])


def sensor_of(alarm: Alarm) -> str:
    return printable(alarm["signal"]) + ("" if alarm["index"] is None else f"[{alarm['index']}]")


def zone_of(log: Log, spec_zone: str | None) -> str:
    """That in which the log was read comes first, so that a time is shown as the file has it."""
    return log.time_zone or spec_zone or UTC


def has_own_rows(log: Log) -> bool:
    """A recording's topics, and a long table's tags, are joined into rows that the file does not have."""
    return log.clocks is not None


def columns(alarms: Sequence[Alarm], log: Log, zone: str) -> dict[str, list[str]]:
    """A table, by heading."""
    table = {"Alarm": [str(alarm["id"]) for alarm in alarms]}
    if log.streams:
        table["Stream"] = [printable(alarm["stream"]) for alarm in alarms]
    if log.has_seconds:
        unit, times = _times([alarm[key] for alarm in alarms for key in ("first_time", "last_time")], log, zone)
        table |= {f"From{unit}": times[::2], "To": times[1::2]}
    if has_own_rows(log) or not log.has_seconds:
        table["Rows"] = [f"{alarm['first_row']:,}–{alarm['last_row']:,}" for alarm in alarms]
    return table | {
        "Sensor": list(map(sensor_of, alarms)),
        "Kind": [alarm["kind"] for alarm in alarms],
        "Ending": [alarm["ending"] or "still on" for alarm in alarms],
        "Reason": [printable(alarm["reason"]) for alarm in alarms],
    }


def _times(times: Sequence[float | None], log: Log, zone: str) -> tuple[str, list[str]]:
    """A unit for the heading, and each time as the log's clock tells it."""
    known = [time for time in times if time is not None]
    precision = "milliseconds" if any(round(time, 3) % 1 for time in known) else "seconds"

    def on_wall(seconds: float, zone: str) -> datetime:
        return (_UNIX_EPOCH + timedelta(seconds=round(seconds, 3))).astimezone(ZoneInfo(zone)).replace(tzinfo=None)

    if is_time_of_day(log):
        unit, words = "", {time: on_wall(time % DAY, UTC).time().isoformat(precision) for time in known}
    elif is_dated(log):
        unit, words = f" ({zone})", {time: on_wall(time, zone).isoformat(" ", precision) for time in known}
    else:
        unit, words = " (s)", {time: f"{round(time, 6):.15g}" for time in known}
    return unit, ["-" if time is None else words[time] for time in times]


def is_time_of_day(log: Log) -> bool:
    return log.clock is not None and log.clock.written_as == "times of day"


def is_dated(log: Log) -> bool:
    """A date from before 1973 gives no stamps, but is still best shown as a date."""
    is_written_so = log.clock is not None and log.clock.written_as.startswith(("dates", "a spreadsheet's days"))
    return log.has_seconds and (is_written_so or log.has_dates) and not (abs(log.times()) > LATEST_SECONDS).any()
