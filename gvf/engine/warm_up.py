"""Runs every kernel once, so that no robot's first step waits for the compiler."""

import functools
from typing import Any

from gvf.engine.engine import Engine, Keeper
from learners import LEARNERS

_LAYOUT = {
    "signals": {"x": {"range": [0, 1]}},
    "actions": ["a", "b"],
    # Sparse enough for the lazy kernel with one stream, and not with many.
    "features": [{"kind": "tiles", "signals": ["x"], "tilings": 8, "tiles": 8}],
}
_SEARCH = {"tester": "step-size", "every": 1, "adapt": {}, "gradient": {}}


def warm_up() -> None:
    _fed({"signals": {"x": {}, "coded": {"indices": 3}}})
    warm_up_search("float64")
    _fed(_LAYOUT | {"gvfs": [_gvf("td")]})
    _exercise([*map(_gvf, LEARNERS), {"name": "value", "ask": {"value": "x", "in": 1}}], "float64")


@functools.cache
def warm_up_float32(kind: str) -> None:
    """Few hordes need these forms, so they are not compiled at the start."""
    if kind in LEARNERS and LEARNERS[kind].has_float32_form:
        _exercise([_gvf(kind)], "float32")


@functools.cache
def warm_up_search(precision: str) -> None:
    units = {"kind": "ltu", "signals": ["x"], "search": _SEARCH}
    _fed({"signals": {"x": {}}, "features": [units], "gvfs": [_gvf("td")], "precision": precision})


def _gvf(kind: str) -> dict[str, Any]:
    return {"name": kind, "cumulant": "x", "gamma": 0.5, "learner": {"kind": kind}}


def _fed(spec: dict[str, Any]) -> Engine:
    engine = Engine.create(spec, Keeper())
    observations = ({"x": 0.5 + k / 1000, "coded": [0, 1, 2]} for k in range(8))
    engine.learn({"transitions": [{"action": "a", "next_obs": obs} for obs in observations]})
    return engine


def _exercise(gvfs: list[dict[str, Any]], precision: str) -> None:
    engine = _fed(_LAYOUT | {"behavior": {"kind": "estimated"}, "gvfs": gvfs, "precision": precision})
    engine.predict({"obs": {"x": 0.0}})
    engine.describe_gvfs(engine.state.plan.names)
    engine.state.learning.catch_up()
    for stream in "abababab":
        engine.learn({"stream": stream, "transitions": [{"obs": {"x": 0.0}, "action": "a", "next_obs": {"x": 1.0}}]})
