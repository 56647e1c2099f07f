"""The default learners run as plain Python, so that a debugger can step through them."""

import json
import subprocess
import sys

import numpy as np
import pytest

import gvf
from tests.engine.alarms.plant import eventful
from tests.formats.answers import assert_alike, flattened
from tests.learners.forecast.sites import moves_of, office, site, then, times
from tests.learners.what_if.plants import ON, coming_average, switch
from tests.support import ROOT
from tests.support.processes import clean_environment

FORECASTS = [
    {"name": "average", "ask": {"average": "x", "over": 10}},
    {"name": "value", "ask": {"value": "x", "in": 3}},
    {"name": "chance", "ask": {"chance": "x > 0.6", "within": 5}},
    {"name": "sum until", "cumulant": "x", "gamma": "0 if x > 0.6 else 1"},
]
# Rounding can send a tree's cut another way, so these are checked against the plant.
ON_TREES = [
    {"name": "wait", "ask": {"time_until": "tick == 0"}},
    {"name": "if on", "ask": {"average": "x", "over": 10}, "policy": "on"},
]


def answers():
    spec = {"signals": {"x": {}, "tick": {}}, "actions": ["off", "on"], "policies": {"on": ON}}
    horde, moves = gvf.Horde(spec | {"gvfs": FORECASTS + ON_TREES}), switch(270)
    for k, move in enumerate(moves):
        move["next_obs"]["tick"] = k % 7
    moves[40]["next_obs"]["x"] = 1e30
    moves[60]["terminated"] = True
    horde.send(moves)
    return horde.predict({"x": 0.5, "tick": 5}, detail=True)


def with_rhythms():
    """A day, a cycle, a driver and a meter."""
    t = times(15)
    z = np.cos(np.arange(len(t)) ** 2)
    x = office(t) / 20 + 9 * (np.arange(len(t)) % 21 < 9) + z
    horde = site(then("6h"), {"average": "x", "over": 4}, {"value": "t", "in": 2}, known="z", time_zone="Asia/Tehran")
    return horde.send(moves_of(told="z", t=t, x=x, z=z), detail=True)["predictions"]


def with_alarms():
    layout, sent = eventful(4)
    horde = gvf.Horde(layout)
    horde.send(sent)
    return [[alarm[key] for key in ("signal", "kind", "first", "last")] for alarm in horde.alarms()]


def uncompiled(function):
    program = f"import json, {__name__} as test; print(json.dumps(test.{function.__name__}()))"
    command, environment = [sys.executable, "-W", "error", "-c", program], clean_environment(NUMBA_DISABLE_JIT="1")
    return json.loads(subprocess.check_output(command, cwd=ROOT, env=environment))


def test_alarms_are_alike_with_the_compiler_off():
    assert uncompiled(with_alarms) == with_alarms() != []


def test_rhythms_answer_alike_with_the_compiler_off():
    assert_alike(flattened(uncompiled(with_rhythms)), flattened(with_rhythms()), 1e-4)  # Rings have single precision.


def test_the_defaults_answer_alike_with_the_compiler_off():
    plain, compiled = uncompiled(answers), answers()
    names = [question["name"] for question in FORECASTS]
    assert_alike(*(flattened({name: found[name] for name in names}) for found in (plain, compiled)), 1e-6)
    assert plain["wait"]["value"] == pytest.approx(2, abs=0.25)
    assert plain["if on"]["value"] == pytest.approx(coming_average(0.5, 1.0), abs=0.05)
