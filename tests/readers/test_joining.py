"""Fields out of messages, and topics joined on one clock."""

import itertools
import math
from types import SimpleNamespace as Message

import numpy as np
import pytest

import gvf
from gvf.readers.fields import Field, Unreadable
from gvf.readers.joining import Joiner
from gvf.spec.topics import UNAVAILABLE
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


def held_until(ticks, name):
    """The time of the last tick that has a reading."""
    return max(tick.time for tick in ticks if tick.obs[name] != UNAVAILABLE)


def beside_a_fast_topic(times, values=None, seconds=100, **more):
    fast = [(k / 10, "/fast", {"v": k}) for k in range(int(10 * seconds))]
    slow = [(time, "/slow", value) for time, value in zip(times, values or itertools.count(2), strict=False)]
    return play(joiner(**more), fast + slow)


@pytest.mark.parametrize(("more", "silences"), [({}, {"/slow": 1}), ({"silent_after": {"/slow": 60}}, {})])
def test_a_steady_topic_that_falls_silent_is_missing_and_stops_no_other(more, silences):
    fast = [(k / 20, "/fast", {"v": k}) for k in range(200)]
    slow = [(k / 10, "/slow", k) for k in range(100) if not 30 <= k < 70]
    ticks = play(joined := joiner(**more), fast + slow)
    assert joined.silences == silences
    assert {tick.obs["slow"] for tick in ticks if 3.5 < tick.time < 7} == {UNAVAILABLE if silences else 29}
    assert [tick.is_start for tick in ticks] == [True] + [False] * (len(ticks) - 1)
    assert ticks[-1].obs["slow"] >= 98


def test_a_topic_that_has_not_spoken_is_missing_and_delays_only_the_start():
    ticks = beside_a_fast_topic([50])
    assert ticks[0].time < 0.6
    assert all(tick.obs["slow"] == (2 if tick.time > 50 else UNAVAILABLE) for tick in ticks)


@pytest.mark.parametrize(
    ("times", "values"),
    [
        pytest.param([0], ["ON"], id="once"),
        pytest.param([0, 0.01, 0.02, 0.03, 0.04, 0.05], ["ON"] * 6, id="a radio that repeats itself"),
        pytest.param([k / 10 for k in range(20)], None, id="a knob that is turned"),
        pytest.param([k / 1000 for k in range(200)], None, id="a fast encoder"),
        pytest.param([20 * j + k / 10 for j in range(3) for k in range(12)], None, id="bursts"),
        pytest.param(range(30), [0, 1] * 15, id="a contact that a machine works"),
        pytest.param([0, 3, 4.5, 11, 13, 21, 22.2, 27, 39, 41], None, id="a thermometer with a deadband"),
    ],
)
def test_a_topic_that_reports_on_change_holds(times, values):
    ticks = beside_a_fast_topic(times, values, seconds=300)
    assert UNAVAILABLE not in {tick.obs["slow"] for tick in ticks}
    assert ticks[-1].time > 299


@pytest.mark.parametrize(
    ("times", "patience"),
    [
        pytest.param([k / 10 for k in range(30)], 0.5, id="fast"),
        pytest.param(np.random.default_rng(0).uniform(0, 5, 100).tolist(), 0.8, id="fast and uneven"),
        pytest.param([k + k % 2 / 50 for k in range(12)], 4.1, id="about a second"),
        pytest.param([20 * k + k % 3 for k in range(6)], 84, id="slow"),
        pytest.param([5 * k for k in range(12) if k not in (2, 6)], 40, id="slow, with lost messages"),
        pytest.param([4 * j + k / 1000 for j in range(7) for k in range(40)], 16, id="in batches"),
        pytest.param([12 * j + k for j in range(10) for k in (0, 2)], 40, id="twice in each cycle"),
    ],
)
def test_a_steady_topic_is_missing_after_a_few_of_its_gaps(times, patience):
    ticks = beside_a_fast_topic(sorted(times), seconds=300)
    assert patience / 2 < held_until(ticks, "slow") - max(times) <= patience
    assert UNAVAILABLE not in {tick.obs["slow"] for tick in ticks if 1 < tick.time < max(times)}


