"""How a change becomes normal, and what an alarm does to answers."""

import numpy as np
import pytest

import gvf
from tests.engine.alarms.plant import SEEDS, moves, readings, since, spec, steps_in_alarm, watching

GVFS = [
    {"name": "flow", "ask": {"value": "flow", "in": 3}},
    {"name": "air", "ask": {"average": "air", "over": 5}},
    {"name": "wait", "ask": {"time_until": "flow > 11"}},
    {"name": "td", "cumulant": "flow", "gamma": 0.5, "learner": {"kind": "td"}},
]


@SEEDS
def test_a_lasting_change_becomes_normal_and_the_sensor_is_watched_again(seed):
    rows = readings(4600, seed)
    rows[1000:, 2] += 5
    rows[4500:, 2] += np.random.default_rng(seed).normal(size=100) * 2
    horde = watching(rows)
    [alarm] = since(horde, 1000, 2000)
    assert (alarm["first"], alarm["last"], alarm["ending"]) == (1000, 1999, "became normal")
    assert "became normal" in alarm["reason"]
    assert steps_in_alarm(horde, 2000, 4500) < 50 < steps_in_alarm(horde, 4500, 4600)


def test_a_later_fault_does_not_become_normal_along_with_an_old_one():
    rows = readings(2100)
    rows[1000:, 2] += 5
    rows[1900:, 0] += 15
    assert [(alarm["signal"], alarm["first"]) for alarm in since(watching(rows), 1000)] == [
        ("air", 1000),
        ("flow", 2001),
    ]


@pytest.mark.parametrize("after", [1, 5, 100])
def test_acknowledge_makes_a_shift_normal_and_the_others_stay_watched(after):
    rows = readings(2600)
    rows[1000:, 2] += 5
    rows[1200:1220, 0] += 15
    horde = watching(rows[: 1000 + after])
    horde.acknowledge(horde.alarms()[-1]["id"])
    ended = horde.alarms()[-1]
    assert (ended["last"], ended["ending"]) == (999 + after, "acknowledged")
    horde.send(moves(rows[1000 + after :]))
    assert [alarm["signal"] for alarm in since(horde, 1001, 1300)] == ["flow"]
    assert steps_in_alarm(horde, 1300, 2600) < 40


@pytest.mark.parametrize("is_acknowledged", [False, True])
@pytest.mark.parametrize("length", [1, 30])
def test_acknowledging_one_that_has_ended_excuses_its_like(is_acknowledged, length):
    rows = readings(1800)
    for first, size in ((1000, 6), (1300, 6), (1700, 20)):
        rows[first : first + length, 2] += size
    horde = watching(rows[:1200])
    if is_acknowledged:
        horde.acknowledge(since(horde, 1000)[0]["id"])
        assert since(horde, 1000)[0]["ending"] == "recovered"
    horde.send(moves(rows[1200:]))
    assert [alarm["first"] for alarm in since(horde, 1200)] == ([1700] if is_acknowledged else [1300, 1700])


def test_an_acknowledged_rest_raises_no_more_alarms_but_its_answers_stay_weak():
    rows = readings(2000)
    rows[1000:1200, 0] = rows[1400:1600, 0] = rows[999, 0]
    rows[1800:, 0] = rows[1799, 0]
    horde = watching(rows[:1100], gvfs=GVFS[:1])
    horde.acknowledge(horde.alarms()[-1]["id"])
    assert "frozen" in horde.step(moves(rows)[1100]["next_obs"], detail=True)["flow"]["reason"]
    horde.send(moves(rows[1101:]))
    assert [alarm["reading"] for alarm in since(horde, 1000) if alarm["kind"] == "stuck"] == list(rows[[999, 1799], 0])


@pytest.mark.parametrize("is_paused", [False, True])
def test_after_an_acknowledgement_both_levels_are_normal_and_no_other(is_paused):
    rows = readings(2600)
    rows[:, 2] += np.repeat([0, 20, 0, 10, 0, 20, 24], [1000, 300, 300, 50, 350, 300, 300])
    horde = watching(rows[:1050])
    if is_paused:
        horde.pause()
    horde.acknowledge(horde.alarms()[-1]["id"])
    horde.send(moves(rows[1050:]))
    alarms = [alarm for alarm in since(horde, 1001) if alarm["signal"] == "air"]
    assert [alarm["first"] for alarm in alarms] == [1600, 2300]
    assert alarms[1]["expected"] == pytest.approx(40, abs=0.3)


