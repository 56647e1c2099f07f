"""Which of the tiny hordes in `rehearsals.py` reach the kernels that a spec needs."""

from collections.abc import Iterable, Mapping
from typing import Any

from gvf.learners.compiling.workers import Job

_FORECAST = "forecast-v1"
WAITS = f"{_FORECAST} wait"
"""The bank of the times until an event, whose kernels no other GVF of that kind needs."""


def _job(rehearsal: str, *arguments: str) -> Job:
    return Job(f"gvf.engine.rehearsals:{rehearsal}", arguments)


def learner(kind: str, precision: str) -> Job:
    return _job("learn", kind, precision)


_EVERY_HORDE = _job("observe")
MODEL, _CHOICE, _ALARMS = _job("fit_a_model"), _job("choose"), _job("raise_an_alarm")
COMMON = learner(_FORECAST, "float64"), _EVERY_HORDE
"""What a horde on the defaults needs. The forecaster comes first, since no kernel takes longer to compile."""


def kinds_of(gvfs: Iterable[Mapping[str, Any]]) -> set[str]:
    """Of GVFs as plain data."""
    return {WAITS if gvf["learner"]["kind"] == _FORECAST and _may_wait(gvf) else gvf["learner"]["kind"] for gvf in gvfs}


def of_spec(layout: Mapping[str, Any], kinds: Iterable[str]) -> list[Job]:
    """For a spec as plain data, and the kinds or the banks of its GVFs."""
    from gvf.learners.kinds import DELAYED, DYNA, LEARNERS  # Slow to import, and `COMMON` does not need it.

    precision = layout.get("precision", "float64")
    kinds = {kind if kind == WAITS else kind.partition(" ")[0] for kind in kinds}
    jobs = [learner(kind, precision) for kind in sorted(kinds & {*LEARNERS, DELAYED, WAITS})]
    if DYNA in kinds or layout.get("model") is not None:
        jobs.append(MODEL)
    if layout.get("model") is not None:
        jobs.append(_CHOICE)
    if layout.get("alarms") is not None:
        jobs.append(_ALARMS)
    if any(block["kind"] == "ltu" for block in layout["features"]):
        jobs.append(_job("search", precision))
    return [*jobs, _EVERY_HORDE]


def _may_wait(gvf: Mapping[str, Any]) -> bool:
    if ask := gvf.get("ask"):
        return ask.get("time_until") is not None
    return isinstance(gvf.get("gamma"), str)