def test_a_sensor_that_wakes_once_after_a_long_silence_is_not_held_for_as_long():
    readings = [*range(30), 600]
    assert 60 < held_until(beside_a_fast_topic([k / 10 for k in readings], readings), "slow") < 62.1


@pytest.mark.parametrize(
    ("values", "is_held"),
    [
        pytest.param([k / 3 for k in range(100)], True, id="a valve"),
        pytest.param([k + 30 * (k >= 50) for k in range(100)], False, id="it changed unheard"),
        pytest.param([k - (k == 9) for k in range(100)], False, id="it repeats itself"),
    ],
)
def test_long_bursts_are_known_once_a_reading_goes_on_from_where_it_stopped(values, is_held):
    ticks = beside_a_fast_topic([start + k / 10 for start in (0, 30) for k in range(50)], values)
    assert (held_until(ticks, "slow") > 40) == is_held


def moves(gap, count, ending=()):
    """A valve that opens and closes, and is at rest for most of 200 s."""
    positions = [*range(2, 2 + count), *ending], [*range(count, 0, -1), *ending]
    times = [200 * move + gap * k for move in range(2) for k in range(len(positions[0]))]
    return times, [*positions[0], *positions[1]]


WARMING = [*(30 * k for k in range(20)), *(1000 + 30 * k for k in range(20))], [(200 + k) / 10 for k in range(40)]
UNEVEN = [0.5 * k + 200 * (k >= 21) for k in range(42)], [k**1.1 for k in (*range(2, 22), 21, *range(22, 42), 41)]
MOTION = [*range(0, 80, 10), 100], ["ON"] * 8 + ["OFF"]


@pytest.mark.parametrize(
    ("times", "values"),
    [moves(2, 20), UNEVEN, WARMING, MOTION],
    ids=["a slow valve", "a valve that repeats where it ends", "a polled thermometer", "a motion sensor"],
)
def test_a_topic_that_looked_steady_while_it_changed_holds_once_it_has_shown_that(times, values):
    signals = {"slow": SIGNALS["slow"]}
    joined = Joiner(validate_spec({"signals": signals, "time": {"rate": 0.1}}))
    play(joined, [(time, "/slow", value) for time, value in zip(times, values, strict=True)])
    assert len(list(joined.ticks(times[-1] + 5000))) == pytest.approx(500, abs=1)


@pytest.mark.parametrize("digits", [1, 9], ids=["coarse, and so repeating", "fine"])
def test_a_steady_sensor_that_was_away_once_is_still_missed_the_next_time(digits):
    times = [*range(0, 600, 2), *range(2000, 2100, 2)]
    values = np.round(20 + np.random.default_rng(0).normal(0, 0.1, len(times)), digits).tolist()
    assert held_until(beside_a_fast_topic(times, values, seconds=2200), "slow") < 2150


def test_silent_after_ends_the_hold_of_a_topic_that_spoke_once():
    assert held_until(beside_a_fast_topic([0], silent_after={"/slow": 20}), "slow") == pytest.approx(19.95)


@pytest.mark.parametrize("missing", ["reject", "hold"])
@pytest.mark.parametrize("word", ["unavailable", "Unknown", "nan", "NULL", "offline", None, math.nan])
@pytest.mark.parametrize("form", [lambda word: word, lambda word: {"a": word}, lambda word: {"a": {"b": word}}])
def test_words_for_no_reading_end_the_hold_at_once(missing, word, form):
    signals = SIGNALS | {"slow": {"topic": "/slow", "field": "a.b", "missing": missing}}
    values = [{"a": {"b": 5}}, form(word), {"a": {"b": 6}}]
    ticks = beside_a_fast_topic([0, 1, 2], values, 3, signals=signals, silent_after={"/slow": 3600})
    assert [tick.obs["slow"] for tick in ticks] == [5] * 10 + [UNAVAILABLE] * 10 + [6] * 9


