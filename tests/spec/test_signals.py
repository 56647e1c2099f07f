"""What a signal says of itself, and which signals the default features leave to the clock."""

import math

import pytest

import gvf

QUESTION = [{"name": "q", "cumulant": "x", "gamma": 0.5}]


def featured(horde):
    return [name for block in horde.info()["spec"]["features"] for name in block.get("signals", ())]


def test_a_spec_without_the_optional_keys_is_stored_without_them():
    spec = gvf.Horde({"signals": {"x": {}}, "derived": {"y": {"value": "2 * x"}}}).info()["spec"]
    assert spec["signals"] == {"x": {"missing": "reject", "feature": True}}
    assert spec["derived"] == {"y": {"value": "2 * x", "feature": True}}


def test_units_and_addresses_change_with_nothing_lost():
    horde = gvf.Horde({"signals": {"x": {}}, "gvfs": QUESTION})
    horde.send([{"next_obs": {"x": math.sin(i)}} for i in range(50)])
    before = horde.predict({"x": 0.5})
    horde.update({"signals": {"x": {"unit": "m", "topic": "/range", "field": "range"}}})
    assert horde.info()["spec"]["signals"]["x"]["unit"] == "m"
    assert horde.predict({"x": 0.5}) == before


def test_wraps_needs_a_range_and_changes_what_was_learned():
    with pytest.raises(gvf.InvalidInput, match="`wraps` needs the `range`"):
        gvf.Horde({"signals": {"x": {"wraps": True}}})
    horde = gvf.Horde({"signals": {"x": {"range": [0, 360]}}, "gvfs": QUESTION})
    horde.update({"signals": {"x": {"wraps": False}}})
    with pytest.raises(gvf.Conflict, match="'x'"):
        horde.update({"signals": {"x": {"wraps": True}}})


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("pi", math.pi),
        ("atan2(v[1], v[0])", math.atan2(-4, 3)),
        ("tanh(v[0])", math.tanh(3)),
        ("norm(v)", 5),
        ("norm(v[1])", 4),
        ("norm(v, 12)", 13),
    ],
)
def test_functions(expression, value):
    question = {"name": "q", "cumulant": expression, "gamma": 0, "learner": {"kind": "td", "alpha": 1}}
    horde = gvf.Horde({"signals": {"v": {"size": 2}}, "features": [{"kind": "bias"}], "gvfs": [question]})
    assert horde.send([{"next_obs": {"v": [3, -4]}}] * 3)["predictions"]["q"] == pytest.approx(value)


def test_a_signal_named_pi_comes_first():
    question = {"name": "q", "cumulant": "2 * pi", "gamma": 0, "learner": {"kind": "td", "alpha": 1}}
    horde = gvf.Horde({"signals": {"pi": {}}, "features": [{"kind": "bias"}], "gvfs": [question]})
    assert horde.send([{"next_obs": {"pi": 1}}] * 3)["predictions"]["q"] == 2


@pytest.mark.parametrize(
    ("more", "features"),
    [
        ({"time": "t / 1e9"}, ["x", "v"]),
        ({"time": "s", "derived": {"s": {"value": "t / 1e9"}, "hour": {"value": "s / 3600 % 24"}}}, ["x", "v", "hour"]),
        ({"time": "v[1] + v[-1] / 1e9"}, ["x", "t", "obs['v'][0:1]", "obs['v'][2:3]"]),
    ],
)
def test_the_clock_is_no_default_feature(more, features):
    assert featured(gvf.Horde({"signals": {"x": {}, "t": {}, "v": {"size": 4}}} | more)) == features


def test_a_horde_stored_with_a_feature_on_its_clock_keeps_it():
    spec = {"signals": {"x": {}, "t": {}}, "time": "t / 1e9", "gvfs": QUESTION}
    horde = gvf.Horde(spec | {"features": gvf.Horde({"signals": spec["signals"]}).info()["spec"]["features"]})
    horde.update(spec)
    assert featured(horde) == ["x", "t"]
    horde.update({"signals": {"y": {}}}, replace=True)
    assert featured(horde) == ["x", "y"]