@pytest.mark.parametrize("shift", [2, 12])
@pytest.mark.parametrize("glitch", [None, 0, 1, 2])
def test_a_level_that_is_accepted_leaves_the_sensors_relations_as_they_were(shift, glitch):
    rows = readings(1900)
    rows[1500:, 0] += shift
    rows[1800:, 0] += 0.8
    if glitch is not None:
        rows[1530, glitch] = -9999
    horde = watching(rows[:1550])
    horde.acknowledge(horde.alarms()[-1]["id"])
    horde.send(moves(rows[1550:]))
    assert since(horde, 1501)[0]["first"] == 1800


@SEEDS
@pytest.mark.parametrize("gone", [1400, 1520])
def test_a_level_that_is_accepted_without_a_partner_fits_that_partner_when_it_is_back(seed, gone):
    rows = readings(1900, seed)
    rows[1500:, 0] += 12
    rows[gone:1600, 1] = np.nan
    rows[1800:, 0] += 0.8
    whole, stepped = watching(rows[:1550]), watching(rows[:1550])
    for horde in (whole, stepped):
        horde.acknowledge(horde.alarms()[-1]["id"])
    whole.send(moves(rows[1550:]))
    for move in moves(rows[1550:]):
        stepped.send([move])
    assert since(whole, 1550)[0]["first"] == 1800
    assert since(whole, 1550)[0]["expected"] == since(stepped, 1550)[0]["expected"]


def test_an_angle_that_has_turned_half_way_round_is_accepted():
    angles = (np.repeat([20, 200], [1000, 600]) + 3 * np.random.default_rng(0).normal(size=1600)) % 360
    horde = gvf.Horde({"signals": {"heading": {"range": [0, 360], "wraps": True}}, "alarms": {}})
    horde.send(moves(angles[:1100, None], ["heading"]))
    horde.acknowledge(horde.alarms()[-1]["id"])
    horde.send(moves(angles[1100:, None], ["heading"]))
    assert since(horde, 1100) == []


