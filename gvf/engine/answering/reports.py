"""A horde and its GVFs, described for users."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gvf import limits
from gvf.engine import set_aside
from gvf.engine.answering.details import REASONS
from gvf.engine.answering.hints import cure_of
from gvf.engine.learning.learning import Learning
from gvf.engine.protocols import HordeState
from gvf.engine.scoring import unsent
from gvf.engine.scoring.faults import GvfFaults, describe_faults
from gvf.engine.state import State
from gvf.learners import chunk
from gvf.learners.kernel import Indices
from gvf.learners.scoring import doubts
from gvf.learners.scoring.errors import summarise, summarise_scores
from gvf.learners.scoring.tables import Scores
from gvf.spec.models import GvfSpec

_SKIP_REASONS = {
    chunk.CUMULANT: "the cumulant was not a finite number",
    chunk.GAMMA_NEXT: "gamma was not a number from 0 to 1",
    chunk.RHO: "a policy gave no valid probability, or the behaviour's was 0 or not yet estimated",
    chunk.LAMBDA: "lambda was not a number from 0 to 1",
    chunk.LAMBDA_NEXT: "lambda was not a number from 0 to 1",
    chunk.INTEREST: "interest was not a finite number of at least 0",
    doubts.STALE_SIGNAL: "a reading that its question needs was frozen, stale, not believed or unavailable",
    **unsent.SKIP_REASONS,
}
_COUNTS = ("steps", "skipped", "events", "terminations")


def describe_horde(state: HordeState) -> dict[str, Any]:
    streams = {name: {"seq": s.seq, "updated_at": s.updated_at} for name, s in list(state.streams.items())}
    if log := state.alarms:
        streams = {name: stream | {"watched": name in log.watched} for name, stream in streams.items()}
    return {
        "spec": state.compiled.spec.plain(),
        "steps": state.counts.steps,
        "paused": state.paused,
        "features": state.compiled.observer.features.size,
        "streams": streams,
        "faults": describe_faults(state.compiled, state.streams),
        "set_aside": set_aside.describe(state.set_aside),
    }


def describe_gvfs(state: State, names: Sequence[str]) -> list[dict[str, Any]]:
    learning, faults = state.learning, GvfFaults(state.compiled, state.streams)
    columns = learning.compiled.columns_of(names)
    table = learning.table[columns]
    measured = summarise(table) | {"weight_norm": learning.weight_norms(names)}
    described, streams = [], _streams(learning, columns)
    for k, column in enumerate(columns):
        gvf, scores = learning.compiled.by_column[column], table[k]
        stats: dict[str, Any] = {key: finite_or_none(values[k]) for key, values in measured.items()}
        stats |= {key: int(scores[key]) for key in _COUNTS}
        stats["skip_reason"] = _skip_reason(gvf, scores.skip_reason) if stats["skipped"] else None
        hint = cure_of(learning, gvf).hint if scores.diverged else faults.hint(column)
        hint = hint or _unsent_hint(learning, column) or faults.angle_hint(column) or REASONS.get(scores.own_doubt)
        hint = hint or (REASONS[scores.doubt] if scores.doubt == doubts.RATIOS_TOO_UNEVEN else None)
        hint = hint or (faults.left_out_hint(column) if scores.doubt == doubts.NO_BETTER_THAN_CONSTANT else None)
        status = {
            "status": "diverged" if scores.diverged else "learning",
            "hint": hint,
            "faults": faults.counts(column),
        }
        described.append({"name": gvf.name, "spec": gvf.plain(), **status, "stats": stats, "streams": streams[k]})
    return described


def finite_or_none(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


def _streams(learning: Learning, columns: Indices) -> list[dict[str, dict[str, float | None]]]:
    """For each GVF, the scores of the streams that have any, worst first. A long list of GVFs gives only the worst."""
    names = list(learning.streams)
    found: list[dict[str, dict[str, float | None]]] = []
    most = max(limits.STREAMS // max(len(columns), 1), 10)
    for some in (columns[k : k + 64] for k in range(0, len(columns), 64)):
        scores = np.empty((len(some), len(names)), Scores.DTYPE)
        for k, name in enumerate(names):
            scores[:, k] = learning.scorer.of(name)["scores"][some]
        measured = summarise_scores(scores)
        for g, errors in enumerate(measured["prediction_error"]):
            worst = [k for k in np.argsort(-errors, kind="stable")[:most] if errors[k] >= 0]
            found.append({names[k]: {key: finite_or_none(v[g, k]) for key, v in measured.items()} for k in worst})
    return found


def _unsent_hint(learning: Learning, column: int) -> str | None:
    """While some stream's steps lack what the GVF needs."""
    if learning.table[column].skip_reason not in unsent.SKIP_REASONS:
        return None
    latest = (learning.scorer.of(stream)[column].doubt for stream in learning.streams)
    return next((REASONS[doubt] for doubt in latest if doubt in unsent.DOUBTS), None)


def _skip_reason(gvf: GvfSpec, row: int) -> str:
    if gvf.ask and row in (chunk.CUMULANT, chunk.GAMMA_NEXT):
        return "what it asks about was not a finite number, or the clock was unknown"
    return _SKIP_REASONS[row]
