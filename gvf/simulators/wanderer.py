"""How the demo's robot behaves, and what it asks."""

import math
from collections.abc import Iterator
from typing import Any

from gvf.simulators import room
from gvf.simulators.room import LIGHT_SENSORS, RANGE_SENSORS, Obs, Robot

_SENSORS = [*RANGE_SENSORS, *LIGHT_SENSORS, "bump", "outside"]
_AVERAGES = {
    "each": {"sensor": _SENSORS, "steps": [2, 5, 10, 20, 50]},
    "ask": {"average": "{sensor}", "over": "{steps}"},
}
_DISTANCE = {"value": "front", "in": 5}
_CURVE = {"each": {"steps": [1, 2, 3, 4, 6, 8, 10, 12]}, "ask": {"value": "front", "in": "{steps}"}}
_HEADLINES: list[dict[str, Any]] = [
    {"name": "front in 5", "ask": _DISTANCE},
    {"name": "front in 5 if straight", "ask": _DISTANCE, "policy": "straight"},
    {"name": "front in 5 if turning", "ask": _DISTANCE, "policy": "turn"},
    {"name": "light_ahead", "ask": {"average": "light_front", "over": 4}},
    {"name": "steps_to_bump", "ask": {"time_until": "bump"}, "policy": "straight"},
    {"name": "chance_of_bump", "ask": {"chance": "bump", "within": 10}, "policy": "straight"},
    {"name": "steps_to_leave", "ask": {"time_until": "outside"}, "policy": "leave"},
]

SPEC: dict[str, Any] = {
    "description": (
        "A simulated robot wanders a small room with a lit doorway. It senses light, bumps and distances: “front” is "
        "how far off the wall ahead is. It has no map, and learns every answer as it drives."
    ),
    "signals": {
        **{name: {"range": [0, room.LONGEST_RANGE], "unit": "m"} for name in RANGE_SENSORS},
        **{name: {"range": [0, 1]} for name in (*LIGHT_SENSORS, "bump", "outside")},
        "x": {"range": [0, room.HALL_END], "unit": "m"},
        "y": {"range": [0, room.DEPTH], "unit": "m"},
        "heading": {"range": [0, math.tau], "wraps": True, "unit": "rad"},
    },
    "actions": list(room.TURNS),
    "policies": {
        "straight": {"kind": "discrete", "probs": {"forward": 1}},
        "turn": {"kind": "discrete", "probs": {"left": 1}},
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
        *(question | {"watch": True} for question in _HEADLINES),
        _CURVE | {"name": "front in {steps}"},
        _CURVE | {"name": "front in {steps} if straight", "policy": "straight"},
        _CURVE | {"name": "front in {steps} if turning", "policy": "turn"},
        _AVERAGES | {"name": "{sensor} over {steps}"},
        _AVERAGES | {"name": "{sensor} over {steps} if straight", "policy": "straight"},
        _AVERAGES | {"name": "{sensor} over {steps} if leaving", "policy": "leave"},
    ],
}
PLANS_AND_ALARMS: dict[str, Any] = {"model": {}, "alarms": {"per_1000_steps": 0.01, "causes": ["outside"]}}
"""Added to a horde of `SPEC`. At the default rate, 60 steps a second could bring a false alarm every 17 s. And unless
`outside` is a cause, the robot's first trip out of the room raises one."""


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
