"""The cure for a GVF that has diverged, as a spec that can be sent just as it is written."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from gvf.engine.learning.learning import Learning
from gvf.learners.kinds import UPDATES
from gvf.learners.learner import Parameter
from gvf.learners.linear.key_matrix import Update
from gvf.learners.linear.own import OwnLearner
from gvf.spec.features import Ltu
from gvf.spec.learners import declared_parameters, is_least_squares, learner_of, learns_action_values
from gvf.spec.models import GvfSpec, HordeSpec
from gvf.spec.screening import is_screened

_GREW = "Its prediction grew far beyond anything its cumulant could sum to"
# A gradient learner is stable where its correction is learned much faster than its weights.
_FAST_BETA = 0.1


class Cure(NamedTuple):
    hint: str
    change: dict[str, Any] | None = None
    """The spec that the hint says to send, before the GVF is reset."""
    replaces: bool = False


def cure_of(learning: Learning, gvf: GvfSpec) -> Cure:
    spec, (bank, column) = learning.compiled.spec, learning.compiled.locate(gvf.name)
    learner = learning.learners[bank]
    if isinstance(learner, OwnLearner) and (failure := learner.failure(column)):
        return Cure(f"{failure.rstrip('.')}. Mend the learner, and then reset this GVF.")
    scores = learning.table[learning.compiled.column(gvf.name)]
    if scores.is_mended:
        return Cure("It diverged before its spec was changed. Reset it.")
    change: dict[str, Any]
    if wild := scores.wild_cumulant:
        cause, change = f"It learned from a cumulant of {wild:g}", {"screen": True}
        if is_screened(gvf, spec):
            return Cure(f"{cause}. Reset it, and mend the reward or the expression that gave that number.")
        return Cure(f"{cause}. To have faulty readings left out, {_sending(change)}, and then reset it.", change)
    cause, keys = _stable_learner(gvf, spec)
    if not keys:
        return Cure(f"{_GREW}. Reset it.")
    change = {"gvfs": [{"name": gvf.name, "learner": keys}]}
    # Correcting action values at the next state takes the behaviour's probabilities there.
    if learns_action_values(gvf) and spec.behavior is None and ("kind" in keys or "beta" in keys):
        change["behavior"] = {"kind": "estimated"}
    then = " with replace=true" if "kind" in keys else ", and then reset it"
    return Cure(f"{_GREW}: {cause}. To cure it, {_sending(change)}{then}.", change, "kind" in keys)


def _sending(change: dict[str, Any]) -> str:
    return f"send the horde the spec {json.dumps(change, ensure_ascii=False)}"


def _stable_learner(gvf: GvfSpec, spec: HordeSpec) -> tuple[str, dict[str, Any]]:
    """The likeliest cause, and the keys of `learner` that remove it. A merge keeps whatever they do not name."""
    (kind, given), declared = learner_of(gvf), declared_parameters(gvf)
    is_warped = gvf.policy is not None or any(isinstance(given.get(name), str) for name in ("lambda", "interest"))
    must_stay = any(isinstance(block, Ltu) and block.learns_step_sizes for block in spec.features or ())
    if is_warped and UPDATES.get(kind) is Update.TD and not must_stay:
        stable = {"kind": "abq", "zeta": 0} if learns_action_values(gvf) else {"kind": "gtd", "lambda": 0}
        cure = stable | {"alpha": _scaled(0.1 * _FAST_BETA), "beta": _scaled(_FAST_BETA)}
        return f"`{kind}` can be unstable here at any step size", cure
    if is_least_squares(gvf):
        epsilon = given["epsilon"]["scaled"] if isinstance(given["epsilon"], dict) else 0.0
        return "its matrix is nearly singular", {"epsilon": _scaled(max(100.0 * epsilon, 1.0))}

    cause, steps = _smaller_steps(given, declared)
    if is_warped and UPDATES.get(kind) is Update.GRADIENT:
        alpha = steps.get("alpha", given.get("alpha"))
        steps |= {"alpha": _scaled(min(alpha["scaled"], 0.1 * _FAST_BETA))} if alpha else {}
        steps["beta"] = _scaled(_FAST_BETA)
    if gvf.policy is not None:  # Long traces multiply importance ratios.
        steps |= {name: 0 for name in ("lambda", "zeta") if given.get(name)}
    return cause, steps


def _smaller_steps(given: Mapping[str, Any], declared: Mapping[str, Parameter]) -> tuple[str, dict[str, Any]]:
    """A parameter that ‖φ‖² divides is a step size, and one that it multiplies is the inverse of one."""
    usual = {name: p.default for name, p in declared.items() if p.norm_power and p.default}
    bold = [
        name
        for name, default in usual.items()
        if not isinstance(given[name], dict) or (given[name]["scaled"] - default) * declared[name].norm_power < 0
    ]
    if bold:
        names = " and ".join(f"`{name}`" for name in bold)
        return f"its {names} may not suit these features", {name: _scaled(usual[name]) for name in bold}
    steps: dict[str, Any] = {
        name: _scaled(given[name]["scaled"] * 10.0 ** declared[name].norm_power)
        for name in usual
        if name not in ("beta", "regularizer")
    }
    if not steps and isinstance(given.get("alpha"), float):
        steps["alpha"] = _rounded(0.1 * given["alpha"])
    return "its steps are too large", steps


def _scaled(number: float) -> dict[str, float]:
    return {"scaled": _rounded(number)}


def _rounded(number: float) -> float:
    return float(f"{number:.3g}")
