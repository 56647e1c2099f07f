"""Fields out of messages, and topics joined on one clock."""

import math
from types import SimpleNamespace as Message

import numpy as np
import pytest

import gvf
from gvf.readers.fields import Field, Unreadable
from gvf.readers.joining import Joiner
from gvf.spec.validation import validate_spec

SIGNALS = {"fast": {"topic": "/fast", "field": "v"}, "slow": {"topic": "/slow"}}


def joiner(signals=SIGNALS, **more):
    return Joiner(validate_spec({"signals": signals, "time": {"rate": 10}, **more}))


def play(joiner, messages):
    ticks = []
    for time, topic, message in sorted(messages, key=lambda entry: entry[0]):
        ticks += joiner.ticks(time)
        joiner.receive(topic, message, time)
    return ticks


@pytest.mark.parametrize(
    ("path", "message", "value"),
    [
        (None, 3.5, 3.5),
        (None, Message(data=2), 2),
        ("a.b[1].c", {"a": Message(b=[0, {"c": 7}])}, 7),
        ("a.b", {"a.b": 1}, 1),
        ("v[1:3]", {"v": [0, 1, 2, 3]}, [1, 2]),
        ("position.knee", Message(name=["hip", "knee"], position=np.array([1.0, 2.0])), 2),
        ("position[left.knee]", Message(name=["left.knee", "hip"], position=np.array([2.0, 1.0])), 2),
        ("cells.b.volts", {"cells": [{"name": "a", "volts": 1}, {"name": "b", "volts": 4}]}, 4),
    ],
)
def test_a_path_finds_its_value(path, message, value):
    assert Field(path).find(message) == value


@pytest.mark.parametrize("sign", [1, -1])
def test_a_quaternion_gives_the_angles_that_made_it(sign):
    def product(a, b):
        return np.array([a[0] * b[0] - a[1:] @ b[1:], *(a[0] * b[1:] + b[0] * a[1:] + np.cross(a[1:], b[1:]))])

    angles = {"roll": 0.3, "pitch": -1.1, "yaw": 2.9}
    roll, pitch, yaw = (np.r_[np.cos(a / 2), np.sin(a / 2) * np.eye(3)[k]] for k, a in enumerate(angles.values()))
    q = sign * product(yaw, product(pitch, roll))
    for form in (Message(**dict(zip("wxyz", q, strict=True))), q):
        assert {name: Field(f"q.{name}").find({"q": form}) for name in angles} == pytest.approx(angles)


def test_a_lasers_infinity_is_clear_and_its_errors_are_missing():
    scan = Message(ranges=np.array([1, np.inf, -np.inf, 0, np.nan], np.float32), range_min=0.25, range_max=4.0)
    np.testing.assert_equal(Field("ranges").find(scan), [1, 4, 0.25, np.nan, np.nan])
    assert Field("ranges[1]").find(scan) == 4


