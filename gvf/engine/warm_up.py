"""Runs every kernel once, so that no robot's first step waits for the compiler."""

from gvf.engine.engine import Engine, Keeper
from gvf.engine.reports import describe_gvfs
from learners import LEARNERS


def warm_up() -> None:
    spec = {
        "signals": {"x": {"range": [0, 1]}},
        "actions": ["a", "b"],
        "behavior": {"kind": "estimated"},
        # Sparse enough for the lazy kernel with one stream, and not with many.
        "features": [{"kind": "tiles", "signals": ["x"], "tilings": 8, "tiles": 8}],
        "gvfs": [
            *({"name": kind, "cumulant": "x", "gamma": 0.5, "learner": {"kind": kind}} for kind in LEARNERS),
            {"name": "value", "ask": {"value": "x", "in": 1}},
        ],
    }
    Engine.create({"signals": {"x": {}}}, Keeper()).learn({"transitions": [{"next_obs": {"x": 0.5}}] * 2})
    units = {
        "kind": "ltu",
        "signals": ["x"],
        "search": {"tester": "step-size", "every": 1, "adapt": {}, "gradient": {}},
    }
    gvf = {"name": "x", "cumulant": "x", "gamma": 0.5, "learner": {"kind": "td"}}
    searching = Engine.create({"signals": {"x": {}}, "features": [units], "gvfs": [gvf]}, Keeper())
    searching.learn({"transitions": [{"next_obs": {"x": x}} for x in range(8)]})
    stretching = Engine.create(spec | {"behavior": None, "gvfs": [gvf]}, Keeper())
    stretching.learn({"transitions": [{"next_obs": {"x": 0.5}}] * 8})
    engine = Engine.create(spec, Keeper())
    engine.learn({"transitions": [{"action": "a", "next_obs": {"x": 0.5}}] * 3})
    engine.predict({"obs": {"x": 0.0}})
    describe_gvfs(engine.state.learning, ["td"])
    for stream in "abababab":
        engine.learn({"stream": stream, "transitions": [{"obs": {"x": 0.0}, "action": "a", "next_obs": {"x": 1.0}}]})
