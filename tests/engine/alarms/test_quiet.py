"""What is no fault raises no alarm, and leaves the alarms able to see one."""

import numpy as np
import pytest

import gvf
from tests.engine.alarms.plant import NAMES, SEEDS, moves, readings, since, spec, steps_in_alarm, wandering, watching

MONDAY, DAY = 1_767_571_200, 86_400


def blamed_after_a_shift(horde, last_move, signal, size):
    shifted = last_move | {"next_obs": last_move["next_obs"] | {signal: last_move["next_obs"][signal] + size}}
    horde.send([shifted])
    return [alarm["signal"] for alarm in horde.alarms() if alarm["last"] is None]


def test_the_rate_of_false_alarms_follows_what_was_asked_for():
    rng = np.random.default_rng(0)
    rows = rng.standard_t(3, size=(12_000, 3)).clip(-30, 30)
    few, many = (len(watching(rows, alarms={"per_1000_steps": rate}).alarms()) for rate in (0.1, 20))
    assert few < 12 and many > 1.5 * few


@SEEDS
@pytest.mark.parametrize("gap", [1, 5, 40, 700])
def test_a_first_gap_in_a_sensor_that_others_lean_on(seed, gap):
    rows = readings(2400, seed)
    rows[1500 : 1500 + gap, 0] = np.nan
    assert since(watching(rows), 1500, 1600 + gap) == []


@SEEDS
def test_readings_that_go_missing_at_random_from_some_time_on(seed):
    rows = readings(4000, seed)
    rows[1500:][np.random.default_rng(seed).random((2500, 3)) < 0.2] = np.nan
    rows[-1] = readings(4000, seed)[-1]
    horde = watching(rows)
    assert steps_in_alarm(horde, 1500, 4000) < 60
    assert blamed_after_a_shift(horde, moves(rows)[-1], "air", 4) == ["air"]


def test_a_sensor_that_comes_late_has_its_own_warm_up():
    rows = readings(2100)
    rows[:1500, 0] = np.nan
    rows[1600:1620, 2] += 3
    rows[2000:, 0] += 5
    assert [(alarm["signal"], alarm["first"]) for alarm in since(watching(rows), 1400)] == [
        ("air", 1600),
        ("flow", 2000),
    ]