def test_each_tick_has_each_topics_latest_message():
    fast = [(k / 64, "/fast", {"v": k}) for k in range(200)]
    slow = [(0.3 + k / 2, "/slow", k) for k in range(6)]
    ticks = play(joiner(), fast + slow)
    assert [tick.time for tick in ticks] == pytest.approx(0.35 + np.arange(28) / 10)
    assert [tick.obs for tick in ticks] == [{"fast": int(t.time * 64), "slow": k // 5} for k, t in enumerate(ticks)]
    assert [tick.is_start for tick in ticks] == [True] + [False] * 27
    assert [bool(tick.held) for tick in ticks] == [k % 5 > 0 for k in range(28)]


def test_jitter_repeats_and_drops_no_message():
    times = np.arange(100) / 10 + np.random.default_rng(0).uniform(-0.02, 0.02, 100)
    ticks = play(joiner({"x": {"topic": "/x"}}), [(time, "/x", k) for k, time in enumerate(times)])
    assert [tick.obs["x"] for tick in ticks] == list(range(99))


@pytest.mark.parametrize(("more", "silences"), [({}, {"/slow": 1}), ({"silent_after": {"/slow": 60}}, {})])
def test_a_silent_topic_stops_the_ticks_and_is_named(more, silences):
    fast = [(k / 20, "/fast", {"v": k}) for k in range(200)]
    slow = [(k / 10, "/slow", k) for k in range(100) if not 20 <= k < 70]
    ticks = play(joined := joiner(**more), fast + slow)
    assert joined.silences == silences
    assert any(2.5 < tick.time < 7 for tick in ticks) == (not silences)
    assert sum(tick.is_start for tick in ticks) == 1 + len(silences)


def test_a_sensor_that_wakes_once_after_a_long_silence_is_not_held_for_as_long():
    fast = [(k / 5, "/fast", {"v": k}) for k in range(600)]
    slow = [(k / 10, "/slow", k) for k in (*range(30), 600)]
    ticks = play(joined := joiner(), fast + slow)
    assert joined.silences == {"/slow": 2}
    assert 60 < ticks[-1].time < 62.1


def test_a_jump_of_the_clock_makes_few_ticks():
    messages = [(start + k / 10, "/x", k) for start in (0, 1.7e9) for k in range(10)]
    assert len(play(joiner({"x": {"topic": "/x"}}), messages)) < 30


@pytest.mark.parametrize(
    ("actions", "more", "taken"),
    [
        ({"size": 2}, {"field": ["v", "w"]}, [[0.2, 0], [0, 0.9]]),
        (["go", "turn"], {"field": ["v", "w"], "nearest": {"go": [0.3, 0], "turn": [0, 1]}}, ["go", "turn"]),
        (["go", "turn"], {"field": "name"}, ["go", "turn"]),
    ],
)
def test_a_steps_action_is_the_command_in_force_for_most_of_it(actions, more, taken):
    go, turn = {"v": 0.2, "w": 0, "name": "go"}, {"v": 0, "w": 0.9, "name": "turn"}
    messages = [(k / 10, "/x", k) for k in range(5)] + [(0, "/cmd", go), (0.13, "/cmd", turn), (0.27, "/cmd", go)]
    ticks = play(joiner({"x": {"topic": "/x"}}, actions=actions, action_from={"topic": "/cmd", **more}), messages)
    assert [tick.action for tick in ticks] == [None, taken[0], taken[1], taken[0]]


def test_with_no_command_there_are_ticks_but_no_steps():
    messages = [(k / 10, "/x", k) for k in range(40)] + [(k / 10 + 0.01, "/cmd", 1) for k in range(10, 20)]
    joined = joiner({"x": {"topic": "/x"}}, actions={"size": 1}, action_from={"topic": "/cmd"})
    ticks = play(joined, messages)
    assert [tick.action for tick in ticks] == [None] * 11 + [[1]] * 14 + [None] * 14
    assert all(tick.is_start == (tick.action is None) for tick in ticks)
    assert joined.silences == {"/cmd": 1}


def test_senders_may_share_a_topic_but_a_useless_message_is_named():
    joined = joiner({name: {"topic": "/t", "field": name} for name in ("a", "b")})
    assert play(joined, [(0, "/t", {"a": 1}), (0, "/t", {"b": "ON"}), (0.1, "/t", {"a": math.nan})])[0].obs == {
        "a": 1,
        "b": 1,
    }
    for message, cause in [({"c": 1}, "unknown field 'a'"), ({"a": "high"}, "a number"), ({"a": [1, 2]}, "size: 2")]:
        with pytest.raises(Unreadable, match=cause):
            joined.receive("/t", message, 0.1)


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"action_from": {"topic": "/cmd"}}, "have `actions`"),
        ({"actions": ["go"], "action_from": {"topic": "/cmd", "nearest": {"goo": [1]}}}, "did you mean 'go'"),
        ({"actions": ["go"], "action_from": {"topic": "/cmd", "field": ["v", "w"]}}, "action_from.nearest"),
    ],
)
def test_an_action_source_must_suit_the_actions(more, message):
    with pytest.raises(gvf.InvalidInput, match=message):
        gvf.Horde({"signals": SIGNALS, **more})


def test_a_reading_that_comes_just_after_a_tick_is_new_at_the_next():
    joiner = Joiner(validate_spec({"signals": {"x": {"topic": "x"}}, "time": {"rate": 30}}))
    joiner.receive("x", 0, 1.7e9)
    ticks = []
    for k in range(1, 200):
        time = math.nextafter(joiner.next_tick, math.inf)
        ticks += joiner.ticks(time)
        joiner.receive("x", k, time)
    assert [(tick.obs["x"], tick.held) for tick in ticks] == [(k, frozenset()) for k in range(199)]
