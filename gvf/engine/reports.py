"""A horde and its GVFs, described for users."""

import math
from collections.abc import Sequence
from typing import Any

from gvf.engine.learning import Learning
from gvf.engine.protocols import HordeState
from gvf.learners import UPDATES, statistics
from gvf.learners.key_matrix import Update
from gvf.spec.learners import is_least_squares, learner_of, learns_action_values
from gvf.spec.models import GvfSpec

_SKIP_REASONS = {
    statistics.CUMULANT: "the cumulant was not a finite number",
    statistics.GAMMA_NEXT: "gamma was not a number from 0 to 1",
    statistics.RHO: "a policy gave no valid probability, or the behaviour's was 0 or not yet estimated",
    statistics.LAMBDA: "lambda was not a number from 0 to 1",
    statistics.LAMBDA_NEXT: "lambda was not a number from 0 to 1",
    statistics.INTEREST: "interest was not a finite number of at least 0",
}
_COUNTS = {
    "steps": statistics.STEPS,
    "skipped": statistics.SKIPPED,
    "events": statistics.EVENTS,
    "terminations": statistics.TERMINATIONS,
}


def describe_horde(state: HordeState) -> dict[str, Any]:
    return {
        "spec": state.plan.spec.plain(),
        "steps": state.counts.steps,
        "paused": state.paused,
        "features": state.plan.observer.features.size,
        "streams": {name: {"seq": s.seq, "updated_at": s.updated_at} for name, s in state.streams.items()},
    }


def describe_gvfs(learning: Learning, names: Sequence[str]) -> list[dict[str, Any]]:
    columns = learning.plan.columns_of(names)
    table = learning.table[:, columns]
    measured = statistics.summarise(table) | {"weight_norm": learning.weight_norms(names)}
    described = []
    for k, column in enumerate(columns):
        gvf, diverged = learning.plan.by_column[column], table[statistics.DIVERGED, k]
        stats: dict[str, Any] = {key: finite_or_none(values[k]) for key, values in measured.items()}
        stats |= {key: int(table[row, k]) for key, row in _COUNTS.items()}
        stats["skip_reason"] = _skip_reason(gvf, int(table[statistics.SKIP_REASON, k])) if stats["skipped"] else None
        status = (
            {"status": "diverged", "hint": _hint(learning, gvf)} if diverged else {"status": "learning", "hint": None}
        )
        described.append({"name": gvf.name, "spec": gvf.plain(), **status, "stats": stats})
    return described


def finite_or_none(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


def _skip_reason(gvf: GvfSpec, row: int) -> str:
    if gvf.ask and row in (statistics.CUMULANT, statistics.GAMMA_NEXT):
        return "what it asks about was not a finite number, or the clock was unknown or went back"
    return _SKIP_REASONS[row]


def _hint(learning: Learning, gvf: GvfSpec) -> str:
    bank, column = learning.plan.locate(gvf.name)
    failure = learning.banks[bank].failure(column)
    return f"{failure.rstrip('.')}. Mend the learner, and then reset this GVF." if failure else _cure(gvf)


def _cure(gvf: GvfSpec) -> str:
    learner = learner_of(gvf)
    cures = []
    if isinstance(learner.parameters.get("alpha"), float):
        cures.append("lower `alpha`, or leave it out to have it scaled to the features")
    if isinstance(learner.parameters.get("u0"), float):
        cures.append("raise `u0` and lower `eta`, or leave them out to have them scaled to the features")
    if is_least_squares(gvf):
        cures.append("raise `epsilon`, since its matrix is nearly singular")
    if gvf.policy is not None and "lambda" in learner.parameters:
        cures.append("lower `lambda`, since long traces multiply importance ratios")
    is_warped = gvf.policy is not None or any(
        isinstance(learner.parameters.get(k), str) for k in ("lambda", "interest")
    )
    if is_warped and UPDATES.get(learner.kind) is Update.TD:
        stable = "`abq`" if learns_action_values(gvf) else "`gtd` or `etd`"
        cures.append(f"use {stable}, since `{learner.kind}` can be unstable at any step size")
    cures = cures or ["give it a smaller step size than the scaled default"]
    cause = "Its prediction grew far beyond anything its cumulant could sum to."
    return f"{cause} To cure it, {'; or '.join(cures)}. Then reset it."
