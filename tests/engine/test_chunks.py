"""Results do not depend on how transitions are cut into requests and chunks."""

import numpy as np
import pytest

import gvf


def spec_for(kind):
    learner = {"kind": kind, "lambda": "0.9 if x > 0.2 else 0.3"}
    return {
        "signals": {"x": {"range": [0, 1]}, "y": {"missing": "hold"}},
        "actions": ["a", "b"],
        "policies": {"mostly_a": {"kind": "discrete", "probs": {"a": 0.7, "b": 0.3}}},
        "gvfs": [
            {"name": "plain", "cumulant": "reward + y - prev.y", "gamma": 0.9, "learner": learner},
            {"name": "off", "cumulant": "x", "gamma": "0.8 * (x < 0.9)", "policy": "mostly_a", "learner": learner},
            {"name": "skips", "cumulant": "log(x - 0.1)", "gamma": 0.5, "learner": learner},
            {"name": "diverges", "cumulant": "x", "gamma": 0.9, "learner": {"kind": "td", "alpha": 0.2}},
        ],
    }


def transitions(count):
    rng = np.random.default_rng(0)
    for t in range(count):
        obs = {"x": 0.5 + 0.5 * np.sin(t / 20), "y": None if rng.random() < 0.1 else np.cos(t / 30)}
        action = {"action": "ab"[rng.integers(2)], "behavior_prob": 0.5, "reward": rng.random()}
        yield {"next_obs": obs, "terminated": t == 400, "truncated": t == 650, **action}


@pytest.mark.parametrize("kind", ["td", "etd", "gtd", "wis-gtd"])
def test_a_batch_equals_single_steps_to_the_bit(kind):
    batched, single, sent = gvf.Horde(spec_for(kind)), gvf.Horde(spec_for(kind)), list(transitions(900))
    for start in range(0, 900, 300):
        reply = batched.send(sent[start : start + 300], reply="each")
        assert reply["each"] == [single.send([one])["predictions"] for one in sent[start : start + 300]]

    assert batched.gvf("diverges")["status"] == single.gvf("diverges")["status"] == "diverged"
    assert batched.gvf("skips")["stats"]["skipped"] > 0
    for name in ("plain", "off", "skips"):
        assert batched.gvf(name) == single.gvf(name)
        np.testing.assert_array_equal(batched.weights(name), single.weights(name))
