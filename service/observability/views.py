"""Hordes, streams and policies for the dashboard, read beside a horde's writer and never through its queue."""

import heapq
import time
from typing import Any

import numpy as np

from gvf.engine.protocols import HordeState
from gvf.policy_search.reports import describe_memory, describe_versions
from gvf.service.observability.pace import silent_after
from gvf.service.registry import Registry
from gvf.service.runner import HordeRunner

_STREAMS_LISTED = 100
_POLICIES_LISTED = 8


def listing(registry: Registry) -> list[dict[str, Any]]:
    return [_listed(_summary(runner)) for runner in sorted(registry.hordes(), key=lambda runner: runner.name)]


def overview(registry: Registry) -> dict[str, Any]:
    registry.require_ready()
    hordes = sorted(registry.hordes(), key=lambda runner: runner.name)
    return {"now": time.time(), "hordes": [_summary(runner) for runner in hordes]}


def stream_page(state: HordeState, search: str, chosen: str | None) -> dict[str, Any]:
    """The first streams by name that hold the search, and the chosen one. `first` is the one to open on."""
    updated = _updated(state)
    found = [name for name in updated if search.casefold() in name.casefold()]
    listed = sorted({*heapq.nsmallest(_STREAMS_LISTED, found), *(updated.keys() & {chosen})})
    return {
        "now": time.time(),
        "total": len(updated),
        "found": len(found),
        "first": max(updated, key=updated.__getitem__, default=None),
        "streams": [
            {"name": name, "updated_at": updated[name], "silent_after": _silent_after(state, name)} for name in listed
        ],
    }


def searched_policies(state: HordeState) -> list[dict[str, Any]]:
    """The first few by name, each with its versions and what they have earned."""
    searches = state.searches
    versions, memories = searches.versions, searches.memories
    return [
        {"name": name, "version": versions[name].current.version, "memory": describe_memory(memories[name])}
        | {"versions": describe_versions(versions[name], memories[name])}
        for name in sorted(versions.keys() & memories.keys())[:_POLICIES_LISTED]
    ]


def _listed(summary: dict[str, Any]) -> dict[str, Any]:
    if summary["status"] == "unavailable":
        return summary
    listed = {key: summary[key] for key in ("name", "status", "steps", "gvfs")}
    return listed | ({"set_aside": summary["set_aside"]} if summary["set_aside"] else {})


def _summary(runner: HordeRunner) -> dict[str, Any]:
    if (engine := runner.engine) is None:
        return {"name": runner.name, "status": "unavailable", "detail": str(runner.refusal)}
    state, checkpoints = engine.state, runner.journal.checkpoints[:1]
    updated, learning, log = _updated(state), state.learning, state.alarms
    diverged = np.flatnonzero(learning.table["diverged"])
    return {
        "name": runner.name,
        "description": state.compiled.spec.description,
        "status": "paused" if state.paused else "learning",
        "detail": runner.journal.last_error,
        "steps": state.counts.steps,
        "set_aside": len(state.set_aside),
        "timed_steps": runner.step_seconds.count,
        "timed_seconds": runner.step_seconds.total,
        "gvfs": len(state.compiled.names),
        "searched": len(state.searches.versions),
        "diverged": len(diverged),
        "first_diverged": learning.compiled.by_column[diverged[0]].name if len(diverged) else None,
        "alarms": len(log.on) if log else None,
        "has_model": state.compiled.spec.model is not None,
        "demo_faults": runner.demo_faults.described(),
        "streams": len(updated),
        "updated_at": max(updated.values(), default=None),
        "silent_after": _silent_after(state, max(updated, key=updated.__getitem__, default="")),
        "bytes": engine.bytes_needed(),
        "checkpoint_at": checkpoints[0].time if checkpoints else None,
    }


def _silent_after(state: HordeState, stream: str) -> float:
    return silent_after(state.compiled, state.streams.get(stream))


def _updated(state: HordeState) -> dict[str, float]:
    return {name: stream.updated_at or 0.0 for name, stream in list(state.streams.items())}
