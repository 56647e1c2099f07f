"""A room with a heater and a weather forecast, whose course under any plan has a closed form."""

import numpy as np

ROOM = {
    "signals": {"x": {}, "outside": {"known_ahead": True}},
    "actions": ["off", "on"],
    "model": {},
}
HEATED = {
    "policies": {"heating": {"kind": "discrete", "probs": {"on": 1}}},
    "gvfs": [{"name": "heated", "ask": {"value": "x", "in": 2}, "policy": "heating"}],
}


def room_transitions(steps=150):
    """x goes a fifth of the way to 1 or to 0, as the heater is on or off. The weather plays no part."""
    rng, x = np.random.default_rng(0), 0.5
    transitions = [{"next_obs": {"x": x, "outside": 0.0}}]
    for is_on in (rng.random(steps) < 0.5).tolist():
        x += 0.2 * (is_on - x) + rng.normal(0, 0.002)
        transitions.append({"action": "on" if is_on else "off", "next_obs": {"x": x, "outside": rng.normal()}})
    return transitions


def course(plan, x=None):
    """From where `room_transitions` ends."""
    x = room_transitions()[-1]["next_obs"]["x"] if x is None else x
    return [x := x + 0.2 * ((action == "on") - x) for action in plan]


def calm(steps):
    return {"outside": [0.0] * steps}


SEARCH = {"minimize": "x", "keep": "x > 0.35", "horizon": 3, "future": calm(3)}
FILTER = SEARCH | {"horizon": 2, "candidates": [["off", "off"], ["on", "off"], ["on", "on"]]}
