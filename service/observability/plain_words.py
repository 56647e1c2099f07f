"""A GVF's question as an English sentence."""

import re
from collections.abc import Mapping
from typing import Any

from gvf.spec.asks import parse_span

_Plain = Mapping[str, Any]
_ENDING = re.compile(r"0(?:\.0*)? if (?P<condition>.+) else (?P<otherwise>\d*\.?\d+)")


def question_in_words(gvf: _Plain, policy: _Plain | None) -> str:
    """Takes the specs of a GVF and of its target policy, as plain data."""
    question = _asked(gvf["ask"]) if "ask" in gvf else _summed(gvf)
    return f"{question}, {_condition(gvf.get('policy'), policy)}?"


def _asked(ask: _Plain) -> str:
    if "average" in ask:
        return f"What will {_quoted(ask['average'])} average over about the next {_span(ask['over'])}"
    if "time_until" in ask:
        return f"How long will it be until {_quoted(ask['time_until'])}"
    if "value" in ask:
        return f"What will {_quoted(ask['value'])} be in {_span(ask['in'])}"
    return f"What is the chance of {_quoted(ask['chance'])} within {_span(ask['within'])}"


def _summed(gvf: _Plain) -> str:
    cumulant, gamma, terminal = gvf["cumulant"], gvf["gamma"], gvf.get("terminal")
    if terminal is not None and _number(cumulant) == 0:
        return f"What will {_quoted(terminal)} be at the end, looking ahead {_horizon(gamma)}"
    if _number(gamma) == 0:
        question = f"What will {_quoted(cumulant)} be at the next step"
    elif _number(cumulant) == 1:
        question = f"How many steps will pass {_horizon(gamma)}"
    else:
        question = f"How much will {_quoted(cumulant)} add up to {_horizon(gamma)}"
    return question if terminal is None else f"{question}, plus {_quoted(terminal)} at the end"


def _horizon(gamma: object) -> str:
    if (constant := _number(gamma)) is not None:
        return "until the episode ends" if constant >= 1 else f"over about the next {_span(1 / (1 - constant))}"
    if (ending := _ENDING.fullmatch(str(gamma))) and " if " not in ending["condition"]:
        until, otherwise = f"until {_quoted(ending['condition'])}", float(ending["otherwise"])
        return until if otherwise >= 1 else f"{until} or for about {_span(1 / (1 - otherwise))}, whichever ends first"
    return f"while each step is discounted by {_quoted(gamma)}"


def _condition(name: str | None, policy: _Plain | None) -> str:
    match policy:
        case None:
            return "if things go on as usual"
        case {"kind": "discrete", "probs": probs} if certain := [a for a, p in probs.items() if _number(p) == 1]:
            return f"if the action is always {_quoted(certain[0])}"
        case {"kind": "when", "condition": condition}:
            return f"if every action meets {_quoted(condition)}"
        case {"kind": "greedy", "gvf": gvf}:
            exploring = f", and at random {100 * policy['epsilon']:g}% of the time" if policy.get("epsilon") else ""
            return f"if actions are chosen to make {_quoted(gvf)} largest{exploring}"
    return f"if actions follow the policy {_quoted(name)}"


def _span(length: object) -> str:
    """A number counts steps. A duration, such as 2s, stays as it was written."""
    if (span := parse_span(length)).is_seconds:
        return str(length)
    return "1 step" if round(span.length) == 1 else f"{span.length:,.0f} steps"


def _number(expression: object) -> float | None:
    return float(expression) if isinstance(expression, int | float) else None


def _quoted(expression: object) -> str:
    return f"“{expression:g}”" if isinstance(expression, float) else f"“{expression}”"
