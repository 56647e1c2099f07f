"""What a transition means. Every test runs in process and against a server."""

import datetime
import math

import numpy as np
import pytest

import gvf
from tests.support.hordes import ROBOT, assert_same_weights, counter, feed, robot_transitions

# Tabular TD(1) with γ = 1 and α = 1 over the states 0 to 3: a weight shows which rewards its trace reached.
CHAIN = {
    "signals": {"x": {"range": [0, 3]}},
    "features": [{"kind": "one-hot", "signals": ["x"]}],
    "gvfs": [{"name": "y", "cumulant": "reward", "gamma": 1, "learner": {"kind": "td", "alpha": 1, "lambda": 1}}],
}


def test_the_first_message_only_starts_the_stream(make_horde):
    horde = make_horde(counter())
    assert horde.send(feed(5)) == {"steps": 0, "seq": 1, "learned": 0, "duplicates": 0, "predictions": {"y": 0}}
    assert horde.send(feed(7)) == {"steps": 1, "seq": 2, "learned": 1, "duplicates": 0, "predictions": {"y": 7}}


def test_a_prediction_is_the_discounted_sum(make_horde):
    horde = make_horde(counter(gamma=0.75, learner={"kind": "td"}))
    assert horde.send(feed(*[2] * 1000))["predictions"]["y"] == pytest.approx(8)


def test_terminal_adds_its_share_of_the_ending(make_horde):
    horde = make_horde(counter(gamma=0.75, terminal="100 * x"))
    assert horde.step({"x": 2}, obs={"x": 0})["y"] == 2 + 0.25 * 200
    assert horde.step({"x": 2}, terminated=True)["y"] == 2 + 200


def test_a_batch_equals_one_by_one(make_horde):
    batched, single = make_horde(ROBOT), make_horde(ROBOT)
    transitions = robot_transitions(80)
    reply = batched.send(transitions, reply="each")
    assert reply["each"] == [single.step(**transition) for transition in transitions]
    assert reply["predictions"] == reply["each"][-1] == batched.predictions()
    assert "predictions" not in batched.send([], reply="none")


@pytest.mark.parametrize(
    ("first", "second", "weights"),
    [
        ({}, {}, [1, 1, 0, 0]),
        ({}, {"obs": {"x": 1}}, [1, 1, 0, 0]),
        ({}, {"obs": {"x": 3}}, [0, 0, 0, 1]),
        ({"terminated": True}, {"obs": {"x": 1}}, [0, 1, 0, 0]),
        ({"truncated": True}, {"obs": {"x": 1}}, [0, 1, 0, 0]),
        ({"truncated": True}, {}, [0, 0, 0, 0]),
        ({"seq": 1}, {"seq": 3, "obs": {"x": 1}}, [0, 1, 0, 0]),
        ({"seq": 1}, {"seq": 3}, [0, 0, 0, 0]),
    ],
)
def test_what_breaks_a_trace(make_horde, first, second, weights):
    horde = make_horde(CHAIN)
    horde.send([{"obs": {"x": 0}, "next_obs": {"x": 1}} | first, {"next_obs": {"x": 2}, "reward": 1} | second])
    assert horde.weights("y").tolist() == weights


@pytest.mark.parametrize(
    ("ending", "value"), [({"truncated": True}, 5), ({"terminated": True}, 0), ({"terminated": 1, "truncated": 1}, 0)]
)
def test_only_truncation_bootstraps(make_horde, ending, value):
    horde = make_horde(CHAIN)
    horde.step({"x": 2}, obs={"x": 1}, reward=5, terminated=True)
    horde.step({"x": 1}, obs={"x": 0}, **ending)
    assert horde.weights("y")[0] == value


def test_streams_share_weights_and_keep_their_own_traces(make_horde):
    horde = make_horde(CHAIN)
    horde.step({"x": 1}, obs={"x": 0}, stream="a")
    horde.step({"x": 3}, obs={"x": 2}, stream="b")
    assert horde.step({"x": 0}, reward=1, stream="a") == horde.predictions("a") == {"y": 1}
    assert horde.weights("y").tolist() == [1, 1, 0, 0]
    assert {name: stream["seq"] for name, stream in horde.info()["streams"].items()} == {"a": 2, "b": 1}
    horde.drop_stream("b")
    assert list(horde.info()["streams"]) == ["a"]
    with pytest.raises(gvf.NotFound, match="'b'"):
        horde.predictions("b")


