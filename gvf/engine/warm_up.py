"""Runs every kernel once, so that no robot's first step waits for the compiler."""

from gvf.engine.engine import Engine, Keeper
from learners import LEARNERS


def warm_up() -> None:
    spec = {
        "signals": {"x": {"range": [0, 1]}},
        # Sparse enough for the lazy kernel with one stream, and not with many.
        "features": [{"kind": "tiles", "signals": ["x"], "tilings": 8, "tiles": 7}],
        "gvfs": [{"name": kind, "cumulant": "x", "gamma": 0.5, "learner": {"kind": kind}} for kind in LEARNERS],
    }
    engine = Engine.create(spec, Keeper())
    engine.learn({"transitions": [{"next_obs": {"x": 0.5}}] * 3})
    engine.predict({"obs": {"x": 0.0}})
    engine.settle()
    engine.learn({"transitions": [{"next_obs": {"x": x}} for x in (1.0, 0.0) * 16]})
    for stream in "abcdefgh":
        engine.learn({"stream": stream, "transitions": [{"obs": {"x": 0.0}, "next_obs": {"x": 1.0}}]})
