"""A GVF's question as an English sentence."""

from collections.abc import Mapping
from typing import Any

from gvf.questions import form_of
from gvf.questions.form import quoted
from gvf.spec.models import GvfSpec, HordeSpec


def question_in_words(gvf: GvfSpec, spec: HordeSpec) -> str:
    return f"{form_of(gvf).words(gvf)}, {condition_in_words(gvf, spec)}?"


def condition_in_words(gvf: GvfSpec, spec: HordeSpec) -> str:
    return _condition(gvf.policy, spec.policies[gvf.policy].plain() if gvf.policy else None)


def _condition(name: str | None, policy: Mapping[str, Any] | None) -> str:
    match policy:
        case None:
            return "if things go on as usual"
        case {"kind": "discrete", "probs": probs} if certain := [a for a, p in probs.items() if p == 1]:
            return f"if the action is always {quoted(certain[0])}"
        case {"kind": "hold", "action": dict(levels)}:
            return "if " + " and ".join(f"{quoted(label)} is held at {level:.12g}" for label, level in levels.items())
        case {"kind": "hold", "action": list(levels)}:
            return f"if the action is held at {', '.join(f'{level:.12g}' for level in levels)}"
        case {"kind": "hold", "action": action}:
            return f"if the action is always {quoted(action)}"
        case {"kind": "when", "condition": condition}:
            return f"if every action meets {quoted(condition)}"
        case {"kind": "greedy", "gvf": gvf}:
            exploring = f", and at random {100 * policy['epsilon']:g}% of the time" if policy.get("epsilon") else ""
            return f"if actions are chosen to make {quoted(gvf)} largest{exploring}"
    return f"if actions follow the policy {quoted(name)}"
