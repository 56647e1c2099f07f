"""A hint's cure works when it is followed to the letter."""

import json
import re

import numpy as np
import pytest

import gvf

WALK = {"signals": {"x": {"range": [0, 1]}}, "actions": ["stay", "move"]}
# Tsitsiklis and Van Roy's w → 2w, seen only on the way up.
UPHILL = {
    "signals": {"x": {}},
    "actions": ["stay", "move"],
    "features": [{"kind": "raw", "signals": ["x"]}],
    "policies": {"p": {"kind": "discrete", "probs": {"move": 1}}},
}


def walk():
    rng = np.random.default_rng(0)
    return [{"next_obs": {"x": rng.random()}, "action": int(rng.integers(2))} for _ in range(600)]


def uphill():
    return [{"obs": {"x": 1}, "next_obs": {"x": 2}, "action": "move", "behavior_prob": 1.0}] * 600


def assert_cured(spec, transitions):
    horde = gvf.Horde(spec)
    horde.send(transitions)
    assert horde.gvf("q")["status"] == "diverged"
    hint = horde.gvf("q")["hint"]
    horde.update(json.loads(re.search(r"the spec (\{.*\})", hint)[1]), replace="replace=true" in hint)
    if "reset it" in hint:
        assert horde.gvf("q")["hint"] == "It diverged before its spec was changed. Reset it."
        horde.reset_gvf("q")
    horde.send(transitions)
    assert (horde.gvf("q")["status"], horde.predictions()["q"] is None) == ("learning", False), hint


@pytest.mark.parametrize(
    "learner",
    [
        {"alpha": 5},
        {"kind": "gtd", "beta": 50},
        {"kind": "etd", "alpha": 1},
        {"kind": "to-td", "alpha": 9},
        {"kind": "u-td", "u0": 0.01, "eta": 0.9},
        {"kind": "retrace", "alpha": 7},
    ],
    ids=str,
)
def test_steps_that_are_too_large(learner):
    question = {"name": "q", "cumulant": "x", "gamma": 0.9, "learner": learner}
    assert_cured(
        WALK | {"behavior": {"kind": "discrete", "probs": {"stay": 0.5, "move": 0.5}}, "gvfs": [question]}, walk()
    )


@pytest.mark.parametrize(
    "learner", [{"kind": "td"}, {"kind": "td", "alpha": 0.1}, {"kind": "retrace"}, {"kind": "gtd"}], ids=str
)
def test_a_learner_that_is_unstable_off_policy(learner):
    question = {"name": "q", "cumulant": 1, "gamma": 0.99, "policy": "p", "learner": learner}
    assert_cured(UPHILL | {"gvfs": [question]}, uphill() * 2)


def test_an_absurd_reading():
    transitions = walk()
    transitions[300]["next_obs"]["x"] = 3.4e38
    assert_cured(
        WALK | {"gvfs": [{"name": "q", "cumulant": "x", "gamma": 0.9, "learner": {"kind": "td"}}]}, transitions
    )