def test_a_spike_that_is_acknowledged_at_once_is_no_level():
    rows = readings(1700)
    rows[[1000, 1300, *range(1600, 1700)], 2] += 8
    horde = watching(rows[:1001])
    horde.acknowledge(horde.alarms()[-1]["id"])
    horde.send(moves(rows[1001:]))
    assert [alarm["first"] // 100 for alarm in since(horde, 1001)] == [16]


def test_accepting_one_sensors_noise_hides_no_fault_of_another():
    rows = readings(1900)
    rows[1500:, 2] += 2 * np.random.default_rng(0).normal(size=400)
    rows[1600:, 0] += 0.5
    horde = watching(rows[:1700])
    horde.acknowledge(horde.alarms()[-1]["id"])
    horde.send(moves(rows[1700:]))
    assert {"flow", "head"} & {name for alarm in horde.alarms() for name in (alarm["signal"], *alarm["also"])}


def test_a_sensor_may_stand_at_an_acknowledged_zero():
    rows = readings(1600)
    rows[1000:1200, 2] = rows[1400:, 2] = 0
    horde = watching(rows[:1100])
    horde.acknowledge(horde.alarms()[-1]["id"])
    horde.send(moves(rows[1100:]))
    assert since(horde, 1100) == []


def test_a_runaway_does_not_become_normal_for_good():
    rows = readings(3300)
    rows[1000:, 2] += 0.03 * np.arange(2300)
    assert steps_in_alarm(watching(rows), 1100, 3300) > 2100


def test_an_alarm_names_each_sensor_that_its_acknowledgement_would_make_normal():
    rows = readings(1100)
    rows[1000:, 2] += 10
    rows[1050:, 0] += 10
    alarm = watching(rows).alarms()[-1]
    assert (alarm["signal"], alarm["also"]) == ("air", ["flow"]) and "along with 'flow'," in alarm["reason"]


@pytest.mark.parametrize("is_a_flag", [False, True])
def test_what_keeps_coming_back_becomes_normal_and_a_record_says_so(is_a_flag):
    rows, steps = readings(5000), np.arange(5000)
    rows[:, 2] = (0 if is_a_flag else rows[:, 2]) + 3 * ((steps > 900) & (steps % 300 > 270))
    endings = [alarm["ending"] for alarm in watching(rows).alarms() if alarm["signal"] == "air"]
    assert endings[:2] == ["recovered"] * 2 and "became normal" in endings[-2:] and len(endings) < 9


@pytest.mark.parametrize(("gap", "ending"), [(400, None), (420, "dropped")])
def test_a_faulty_sensor_that_goes_missing_has_not_recovered(gap, ending):
    rows = readings(1050 + gap)
    rows[1000:, 2] += 5
    rows[1050:, 2] = np.nan
    assert [alarm["ending"] for alarm in since(watching(rows), 1000)] == [ending]


def test_acknowledging_an_older_rest_keeps_the_present_one_and_covers_all_that_stopped():
    rows = readings(1900)
    rows[1000:1100] = rows[1600:1700] = rows[999]
    rows[1300:1500, 0] = rows[1299, 0]
    horde = watching(rows[:1400])
    for alarm in reversed([alarm for alarm in horde.alarms() if alarm["kind"] == "stuck"]):
        horde.acknowledge(alarm["id"])
    horde.send(moves(rows[1400:]))
    assert [alarm for alarm in since(horde, 1400) if alarm["kind"] == "stuck"] == []


def test_an_alarm_of_a_dropped_stream_excuses_nothing_in_the_next_of_that_name():
    rows = readings(1200)
    rows[1000:1030, 2] += 8
    horde = watching(rows)
    horde.drop_stream("default")
    horde.send(moves(rows[:900]))
    horde.acknowledge(horde.alarms()[-1]["id"])
    horde.send(moves(rows[900:]))
    assert len(since(horde, 1000, 1001)) == 2


def test_a_paused_horde_raises_alarms_and_takes_nothing_as_normal():
    rows = readings(2500)
    rows[1000:, 2] += 5
    horde = watching(rows[:900])
    horde.pause()
    horde.send(moves(rows[900:]))
    assert [(alarm["first"], alarm["last"]) for alarm in since(horde, 1000)] == [(1000, None)]


def test_answers_that_rest_on_the_blamed_signal_say_so_until_it_is_acknowledged():
    rows = readings(1600)
    rows[1500:, 0] += 1
    rows[1500:, 0] += 0.5 * np.random.default_rng(0).normal(size=100)
    horde = watching(rows[:-1], gvfs=GVFS)
    alarm, last = horde.alarms()[-1], moves(rows)[-1]["next_obs"]
    assert (alarm["signal"], alarm["last"]) == ("flow", None)
    for answers in (horde.predictions(detail=True), horde.predict(last, detail=True)):
        for name in ("flow", "wait", "td"):
            assert answers[name]["trust"] == "weak" and "alarm blamed 'flow'" in answers[name]["reason"]
        assert "alarm" not in (answers["air"]["reason"] or "")
    horde.acknowledge(alarm["id"])
    for answers in (horde.predict(last, detail=True), horde.step(last, detail=True)):
        assert not [answer for answer in answers.values() if "alarm" in (answer["reason"] or "")]


@pytest.mark.long
def test_alarms_change_no_value_or_interval():
    rows, rng = readings(1500), np.random.default_rng(0)
    rows[1000:1100, 0] += 6
    rows[1040:1080, 1] = rows[1039, 1]
    rows[1200:1300, 1] += 0.3
    sent = [move | {"action": "ab"[k]} for move, k in zip(moves(rows), rng.integers(2, size=1500), strict=True)]
    what_if = {"name": "if", "ask": {"value": "flow", "in": 3}, "policy": "a"}
    layout = {"actions": ["a", "b"], "policies": {"a": {"kind": "hold", "action": "a"}}, "gvfs": [*GVFS, what_if]}
    hordes = [gvf.Horde(spec(alarms=alarms, **layout)) for alarms in ({}, None)]
    answers = [horde.send(sent, reply="each", detail=True)["each"] for horde in hordes]
    numbers = [[(a["value"], a["low"], a["high"]) for step in each for a in step.values()] for each in answers]
    assert steps_in_alarm(hordes[0], 1000, 1500) > 200 and numbers[0] == numbers[1]


def test_a_plan_from_a_blamed_reading_is_weak():
    rng, level, sent = np.random.default_rng(0), 0.0, []
    for t, action in enumerate(rng.uniform(-1, 1, 1203).tolist()):
        level = 0.9 * level + action + 0.01 * rng.normal()
        sent.append({"next_obs": {"x": level + 2 * (t >= 1200)}, "action": [action]})
    horde = gvf.Horde({"signals": {"x": {}}, "actions": {"size": 1}, "model": {}, "alarms": {}})
    horde.send(sent[:1200])
    assert horde.simulate([[[0.5]] * 3])[0]["trust"] == ["good"] * 3
    horde.send(sent[1200:])
    assert "alarm blamed" in str(horde.simulate([[[0.5]] * 3])[0]["reason"])