def test_a_seq_that_was_learned_is_skipped(make_horde):
    horde = make_horde(counter())
    numbered = [{"seq": seq, "next_obs": {"x": seq}} for seq in range(4)]
    horde.send(numbered[:2])
    reply = horde.send([*numbered[1:], numbered[3]], reply="each")
    assert (reply["learned"], reply["duplicates"], reply["seq"]) == (2, 2, 3)
    assert reply["each"] == [None, {"y": 2}, {"y": 3}, None]
    assert horde.send(numbered)["predictions"] == {"y": 3}


@pytest.mark.parametrize("paused", [True, False], ids=["paused", "learn-false"])
def test_without_learning_predictions_advance_and_traces_clear(make_horde, paused):
    horde = make_horde(CHAIN)
    horde.step({"x": 1}, obs={"x": 0}, reward=4)
    if paused:
        horde.pause()
    assert horde.info()["paused"] == paused
    assert [horde.step({"x": x}, reward=9, learn=paused) for x in (0, 2)] == [{"y": 4}, {"y": 0}]
    horde.resume()
    horde.step({"x": 3}, reward=1)
    assert (horde.weights("y").tolist(), horde.info()["steps"]) == ([4, 0, 1, 0], 2)


def test_predicting_changes_nothing(make_horde):
    asked, left_alone = make_horde(ROBOT), make_horde(ROBOT)
    for transition in robot_transitions(40):
        given = asked.step(**transition)
        assert asked.predict(transition["next_obs"]) == pytest.approx(given)
        assert list(asked.predict({"front": 1, "bump": 0}, gvfs=["front"])) == ["front"]
        left_alone.step(**transition)
    assert_same_weights(asked, left_alone, tolerance=0)


def test_missing_readings_hold_element_by_element(make_horde):
    signals = {"x": {"size": 2, "missing": "hold", "range": [0, 9]}}
    horde = make_horde(counter(cumulant="10 * x[0] + x[1]") | {"signals": signals})
    sent = [{"x": [1, 2]}, {"x": [None, 3]}, {"x": [4, math.nan]}, {}, {"x": None}, {"x": [math.inf, -math.inf]}]
    assert [horde.step(obs)["y"] for obs in sent] == [0, 13, 43, 43, 43, 90]


def test_numpy_values_and_undeclared_keys(make_horde):
    signals = {"x": {}, "v": {"size": 2}, "on": {}, "coded": {"indices": 9}}
    horde = make_horde(
        counter(cumulant="x + v[1] + on + reward + action") | {"signals": signals, "actions": ["a", "b"]}
    )
    obs = {"x": np.float32(0.5), "v": np.arange(2), "on": np.True_, "coded": np.array([8, 2], np.uint8)}
    obs |= {"when": datetime.date(2020, 1, 1), 7: object()}
    assert horde.step(obs, obs=obs, action=np.int64(1), reward=np.float64(2), terminated=np.False_) == {"y": 5.5}
    assert horde.predict(obs) == {"y": 5.5}


def test_one_gvf_with_an_invalid_number_skips_alone(make_horde):
    spec = counter()
    spec["gvfs"] += [
        spec["gvfs"][0] | {"name": "log", "cumulant": "log(x)"},
        {"name": "g", "cumulant": 1, "gamma": "x"},
    ]
    horde = make_horde(spec)
    predictions = horde.send(feed(1, 1, -1, 0.5, -3))["predictions"]
    assert (predictions["y"], predictions["log"]) == (-3, pytest.approx(math.log(0.5)))
    stats = {known["name"]: known["stats"] for known in horde.gvfs()}
    assert [stats[name]["skipped"] for name in ("y", "log", "g")] == [0, 2, 2]
    assert "cumulant" in stats["log"]["skip_reason"]
    assert "gamma" in stats["g"]["skip_reason"]