@pytest.mark.parametrize(("missing", "second"), [("reject", UNAVAILABLE), ("hold", 2)])
def test_part_of_a_vector_is_held_only_if_the_spec_says_so(missing, second):
    signals = SIGNALS | {"slow": {"topic": "/slow", "size": 2, "missing": missing}}
    ticks = beside_a_fast_topic([0, 0.1, 0.2], [[1, 2], [3, "unknown"], [None, None]], 0.4, signals=signals)
    assert [tick.obs["slow"] for tick in ticks] == [[1, 2], [3, second], UNAVAILABLE]


@pytest.mark.parametrize(("message", "is_held"), [({"v": "jammed"}, False), ("error", False), ({"battery": 9}, True)])
def test_a_value_that_cannot_be_read_ends_the_hold_but_another_field_does_not(message, is_held):
    joined = joiner({"x": {"topic": "/x", "field": "v"}})
    joined.receive("/x", {"v": 1}, 0)
    with pytest.raises(Unreadable):
        joined.receive("/x", message, 0)
    assert len(list(joined.ticks(10))) == (100 if is_held else 5)


def test_a_command_that_is_sent_on_a_change_holds_until_it_is_unavailable():
    messages = [(k / 10, "/x", k) for k in range(400)] + [(0, "/cmd", "none"), (30, "/cmd", "unavailable")]
    ticks = play(joiner({"x": {"topic": "/x"}}, actions=["none", "heat"], action_from={"topic": "/cmd"}), messages)
    assert [tick.action for tick in ticks] == [None] + ["none"] * 299 + [None] * 99


def test_held_values_outlive_the_last_steady_topic_but_not_for_ever():
    ticks = play(joined := joiner(), [(0, "/slow", 1), *((k / 10, "/fast", {"v": k}) for k in range(50))])
    assert [*ticks, *joined.ticks(3000)][-1].time == pytest.approx(305, abs=0.2)


@pytest.mark.parametrize("is_steady", [False, True])
def test_a_reset_of_the_clock_keeps_what_is_latched_and_drops_what_is_streamed(is_steady):
    joined = joiner(SIGNALS | {"x": {"topic": "/x"}}, silent_after={"/slow": 10})
    play(joined, [(0, "/slow", 7), *((k / 10, "/x", k) for k in range(50 if is_steady else 10))])
    joined.jump(5, 0)
    ticks = play(joined, [(k / 10, "/fast", {"v": k}) for k in range(100)])
    assert (ticks[0].is_start, ticks[0].obs["slow"], ticks[0].obs["x"]) == (True, 7, UNAVAILABLE)
    assert held_until(ticks, "slow") == pytest.approx(4.95)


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
    assert play(joined, [(0, "/t", {"a": 1}), (0, "/t", {"b": "ON"}), (0.1, "/t", {"a": 2})])[0].obs == {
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


@pytest.mark.parametrize(("word", "value"), [("ON", 1), ("off", 0), ("OPEN", 1), ("Closed", 0)])
def test_a_contacts_word_is_a_number(word, value):
    ticks = play(joiner({"window": {"topic": "/w"}}), [(0, "/w", word), (0.1, "/w", word)])
    assert ticks[0].obs == {"window": value}


@pytest.mark.parametrize(
    ("field", "message"),
    [
        (None, {"pump": 2, "valve": 0.5, "by": "me"}),
        ("set", Message(set=Message(pump=2, valve=0.5))),
        (["set.pump", "set.valve"], {"set": {"pump": 2, "valve": 0.5}}),
        (["b", "a"], {"a": 2, "b": 0.5}),
        (None, Message(data=[0.5, 2])),
    ],
)
def test_a_command_gives_named_actions(field, message):
    actions = {"actions": {"valve": {}, "pump": {}}, "action_from": {"topic": "/cmd", "field": field}}
    joined = joiner({"slow": {"topic": "/slow"}}, **actions)
    ticks = play(joined, [(0, "/cmd", message), (0, "/slow", 1), (0.25, "/slow", 2)])
    assert ticks[-1].action == [0.5, 2]
