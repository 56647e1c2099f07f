"""The report of `gvf replay`: one page that needs no network."""

from collections.abc import Mapping
from importlib.resources import files
from typing import Any

import numpy as np

from gvf.api.rendering import tables
from gvf.api.rendering.alarm_charts import alarms_part
from gvf.api.rendering.rounding import rounded
from gvf.api.rendering.templates import environment
from gvf.api.rendering.text import account_lines, duration, printable
from gvf.learners.local_time import UTC
from gvf.offline.replay import Replay
from gvf.offline.units import shown_as
from gvf.questions import target_of
from gvf.questions.form import quoted, steps_in_words
from gvf.questions.words import question_in_words
from gvf.readers.log import Log
from gvf.spec.models import GvfSpec, HordeSpec

_MOST_PLOTS = 100


def render(result: Mapping[str, Any], horde: Replay, log: Log) -> str:
    vendor = files("gvf.api") / "dashboard" / "vendor"
    step = log.usual_step() if log.has_seconds else None
    gvfs = [
        score | _shown_as(gvf, horde.spec, step) for score, gvf in zip(result["gvfs"], horde.spec.gvfs, strict=True)
    ]
    order = list(range(len(gvfs)))
    if len(gvfs) > _MOST_PLOTS:
        order.sort(key=lambda column: tables.standing(gvfs[column]))
    plotted, plots = order[:_MOST_PLOTS], []
    series = horde.plots(np.array(plotted)) if plotted else {}
    for k, column in enumerate(plotted):
        gvfs[column]["plot"] = k + 1
        plots.append({key: rounded(values[:, k] * gvfs[column]["scale"]) for key, values in series.items()})
    alarms, charts = alarms_part(result, horde.log_alarms.spans, log, horde.spec) if horde.log_alarms else (None, [])
    axis = _axis(log, horde.recent.positions, horde.spec.time_zone or log.time_zone or UTC)
    return environment.get_template("report.html").render(
        result=result,
        gvfs=[gvfs[column] for column in order],
        title=printable(log.path.resolve().name),
        account=[*account_lines(result["log"]), *map(printable, result["notes"])],
        stream=printable(log.streams.names[log.streams.codes[-1]]) if log.streams else None,
        tables=tables,
        alarms=alarms,
        data={"axis": axis, "plots": plots, "alarms": charts},
        vendored=lambda name: (vendor / name).read_text(encoding="utf-8"),
    )


def _shown_as(gvf: GvfSpec, spec: HordeSpec, step: float | None) -> dict[str, Any]:
    """A GVF's question in words, and what puts its answers in their unit."""
    scale, unit, ahead, is_average = shown_as(gvf, spec)
    words = question_in_words(gvf, spec)
    if ahead and is_average:
        whose = "Its average" if "@" in gvf.name else f"The average of {quoted(target_of(gvf).subject)}"
        words = f"{whose} over about the next {duration(ahead * step, 2) if step else steps_in_words(ahead)}"
    elif ahead and step:
        words += f" That is about {duration(ahead * step, 2)} ahead."
    return {"words": words, "scale": scale, "unit": unit or "", "plot": None}


def _axis(log: Log, positions: Any, zone: str) -> dict[str, Any]:
    """Time, where the log has it and it only rises; otherwise the rows' numbers."""
    if log.has_seconds and (np.diff(times := log.times(positions)) > 0).all() and np.isfinite(times).all():
        if times[0] > 1e8 and times[-1] - times[0] > 600:
            return {"label": f"Time ({zone})", "is_date": True, "zone": zone, "values": times.tolist()}
        start = np.nanmin(log.times()) if times[0] > 1e8 else 0.0
        return {"label": "Seconds", "is_date": False, "values": (times - start).round(6).tolist()}
    return {"label": "Row", "is_date": False, "values": (positions + 1).tolist()}
