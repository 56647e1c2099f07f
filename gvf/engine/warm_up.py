"""Runs kernels once, so that no robot's first step waits for the compiler."""

import functools
from collections.abc import Iterable, Mapping
from typing import Any

from gvf.engine.answering.choice import Choice
from gvf.engine.engine import Engine
from gvf.engine.intake.choices import CHOOSE_KEYS
from gvf.engine.keeper import Keeper
from gvf.learners.alarms.constants import WARM_UP
from gvf.learners.kinds import DELAYED, DYNA, FORECAST, LEARNERS
from gvf.learners.model.constants import LEAST_TO_CHOOSE

_LAYOUT = {
    "signals": {"x": {"range": [0, 1]}},
    "actions": ["a", "b"],
    # Sparse enough for the lazy kernel.
    "features": [{"kind": "tiles", "signals": ["x"], "tilings": 8, "tiles": 8}],
}
_SEARCH = {"tester": "step-size", "every": 1, "adapt": {}, "gradient": {}}


def warm_up() -> None:
    """Every kernel, in float64. The common ones come last, since another process may be compiling them."""
    for kind in sorted([*LEARNERS, DELAYED, DYNA], key=lambda kind: kind == FORECAST):
        warm_up_learner(kind, "float64")
    _search("float64")
    _raise_an_alarm()
    _choose()
    warm_up_common()


def warm_up_common() -> None:
    """What a horde on the defaults needs. The rest would take as long again to compile."""
    observer = _fed({"signals": {"x": {}, "coded": {"indices": 3}}}).state.compiled.observer
    observer.restore(observer.store(observer.observe(observer.reader.read("obs", {"x": 0, "coded": []}), None, False)))
    _fed(
        _LAYOUT | {"features": [{"kind": "one-hot", "signals": ["x"]}, {"kind": "rbf", "signals": ["x"], "centers": 2}]}
    )
    _fed(_LAYOUT | {"gvfs": [_gvf("td")]})
    asks = [{"name": "value", "ask": {"value": "x", "in": 1}}, {"name": "wait", "ask": {"time_until": "x > 0"}}]
    _exercise([_gvf(FORECAST), _gvf("gtd"), *asks], "float64")


def warm_up_for(layout: Mapping[str, Any], kinds: Iterable[str]) -> None:
    """What these learners need beyond that, under a spec given as plain data."""
    precision = layout.get("precision", "float64")
    for kind in set(kinds):
        warm_up_learner(kind, precision)
    if layout.get("model") is not None:
        _fit_a_model()
        _choose()
    if layout.get("alarms") is not None:
        _raise_an_alarm()
    if any(block["kind"] == "ltu" for block in layout["features"]):
        _search(precision)


@functools.lru_cache(maxsize=256)
def warm_up_learner(kind: str, precision: str) -> None:
    if kind == DELAYED:
        _exercise([{"name": kind, "ask": {"value": "x", "in": 1}, "learner": {"kind": kind}}], "float64")
    elif kind in LEARNERS:
        _exercise([_gvf(kind)], precision if LEARNERS[kind].has_float32_form else "float64")
    elif kind == DYNA:
        _fit_a_model()


@functools.cache
def _fit_a_model() -> None:
    """Enough steps for one fit to be served."""
    policies = {"p": {"kind": "discrete", "probs": {"a": "x", "b": "1 - x"}}}
    engine = _fed(_LAYOUT | {"policies": policies, "gvfs": [_gvf(DYNA) | {"policy": "p"}]})
    steps = [{"action": "ab"[k % 3 % 2], "next_obs": {"x": k * k % 17 / 17}, "terminated": k == 30} for k in range(96)]
    engine.learn({"transitions": steps})
    engine.predict({"obs": {"x": 0.0}})


@functools.cache
def _choose() -> None:
    """A plant that is smooth enough for the lag regression to serve it."""
    engine, x = Engine.create({"signals": {"x": {}}, "actions": {"size": 1}, "model": {}}, Keeper()), 0.0
    pushes = [k * k % 101 / 101 for k in range(2 * LEAST_TO_CHOOSE + 64)]
    steps = [{"action": [push], "next_obs": {"x": (x := x / 2 + push)}} for push in pushes]
    engine.learn({"transitions": steps})
    request = {"minimize": "x", "horizon": 1, "candidates": [[0.5]]}
    Choice(engine.origin(request, CHOOSE_KEYS), request).answer()


@functools.cache
def _raise_an_alarm() -> None:
    engine = _fed({"signals": {"x": {}}, "alarms": {}})
    readings = [k * k % 17 / 17 for k in range(2 * WARM_UP)]
    engine.learn({"transitions": [{"next_obs": {"x": x}} for x in (*readings, 4.0)]})
    engine.acknowledge(engine.alarms()[-1]["id"])
    engine.update({"signals": {"y": {"feature": False}}}, replace=False)


@functools.cache
def _search(precision: str) -> None:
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
