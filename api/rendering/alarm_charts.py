"""The report's part on alarms: a list, and the blamed sensor around each. Its size does not grow with the log's."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gvf.api.rendering import alarm_list
from gvf.api.rendering.alarm_list import Alarm
from gvf.api.rendering.rounding import rounded
from gvf.learners.kernel import Indices
from gvf.offline.alarms import Span
from gvf.readers.log import Log
from gvf.readers.readings import Readings
from gvf.spec.models import HordeSpec

_MOST_LISTED, _MOST_CHARTS = 500, 30
# A chart shows what was normal, the alarm, and what came after. A sensor may be stuck for the rest of the log.
_ROWS_BEFORE, _ROWS_AFTER, _MOST_ROWS = 200, 100, 1500


def alarms_part(
    result: Mapping[str, Any], spans: Mapping[int, Span], log: Log, spec: HordeSpec
) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """What the template needs, and what the script needs for each chart."""
    listed, zone = alarm_list.longest(result["alarms"], _MOST_LISTED), alarm_list.zone_of(log, spec.time_zone)
    charted = alarm_list.longest(listed, _MOST_CHARTS)
    table, ids = alarm_list.columns(listed, log, zone), {alarm["id"] for alarm in charted}
    rows = [dict(zip(table, cells, strict=True)) for cells in zip(*table.values(), strict=True)]
    part = {
        "headline": alarm_list.headline(result),
        "caveats": alarm_list.caveats(result),
        "count": len(result["alarms"]),
        "rows": [{"cells": cells, "has_chart": alarm["id"] in ids} for alarm, cells in zip(listed, rows, strict=True)],
    }
    return part, [_chart(alarm, spans[alarm["id"]], log, spec, zone) for alarm in charted]


def _chart(alarm: Alarm, span: Span, log: Log, spec: HordeSpec, zone: str) -> dict[str, Any]:
    start, name = max(span.first - _ROWS_BEFORE, 0), alarm["signal"]
    positions = span.positions[start : span.last + 1 + _ROWS_AFTER][:_MOST_ROWS]
    reader = Readings(log, spec.model_copy(update={"signals": {name: spec.signals[name]}}))
    readings, _ = reader.take(positions, reader.nothing_yet())
    axis = _axis(log, positions, zone)
    return {
        "axis": axis,
        "label": spec.signals[name].unit or "Reading",
        "readings": rounded(readings[name][:, alarm["index"] or 0]),
        "marked": [axis["values"][min(place - start, len(positions) - 1)] for place in (span.first, span.last)],
    }


def _axis(log: Log, positions: Indices, zone: str) -> dict[str, Any]:
    """In the terms of the list, where those only rise."""
    if log.has_seconds and (np.diff(times := log.times(positions)) > 0).all():
        if alarm_list.is_time_of_day(log):
            return {"label": "Time", "is_date": True, "has_no_day": True, "zone": "UTC", "values": times.tolist()}
        if alarm_list.is_dated(log):
            return {"label": f"Time ({zone})", "is_date": True, "zone": zone, "values": times.tolist()}
        return {"label": "Seconds", "is_date": False, "values": times.round(6).tolist()}
    if (np.diff(rows := log.order[positions] + 1) > 0).all():
        return {"label": "Row", "is_date": False, "values": rows.tolist()}
    return {"label": "Row, in the order learned", "is_date": False, "values": (positions + 1).tolist()}
