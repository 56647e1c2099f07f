"""How the demo's robot behaves, and what it asks."""

import math
from collections.abc import Iterator
from typing import Any

from gvf.simulators import room
from gvf.simulators.room import LIGHT_SENSORS, RANGE_SENSORS, Obs, Robot

_SENSORS = [*RANGE_SENSORS, *LIGHT_SENSORS, "bump", "outside"]
_GAMMAS = [0.5, 0.8, 0.9, 0.95, 0.98]
_ON_POLICY = {"kind": "td", "lambda": 0.9, "alpha": {"scaled": 0.15}}
_WHAT_IF = {"kind": "gtd", "lambda": 0.5, "alpha": {"scaled": 0.17}, "beta": {"scaled": 0.001}}
_EMPHATIC = {"kind": "etd", "lambda": 0.8, "alpha": {"scaled": 0.2}}
_NEXTING = {"each": {"sensor": _SENSORS, "gamma": _GAMMAS}, "cumulant": "{sensor}", "gamma": "{gamma}"}


def _question(name: str, cumulant: object, gamma: object, policy: str | None, learner: object) -> dict[str, Any]:
    return {"name": name, "cumulant": cumulant, "gamma": gamma, "policy": policy, "learner": learner, "watch": True}


SPEC: dict[str, Any] = {
    "signals": {
        **{name: {"range": [0, room.LONGEST_RANGE]} for name in RANGE_SENSORS},
        **{name: {"range": [0, 1]} for name in (*LIGHT_SENSORS, "bump", "outside")},
        "x": {"range": [0, room.HALL_END]},
        "y": {"range": [0, room.DEPTH]},
        "heading": {"range": [0, math.tau]},
    },
    # A close look at the walls beside it, which tells grazing one from passing it.
    "derived": {
        f"near_{name}": {"value": name, "range": [0, 0.8]} for name in ("left", "front_left", "right", "front_right")
    },
    "actions": list(room.TURNS),
    "features": [
        {"kind": "bias"},
        {"kind": "one-hot", "signals": ["bump", "outside"]},
        {"kind": "tiles", "signals": [*RANGE_SENSORS, *LIGHT_SENSORS], "joint": False, "tilings": 2, "tiles": 8},
        {"kind": "tiles", "signals": ["front", "front_left", "front_right"], "tilings": 8, "tiles": 5},
        {"kind": "tiles", "signals": ["front", "near_left", "near_front_left"], "tilings": 8, "tiles": 4},
        {"kind": "tiles", "signals": ["front", "near_right", "near_front_right"], "tilings": 8, "tiles": 4},
        {"kind": "tiles", "signals": ["x", "y", "heading"], "tilings": 16, "tiles": 6},
    ],
    "policies": {
        "straight": {"kind": "discrete", "probs": {"forward": 1}},
        # Veer towards the lamp, and sharply when a wall is near.
        "leave": {
            "kind": "discrete",
            "probs": {
                "forward": "0.4 if front < 0.8 else 0.8",
                "left": "(0.6 if front < 0.8 else 0.2) * (light_left > light_right)",
                "right": "(0.6 if front < 0.8 else 0.2) * (light_left <= light_right)",
            },
        },
    },
    "gvfs": [
        _question("light_ahead", "light_front", 0.75, None, _EMPHATIC),
        _question("steps_to_bump", 1, "0 if bump else 1", "straight", _WHAT_IF),
        _question("bumps_before_leaving", "bump", "0 if outside else 1", "leave", _WHAT_IF),
        _question("steps_to_leave", 1, "0 if outside else 1", "leave", _WHAT_IF),
        _NEXTING | {"name": "{sensor}@{gamma}", "learner": _ON_POLICY},
        _NEXTING | {"name": "{sensor}@{gamma} if straight", "policy": "straight", "learner": _WHAT_IF},
        _NEXTING | {"name": "{sensor}@{gamma} if leaving", "policy": "leave", "learner": _WHAT_IF},
    ],
}


def wander(robot: Robot) -> Iterator[dict[str, Any]]:
    """An endless run of transitions, the first of which only starts the stream."""
    obs = robot.sense()
    yield {"next_obs": obs}
    while True:
        probs = _behavior(obs)
        [action] = robot.noise.choices(list(probs), list(probs.values()))
        robot.act(action)
        obs = robot.sense()
        yield {"action": action, "behavior_prob": probs[action], "next_obs": obs}


def _behavior(obs: Obs) -> dict[str, float]:
    """Mostly straight on, and away from a near wall. Every action stays possible, so any what-if can be learned."""
    if obs["front"] >= 0.8 and min(obs["front_left"], obs["front_right"]) >= 0.4:
        return {"forward": 0.88, "left": 0.06, "right": 0.06}
    away, towards = ("left", "right") if obs["front_left"] > obs["front_right"] else ("right", "left")
    return {"forward": 0.3, away: 0.6, towards: 0.1}