@SEEDS
@pytest.mark.parametrize("length", [50, 1500])
def test_episodes_that_start_far_from_where_the_last_ended(seed, length):
    rng, horde = np.random.default_rng(seed), gvf.Horde(spec())
    for _ in range(4500 // length):
        rows = readings(length + 1, int(rng.integers(1e6)))
        rows[:, :2] += np.exp(-np.arange(length + 1) / 20)[:, None] * [8, -4]
        start, *rest = moves(rows)
        rest[0]["obs"], rest[-1]["terminated"] = start["next_obs"], True
        horde.send(rest)
    assert steps_in_alarm(horde, 400, 4500) < 60


@SEEDS
@pytest.mark.parametrize("speed", [0.05, 0.7, 11.0])
def test_an_angle_that_crosses_its_seam(seed, speed):
    rng = np.random.default_rng(seed)
    angles = (250 + speed * np.arange(3000) + rng.normal(size=3000) * 0.05) % 360
    horde = gvf.Horde({"signals": {"heading": {"range": [0, 360], "wraps": True}}, "alarms": {}})
    horde.send(sent := moves(angles[:, None], ["heading"]))
    assert steps_in_alarm(horde, 400, 3000) < 30
    assert blamed_after_a_shift(horde, sent[-1], "heading", 60 if angles[-1] < 200 else -60) == ["heading"]


def heated(powers, rng):
    temperatures = np.full(len(powers), 20 + 0.3 * powers[0])
    for t in range(1, len(powers)):
        temperatures[t] = temperatures[t - 1] + (20 + 0.3 * powers[t] - temperatures[t - 1]) / 30
    return temperatures + 0.05 * rng.normal(size=len(powers))


@SEEDS
@pytest.mark.parametrize("cause", ["action", "known ahead", "listed"])
def test_a_cause_that_does_something_new_is_not_blamed_nor_is_its_effect(seed, cause):
    powers = np.repeat([20.0, 60.0, 20.0, 100.0, 60.0], [1200, 600, 600, 600, 1500])
    temperatures = heated(powers, np.random.default_rng(seed))
    layout = {"signals": {"heat": {}, "power": {"known_ahead": cause == "known ahead"}}, "alarms": {}}
    sent = moves(np.c_[temperatures, powers], ["heat", "power"])
    if cause == "action":
        layout = {"signals": {"heat": {}}, "actions": {"size": 1}, "alarms": {}}
        sent = [{"next_obs": {"heat": x}, "action": [u]} for x, u in zip(temperatures, powers, strict=True)]
    horde = gvf.Horde(layout | ({"alarms": {"causes": ["power"]}} if cause == "listed" else {}))
    horde.send(sent)
    assert steps_in_alarm(horde, 400, 4500) < 30
    assert blamed_after_a_shift(horde, sent[-1], "heat", 8) == ["heat"]


@pytest.mark.parametrize("trouble", ["glitches", "new while paused"])
def test_a_cause_does_not_blind_the_alarms_for_long(trouble):
    rows = readings(2000)
    if trouble == "glitches":
        rows[1000::100, 1] = 65535
    else:
        rows[1100:, 1] += 500
    rows[1950:, 2] += 5
    horde = watching(rows[:1000], alarms={"causes": ["head"]})
    if trouble != "glitches":
        horde.pause()
    horde.send(moves(rows[1000:]))
    assert any(alarm["signal"] == "air" or "air" in alarm["also"] for alarm in horde.alarms())


@SEEDS
def test_a_heater_that_no_longer_answers_its_command_is_a_fault(seed):
    rng = np.random.default_rng(seed)
    powers = np.repeat(rng.uniform(0, 100, 130), 20)
    temperatures = heated(np.where(np.arange(2600) < 2400, powers, 50.0), rng)
    horde = gvf.Horde({"signals": {"heat": {}}, "actions": {"size": 1}, "alarms": {}})
    horde.send([{"next_obs": {"heat": x}, "action": [u]} for x, u in zip(temperatures, powers, strict=True)])
    assert steps_in_alarm(horde, 400, 2400) < 40 and steps_in_alarm(horde, 2400, 2600) > 100


@SEEDS
def test_a_machine_that_starts_idle_and_is_noisier_when_it_runs(seed):
    noise, is_on = np.random.default_rng(seed).normal(size=(5000, 2)), np.arange(5000) // 700 % 2
    rows = np.c_[is_on * (10 + 0.2 * noise[:, 0]), 0.5 + 20 * is_on + (0.02 + 0.3 * is_on) * noise[:, 1], is_on]
    names = ["flow", "amps", "run"]
    horde = gvf.Horde({"signals": dict.fromkeys(names), "alarms": {"causes": ["run"]}})
    horde.send(moves(rows, names))
    assert steps_in_alarm(horde, 400, 5000) < 150


def shop(days, seconds, seed):
    """It opens at about eight on working days, and its air follows the sun."""
    rng, times = np.random.default_rng(seed), np.arange(0, days * DAY, seconds)
    hours = times % DAY / 3600 - rng.uniform(-0.1, 0.1, days)[times // DAY]
    is_open = (hours >= 8) & (hours < 17) & (times // DAY % 7 < 5)
    load = 5 + 40 * is_open + rng.normal(size=len(times)) * (0.2 + is_open)
    air = 15 + 6 * np.sin(2 * np.pi * (times / DAY - 0.4)) + 0.1 * wandering(rng, len(times))[:, 0]
    return np.c_[load, air, MONDAY + times]


@pytest.mark.parametrize(
    ("seconds", "days", "clock"),
    [(3600, 90, "t"), (60, 9, "t"), pytest.param(2, 3, "t", marks=pytest.mark.long), (10, 3, {"rate": 0.1})],
)
def test_a_rhythm_of_days_is_news_on_its_first_day_at_most(seconds, days, clock):
    rows, names = shop(days, seconds, 0), ["load", "air", "t"]
    rows, names = (rows, names) if clock == "t" else (rows[:, :2], names[:2])
    horde, sent = gvf.Horde({"signals": dict.fromkeys(names), "time": clock, "alarms": {}}), moves(rows, names)
    for first in range(0, len(sent), 10_000):
        horde.send(sent[first : first + 10_000], reply="none")
    of_a_day = DAY // seconds
    assert steps_in_alarm(horde, of_a_day, len(rows)) < 0.01 * len(rows)
    changes = of_a_day + np.flatnonzero(np.abs(np.diff(rows[of_a_day - 1 :, 0])) > 20)
    assert not [alarm for change in changes for alarm in since(horde, change, change + 3)]


def test_what_happened_yesterday_at_another_time_or_size_is_no_excuse():
    rows = np.c_[readings(4 * 1440), MONDAY + 60 * np.arange(4 * 1440)]
    faults = {600: 4, 1440 + 900: 6, 2 * 1440 + 600: -9, 3 * 1440 + 600: 30}
    for first, size in faults.items():
        rows[first : first + 20, 2] += size
    horde = gvf.Horde(spec(time="t", signals=spec()["signals"] | {"t": {}}))
    horde.send(moves(rows, [*NAMES, "t"]))
    assert {alarm["first"]: alarm["started_at"] for alarm in horde.alarms()}.items() >= {
        first: MONDAY + 60 * first for first in faults
    }.items()


def test_a_coarse_sensor_may_move_by_its_last_digit_but_a_constant_one_not_by_more():
    rows = readings(1600)
    rows[:, 2] = np.repeat([20.0, 20.1], 800)
    rows[:, 1] = np.repeat([0.0, 7.0], [1500, 100])
    assert [(alarm["signal"], alarm["first"]) for alarm in since(watching(rows), 800)] == [("head", 1500)]


def test_a_meter_that_only_counts_up():
    total = np.cumsum(np.random.default_rng(0).uniform(0.5, 1.5, 9000))
    horde = gvf.Horde({"signals": {"kwh": {}}, "alarms": {}})
    horde.send(moves(total[:, None], ["kwh"]))
    assert steps_in_alarm(horde, 400, 9000) < 90
