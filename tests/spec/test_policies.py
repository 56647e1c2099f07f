import math

import pytest

import gvf
from tests.support.hordes import counter

DISCRETE = {"actions": ["a", "b", "c"]}
CONTINUOUS = {"actions": {"size": 2}}


def ratio(policy, spec, **transition):
    """One step from zero weights with α = 1 and a cumulant of 1 leaves θ = ρ."""
    horde = gvf.Horde(counter(cumulant=1, policy="target") | spec | {"policies": {"target": policy}})
    value = horde.step({"x": 99}, obs={"x": 0.25}, **transition)["y"]
    return None if horde.gvf("y")["stats"]["skipped"] else value


def discrete(**probs):
    return {"kind": "discrete", "probs": probs}


def density(x, mean, std):
    return math.exp(-(((x - mean) / std) ** 2) / 2) / (std * math.sqrt(2 * math.pi))


def test_discrete_policies_see_the_state_that_the_action_was_taken_in():
    spec = DISCRETE | {"behavior": discrete(a=0.5, b=0.3, c=0.2)}
    target = discrete(a="x", b="1 - x")
    assert [ratio(target, spec, action=action) for action in ("a", "b", "c", 1)] == [0.5, 2.5, 0, 2.5]
    assert ratio(target, spec, action="a", behavior_prob=0.125) == 2


def test_gaussian():
    target = {"kind": "gaussian", "mean": ["x", 1], "std": 0.5}
    pi = density(0.1, 0.25, 0.5) * density(0.7, 1, 0.5)
    assert ratio(target, CONTINUOUS, action=[0.1, 0.7], behavior_prob=3) == pytest.approx(pi / 3)
    spec = CONTINUOUS | {"behavior": {"kind": "gaussian", "mean": 0, "std": [1, 2]}}
    assert ratio(target, spec, action=[0.1, 0.7]) == pytest.approx(pi / density(0.1, 0, 1) / density(0.7, 0, 2))


def test_densities_too_small_for_a_float_still_give_their_ratio():
    policy = {"kind": "gaussian", "mean": 0, "std": 0.01}
    assert ratio(policy, CONTINUOUS | {"behavior": policy}, action=[5, 5]) == 1


def test_when_needs_no_behaviour():
    policy = {"kind": "when", "condition": 'action in ["a", "b"] and x < 1'}
    assert [ratio(policy, DISCRETE, action=action) for action in "abc"] == [1, 1, 0]
    assert ratio({"kind": "when", "condition": "action[0] > 0"}, CONTINUOUS, action=[0.3, 0]) == 1


@pytest.mark.parametrize(
    ("policy", "spec", "transition"),
    [
        (discrete(a="x", b="x"), DISCRETE, {"action": "a", "behavior_prob": 1}),
        (discrete(a="1 + x", b="-x"), DISCRETE, {"action": "a", "behavior_prob": 1}),
        (discrete(a=1), DISCRETE | {"behavior": discrete(b=1)}, {"action": "a"}),
        ({"kind": "gaussian", "mean": 0, "std": "-x"}, CONTINUOUS, {"action": [0, 0], "behavior_prob": 1}),
    ],
)
def test_a_probability_out_of_range_at_run_time_skips_the_step(policy, spec, transition):
    assert ratio(policy, spec, **transition) is None
