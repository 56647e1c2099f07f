"""A horde whose weights show exactly which transitions it learned, and in what order."""

import gvf

SPEC = {
    "signals": {"x": {"range": [0, 1]}},
    "features": [{"kind": "raw", "signals": ["x"]}, {"kind": "bias"}],
    "gvfs": [{"name": "soon", "cumulant": "x", "gamma": 0.5, "learner": {"kind": "td", "alpha": 0.001, "lambda": 0.9}}],
}


def reading(k):
    return {"x": k * 0.618 % 1}


def learned_in_process(numbers):
    """After the readings with these numbers, with a gap wherever one is left out."""
    horde = gvf.Horde(SPEC)
    horde.send([{"next_obs": reading(k), "seq": k} for k in numbers])
    return horde


def assert_learned(horde, numbers):
    expected = learned_in_process(numbers)
    assert horde.info()["steps"] == expected.info()["steps"]
    assert abs(horde.weights("soon") - expected.weights("soon")).max() < 1e-12
