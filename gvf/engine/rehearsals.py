"""Tiny hordes that between them run every kernel. `needs.py` says which of them a spec calls for."""

from typing import Any

import numpy as np

from gvf.engine.answering.choice import Choice
from gvf.engine.compiled.spec import CompiledSpec
from gvf.engine.engine import Engine
from gvf.engine.intake.choices import CHOOSE_KEYS
from gvf.engine.keeper import Keeper
from gvf.engine.needs import WAITS
from gvf.learners.alarms.constants import WARM_UP
from gvf.learners.forecast.constants import REVIEW_STEPS
from gvf.learners.kinds import DELAYED, DYNA, FORECAST
from gvf.learners.model.algebra import solve
from gvf.learners.model.constants import LEAST_TO_CHOOSE
from gvf.learners.model.lags.rings import kept_rings, new_rings
from gvf.learners.model.paths import Paths
from gvf.spec.merge import merge
from gvf.spec.validation import validate_spec

_LAYOUT = {
    "signals": {"x": {"range": [0, 1]}},
    "actions": ["a", "b"],
    # Sparse enough for the lazy kernel.
    "features": [{"kind": "tiles", "signals": ["x"], "tilings": 8, "tiles": 8}],
}
_WHAT_IF = _LAYOUT | {
    "policies": {"p": {"kind": "discrete", "probs": {"a": "x", "b": "1 - x"}}},
    "gvfs": [{"name": DYNA, "cumulant": "x", "gamma": 0.5, "learner": {"kind": DYNA}, "policy": "p"}],
}
_SEARCH = {"tester": "step-size", "every": 1, "adapt": {}, "gradient": {}}


def observe() -> None:
    """What any horde may need, whatever its learners."""
    observer = _fed({"signals": {"x": {}, "coded": {"indices": 3}}}).state.compiled.observer
    observer.restore(observer.store(observer.observe(observer.reader.read("obs", {"x": 0, "coded": []}), None, False)))
    _fed(
        _LAYOUT | {"features": [{"kind": "one-hot", "signals": ["x"]}, {"kind": "rbf", "signals": ["x"], "centers": 2}]}
    )
    _fed(_LAYOUT | {"gvfs": [_gvf("td")]})
    CompiledSpec(merge(None, validate_spec(_WHAT_IF)))  # A change of spec gets this far before its needs are known.


def learn(kind: str, precision: str) -> None:
    value = {"name": "value", "ask": {"value": "x", "in": 1}}
    if kind == FORECAST:  # A named learner beside a default has the state computed twice.
        _exercise([_gvf(kind), value, _gvf("gtd")], precision)
        engine = _fed(_LAYOUT | {"gvfs": [value]})
        engine.learn({"transitions": [{"action": "a", "next_obs": {"x": 0.5}}] * REVIEW_STEPS})
    elif kind == WAITS:
        _exercise([{"name": "wait", "ask": {"time_until": "x > 0"}}, _gvf("gtd")], precision)
    elif kind == DELAYED:
        _exercise([value | {"learner": {"kind": kind}}], precision)
    else:
        _exercise([_gvf(kind)], precision)


def fit_a_model() -> None:
    """Enough steps for one fit to be served."""
    engine = _fed(_WHAT_IF)
    steps = [{"action": "ab"[k % 3 % 2], "next_obs": {"x": k * k % 17 / 17}, "terminated": k == 30} for k in range(96)]
    engine.learn({"transitions": steps})
    engine.predict({"obs": {"x": 0.0}})
    # Only rollouts that end at different steps come to these.
    first = np.zeros(1, np.int64)
    Paths(np.zeros((1, 1)), first, first).keep(np.ones(1, np.bool_))
    kept_rings(new_rings(1, 1, 1), first)
    solve(np.eye(1), np.ones((1, 1)))  # As a stream that is unlike the others does.


def choose() -> None:
    """A plant that is smooth enough for the lag regression to serve it."""
    engine, x = Engine.create({"signals": {"x": {}}, "actions": {"size": 1}, "model": {}}, Keeper()), 0.0
    pushes = [k * k % 101 / 101 for k in range(2 * LEAST_TO_CHOOSE + 64)]
    steps = [{"action": [push], "next_obs": {"x": (x := x / 2 + push)}} for push in pushes]
    engine.learn({"transitions": steps})
    request = {"minimize": "x", "horizon": 1, "candidates": [[0.5]]}
    Choice(engine.origin(request, CHOOSE_KEYS), request).answer()


def raise_an_alarm() -> None:
    engine = _fed({"signals": {"x": {}}, "alarms": {}})
    readings = [k * k % 17 / 17 for k in range(2 * WARM_UP)]
    engine.learn({"transitions": [{"next_obs": {"x": x}} for x in (*readings, 4.0)]})
    engine.acknowledge(engine.alarms()[-1]["id"])
    engine.update({"signals": {"y": {"feature": False}}}, replace=False)
    engine.update({"alarms": {"causes": ["x"]}}, replace=True)


def search(precision: str) -> None:
    units = {"kind": "ltu", "signals": ["x"], "search": _SEARCH}
    _fed({"signals": {"x": {}}, "features": [units], "gvfs": [_gvf("td")], "precision": precision})


def _gvf(kind: str) -> dict[str, Any]:
    return {"name": kind, "cumulant": "x", "gamma": 0.5, "learner": {"kind": kind}}


def _fed(spec: dict[str, Any]) -> Engine:
    engine = Engine.create(spec, Keeper())
    observations = ({"x": 0.5 + k / 1000, "coded": [0, 1, 2]} for k in range(8))
    engine.learn({"transitions": [{"action": "a", "next_obs": obs} for obs in observations], "reply": "each"})
    return engine


def _exercise(gvfs: list[dict[str, Any]], precision: str) -> None:
    spec = _LAYOUT | {"behavior": {"kind": "estimated"}, "gvfs": gvfs, "precision": precision}
    _fed(spec | {"features": [{"kind": "raw", "signals": ["x"]}]})
    engine = _fed(spec)
    engine.predict({"obs": {"x": 0.0}})
    engine.learn({"transitions": [{"action": "a", "next_obs": {"x": x}} for x in (65535.0, 0.5)]})
    engine.describe_gvfs(engine.state.compiled.names)
    engine.state.learning.catch_up()
    for stream in ["other", "default"] * 4:
        engine.learn({"stream": stream, "transitions": [{"obs": {"x": 0.0}, "action": "a", "next_obs": {"x": 1.0}}]})
