"""A spec's `model`, and signals that are `known_ahead`."""

import re

import numpy as np
import pytest

import gvf

SPEC = {"signals": {"x": {}, "price": {}}, "actions": {"valve": {}}}
GVFS = [
    {"name": "usual", "ask": {"value": "x", "in": 3}},
    {"name": "wait", "ask": {"time_until": "x > 1.2"}},
    {"name": "td", "cumulant": "x", "gamma": 0.5, "learner": {"kind": "td"}},
    {"name": "open", "ask": {"value": "x", "in": 3}, "policy": "open"},
]
SUN = {"signals": {"sun": {"known_ahead": True}}}
AT = {"x": 1, "price": 0.5, "sun": 0.5}


def test_a_model_and_what_is_known_ahead_come_and_go_with_nothing_lost():
    horde = gvf.Horde(SPEC | {"policies": {"open": {"kind": "hold", "action": 0.9}}, "gvfs": GVFS})
    x, transitions = 0.0, []
    for valve, price in np.random.default_rng(0).random((300, 2)).tolist():
        transitions.append({"action": valve, "next_obs": {"x": (x := 0.5 * x + valve), "price": price}})
    horde.send(transitions)
    learned = horde.predict(AT)
    assert learned["open"] == pytest.approx(1.7, abs=0.05)
    for change in ({"model": {}}, {"signals": {"price": {"known_ahead": True}}}, SUN, SUN, {"remove": {"model": True}}):
        horde.update(change)
        assert horde.predict(AT) == pytest.approx(learned)
        assert (horde.info()["steps"], "model" in horde.info()["spec"]) == (299, "remove" not in change)


def test_default_features_still_follow_the_other_signals():
    horde = gvf.Horde(SPEC)
    features = horde.info()["spec"]["features"]
    horde.update(SUN)
    horde.update({"signals": {"wind": {"known_ahead": True}}})
    assert horde.info()["spec"]["features"] == features
    with pytest.raises(gvf.Conflict, match="features gained"):
        horde.update({"signals": {"level": {}}})


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"actions": None}, "model: it needs the spec's `actions`"),
        ({"signals": {"on": {"indices": 3, "known_ahead": True}}}, "signals.on: expected `known_ahead` on numbers"),
        ({"signals": {"t": {}, "on": {"indices": 3}} | SUN["signals"], "time": "t"}, "none is left to simulate"),
        ({"model": {"signals": ["prise"]}}, "model.signals: unknown signal 'prise'; did you mean 'price'?"),
        ({"signals": {"on": {"indices": 3}}, "model": {"signals": ["on"]}}, "'on' has `indices`"),
        (SUN | {"model": {"signals": ["sun"]}}, "'sun' is `known_ahead`, so it is told and not simulated"),
        (
            {"derived": {"d": {"value": 'prediction("td")'}}, "gvfs": GVFS[2:3], "model": {"signals": ["d"]}},
            "'d' reads the answer of 'td', which cannot be simulated",
        ),
        ({"actions": {"size": 65}}, "model: 65 actions is over its limit of 64"),
        ({"signals": {"x": {"size": 129}}}, "model: 129 readings is over its limit of 128"),
    ],
)
def test_refusals(more, message):
    with pytest.raises(gvf.GvfError, match=re.escape(message)):
        gvf.Horde(SPEC | {"model": {}} | more)
