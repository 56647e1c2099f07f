"""What the dashboard shows, read beside a horde's writer and never through its queue.

A figure may therefore be a step older than its neighbour. Only the tables of statistics are read, never the weights.
"""

import heapq
import time
from typing import Any, Literal

import numpy as np

from gvf.engine.protocols import HordeState, LearningView
from gvf.learners import statistics
from gvf.learners.kernel import Floats, Indices
from gvf.policy_search.reports import describe_memory, describe_versions
from gvf.questions.words import question_in_words
from gvf.service.observability import recorder
from gvf.service.registry import Registry
from gvf.service.runner import HordeRunner

Order = Literal["name", "relative_error", "trace_norm", "status"]
_LISTED = (("name", "status", "steps", "gvfs"), ("name", "status", "detail"))
_STREAMS_LISTED = 50
_POLICIES_LISTED = 8
# From the best to the worst.
_STATUSES = ("learning", "waiting", "skipping", "diverged")


def listing(registry: Registry) -> list[dict[str, Any]]:
    summaries = map(_summary, sorted(registry.hordes(), key=lambda runner: runner.name))
    return [{key: summary[key] for key in _LISTED[summary["status"] == "unavailable"]} for summary in summaries]


def overview(registry: Registry) -> dict[str, Any]:
    registry.require_ready()
    hordes = sorted(registry.hordes(), key=lambda runner: runner.name)
    return {"now": time.time(), "hordes": [_summary(runner) for runner in hordes]}


def gvf_page(
    learning: LearningView, search: str, order: Order, descending: bool, offset: int, limit: int
) -> dict[str, Any]:
    """The GVFs whose names hold every word of `search`. Those with no figure to be sorted by come last."""
    names = learning.plan.names
    found = list(range(len(names)))
    for word in dict.fromkeys(search.casefold().split()):
        found = [k for k in found if word in names[k].casefold()]
    if order == "name":
        found.sort(key=names.__getitem__, reverse=descending)
    places = np.array(found, np.int64)
    if order != "name":
        key = _sort_key(learning.table, order)[learning.plan.columns[places]]
        places = places[np.argsort(-key if descending else key, kind="stable")]
    rows = _rows(learning, learning.plan.columns[places[offset : offset + limit]])
    return {"total": len(names), "found": len(found), "gvfs": rows}


def live(
    state: HordeState, recordings: recorder.Recorder, gvf: str | None, stream: str, recording_id: str, after: int
) -> dict[str, Any] | None:
    """One GVF, and the steps that its reader does not have yet. Left out, it is the first that is marked `watch`."""
    learning = state.learning
    plan = learning.plan
    if gvf is None:
        if not plan.names:
            return None
        gvf = next((known.name for known in plan.spec.gvfs if known.watch), plan.names[0])
    column = plan.column(gvf)
    spec, recording = plan.by_column[column], recordings.record(gvf, stream)
    return {
        **_rows(learning, np.array([column]))[0],
        "spec": spec.plain(),
        "question": question_in_words(spec, plan.spec),
        "recording": recording.id,
        "fields": recorder.FIELDS,
        "rows": recording.rows_after(after if recording_id == recording.id else 0),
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


def _summary(runner: HordeRunner) -> dict[str, Any]:
    if (engine := runner.engine) is None:
        return {"name": runner.name, "status": "unavailable", "detail": str(runner.refusal)}
    state, checkpoints = engine.state, runner.journal.checkpoints[:1]
    updated = {name: stream.updated_at or 0.0 for name, stream in list(state.streams.items())}
    return {
        "name": runner.name,
        "status": "paused" if state.paused else "learning",
        "detail": runner.journal.last_error,
        "steps": state.counts.steps,
        "timed_steps": runner.step_seconds.count,
        "timed_seconds": runner.step_seconds.total,
        "gvfs": len(state.plan.names),
        "searched": len(state.searches.versions),
        "diverged": int(state.learning.table[statistics.DIVERGED].sum()),
        "streams": len(updated),
        "latest_streams": heapq.nlargest(_STREAMS_LISTED, updated, key=updated.__getitem__),
        "updated_at": max(updated.values(), default=None),
        "bytes": engine.bytes_needed(),
        "checkpoint_at": checkpoints[0].time if checkpoints else None,
    }


def _rows(learning: LearningView, columns: Indices) -> list[dict[str, Any]]:
    table = learning.table[:, columns]
    measured = statistics.summarise(table) | {"skipped": table[statistics.SKIPPED], "steps": table[statistics.STEPS]}
    return [
        {"name": learning.plan.by_column[column].name, "status": _STATUSES[int(status)]}
        | {key: float(values[k]) for key, values in measured.items()}
        for k, (column, status) in enumerate(zip(columns, _statuses(table, measured), strict=True))
    ]


def _statuses(table: Floats, measured: dict[str, Floats]) -> Floats:
    is_waiting = np.isnan(measured["td_error"]) & np.isnan(measured["prediction_error"])
    mostly_skips = table[statistics.SKIPPED] > table[statistics.STEPS]
    return np.select([table[statistics.DIVERGED] != 0, mostly_skips, is_waiting], [3.0, 2.0, 1.0])


def _sort_key(table: Floats, order: Order) -> Floats:
    measured = statistics.summarise(table)
    if order == "status":
        return _statuses(table, measured)
    return np.where(table[statistics.DIVERGED] != 0, np.inf, measured[order])