def test_steps_on_either_side_of_a_refused_one_are_not_joined(make_horde):
    horde = make_horde(counter(cumulant="x - prev.x"))
    horde.send(feed(0, 1))
    with pytest.raises(gvf.InvalidInput):
        horde.step({"x": math.nan})
    assert [horde.step({"x": x})["y"] for x in (3, 4)] == [1, 1]


def test_numbering_goes_on_from_a_seq_of_the_users(make_horde):
    reply = make_horde(counter()).send(feed(1, seq=100) + feed(2, 3))
    assert (reply["learned"], reply["seq"]) == (2, 102)


@pytest.mark.parametrize("at", [0, 1, 500])
def test_a_glitch_does_not_stall_default_step_sizes(make_horde, at):
    horde = make_horde(counter(cumulant=1, gamma=0.5, learner=None) | {"features": None})
    readings = np.random.default_rng(0).random(1500)
    readings[at] = 65535
    assert horde.send(feed(*readings))["predictions"]["y"] == pytest.approx(2, abs=0.05)


def test_a_skip_clears_the_trace(make_horde):
    horde = make_horde(CHAIN | {"gvfs": [CHAIN["gvfs"][0] | {"cumulant": "sqrt(reward)"}]})
    horde.send(feed(0, 1) + feed(2, reward=-1) + feed(3, reward=1))
    assert horde.weights("y").tolist() == [0, 0, 1, 0]


GOOD = {"front": 1, "left": 1, "bump": 0, "v": [0, 0], "coded": [1]}


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"next_obs": None}, [".next_obs", "mapping"]),
        ({"next_obs": GOOD | {"front": "far"}}, [".next_obs.front", "'far'", "a number"]),
        ({"next_obs": GOOD | {"front": None}}, [".next_obs.front", "null", "missing: hold"]),
        ({"next_obs": GOOD | {"front": math.nan}}, [".next_obs.front", "nan"]),
        ({"next_obs": GOOD | {"front": math.inf}}, [".next_obs.front", "inf", "finite"]),
        ({"next_obs": {"Front": 1}}, [".next_obs.front", "'Front'"]),
        ({"next_obs": GOOD | {"v": [1, 2, 3]}}, [".next_obs.v", "2 numbers", "3 values"]),
        ({"next_obs": GOOD | {"v": "ab"}}, [".next_obs.v", "'ab'"]),
        ({"next_obs": GOOD | {"v": [1, [2]]}}, [".next_obs.v[1]", "[2]"]),
        ({"next_obs": GOOD | {"coded": [0, 1, 4]}}, [".next_obs.coded[2]", "0 to 3", "got 4"]),
        ({"next_obs": GOOD | {"coded": [0, 1, -1]}}, [".next_obs.coded[2]", "-1"]),
        ({"next_obs": GOOD | {"coded": [1.5]}}, [".next_obs.coded[0]", "1.5"]),
        ({"next_obs": GOOD | {"coded": [True, False, False, True]}}, [".next_obs.coded[0]", "True"]),
        ({"obs": 3}, [".obs", "got 3"]),
        ({"action": "froward"}, [".action", "did you mean 'forward'"]),
        ({"action": 2}, [".action", "forward, turn"]),
        ({"behavior_prob": 0}, [".behavior_prob", "got 0"]),
        ({"behavior_prob": 1.5}, [".behavior_prob", "1.5"]),
        ({"reward": math.inf}, [".reward", "inf"]),
        ({"terminated": "yes"}, [".terminated", "'yes'"]),
        ({"seq": -1}, [".seq", "-1"]),
        ({"terminate": True}, ["did you mean 'terminated'"]),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_a_bad_transition_refuses_its_whole_batch(make_horde, fields, words):
    signals = ROBOT["signals"] | {"v": {"size": 2}, "coded": {"indices": 4}}
    horde = make_horde(ROBOT | {"signals": signals, "behavior": None})
    good = {"obs": GOOD, "action": "forward", "behavior_prob": 0.5, "next_obs": GOOD}
    with pytest.raises(gvf.InvalidInput) as refusal:
        horde.send([good, good | fields])
    assert [word for word in ["transitions[1]", *words] if word not in str(refusal.value)] == [], str(refusal.value)
    assert (horde.info()["steps"], horde.info()["streams"]) == (0, {})
    assert not horde.weights("front").any()
    assert horde.send([good])["learned"] == 1
