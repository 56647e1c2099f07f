"""Which signals that stand still, or fall silent, are at fault."""

import math

import numpy as np
import pytest

from gvf.learners.screen.sensor import FROZEN, MISSING, STALE
from tests.learners.screen.signals import cleaned, doubted, flaws, meter, room, spoiled

ROWS = np.arange(3000)
OUTAGES = (ROWS >= 1000) & (ROWS % 1000 < 500)
SENSORS = {
    "noisy": room(),
    "smooth": room(noise=0),
    "coarse": room().round(1),
    "slow": np.repeat(room(600), 5),
    "wandering": np.random.default_rng(0).normal(size=3000).cumsum(),
}


def frozen(readings):
    return readings[np.maximum.accumulate(np.where(OUTAGES, 0, ROWS))]


@pytest.mark.parametrize("name", SENSORS)
def test_a_freeze_is_noticed_each_time_and_its_value_is_still_shown(name):
    readings = frozen(SENSORS[name])
    found = flaws(readings)
    # The coarse one happens to go on from the value at which it first froze, and so is given longer the second time.
    assert (found[OUTAGES & ((450 if name == "coarse" else 100) < ROWS % 1000)] == FROZEN).all()
    assert not found[~OUTAGES].any()
    np.testing.assert_array_equal(cleaned(readings), readings)


def test_a_range_finder_has_not_halted_just_because_its_moves_are_small_beside_its_jumps():
    rng = np.random.default_rng(0)
    moves = rng.choice([-1, 1], 3000) * rng.uniform(0.004, 0.02, 3000)
    readings = (2 + moves.cumsum() + 3 * (ROWS // 70 % 2)).round(4)
    assert (flaws(frozen(readings))[OUTAGES & (ROWS % 1000 > 50)] == FROZEN).all()


@pytest.mark.parametrize("lost", [1, 20], ids=["it goes on as if it had rested", "it goes on elsewhere"])
def test_a_range_finders_first_freeze_does_not_excuse_its_second(lost):
    """It drives at a wall and turns away, so every reading is within its largest step of every other."""
    readings = 4 - 0.1 * (ROWS % 37) + np.random.default_rng(0).normal(0, 0.01, 3000)
    readings[1500:] = readings[999 + lost :][:1500]
    second = flaws(frozen(readings))[2000:2500] == FROZEN
    assert second[250 if lost == 1 else 20 :].all()


def test_a_sensor_that_never_repeats_itself_is_noticed_within_a_few_readings():
    assert doubted(frozen(room()))[0] <= 1005


def test_the_last_digit_is_no_sign_of_life():
    readings = (10 * room()).round(2)
    flickering = readings[999] + 0.01 * np.random.default_rng(0).integers(2, size=500)
    assert flaws(spoiled(readings, np.s_[1000:1500], flickering))[1020:1500].all()


def test_a_value_outside_the_range_is_dead_unless_it_has_the_signals_noise():
    quiet = np.random.default_rng(0).normal(-5, 0.004, 500)
    assert flaws(spoiled(room(), np.s_[1000:1500], quiet), low=0, high=40)[1000:1500].all()
    assert flaws(spoiled(room(), np.s_[1000:1500], room()[:500] - 25), low=0, high=40)[1000:1500].sum() < 5


@pytest.mark.parametrize("code", [85, -40])
def test_a_code_in_the_range_never_becomes_a_rest(code):
    assert flaws(spoiled(room(), OUTAGES, code), low=-40, high=125)[OUTAGES & (ROWS % 1000 > 5)].all()


def test_a_meter_that_keeps_losing_its_total_is_not_at_rest():
    assert flaws(spoiled(5000 + meter(), OUTAGES, 0))[OUTAGES].all()


def test_a_probe_that_is_unplugged_from_the_start_is_at_fault():
    assert flaws(np.full(100, -127.0))[20:].all()


def test_a_range_that_leaves_out_zero_keeps_it_from_becoming_a_rest():
    assert flaws(spoiled(room(), OUTAGES, 0), low=10, high=30)[OUTAGES].all()


def test_a_level_that_a_question_waits_for_becomes_a_rest():
    assert max(doubted(spoiled(room(), OUTAGES, 95), tested_above=90)) < 1500


@pytest.mark.parametrize("off", [0, 0.4, 100])
def test_a_pump_is_doubted_only_in_its_first_rest_however_long_the_next(off):
    readings = np.where((ROWS % 600 < 350) & (ROWS < 1500), room() - 16, off)
    assert doubted(readings) == list(range(350, 600))


def test_a_burst_of_zeros_is_no_rest():
    rows = np.flatnonzero((ROWS > 500) & (ROWS % 200 < 5))
    assert doubted(spoiled(room(), rows, 0)) == rows.tolist()


def healthy():
    rng = np.random.default_rng(0)
    left_alone = np.minimum(ROWS, 1500)
    halting = np.sin(np.pi * np.minimum(ROWS / 1500, 1) ** 0.5 / 2)
    return {
        "flag": rng.integers(2, size=3000)[left_alone],
        "mode": rng.integers(4, size=3000)[left_alone],
        "setpoint": rng.random(3000)[left_alone // 50],
        "busy setpoint": rng.random(3000)[left_alone // 10],
        "valve": np.minimum(room() + 75 + ROWS / 300, 100),
        "solar": np.maximum(np.sin(ROWS / 200), 0) * rng.normal(1, 0.02, 3000),
        "halting": halting,
        "settling": 20 + 0.9**ROWS,
        "coarse": (room(noise=0.01) * 4).round(),
        "meter": meter(),
    }


@pytest.mark.parametrize("name", healthy())
def test_healthy_signals_may_stand_still(name):
    assert doubted(healthy()[name]) == []


def test_a_valve_may_rest_at_the_end_of_its_range():
    assert doubted(np.minimum(room() + np.arange(3000) / 1000, 22), low=0, high=22) == []


def test_an_encoder_that_goes_on_from_where_it_stopped_may_stop_again():
    is_moving = ROWS % 500 < 300
    assert max(doubted((8000 * np.sin(np.cumsum(is_moving) / 33)).round())) < 500


@pytest.mark.parametrize("name", SENSORS)
def test_missing_readings_are_doubted_at_once_and_soon_stale_each_time(name):
    found = flaws(spoiled(SENSORS[name], OUTAGES, math.nan))
    assert found[[1000, 2000]].tolist() == [MISSING] * 2
    assert (found[OUTAGES & (ROWS % 1000 > 3)] == STALE).all()
    assert not found[~OUTAGES].any()


def test_a_slow_sensor_is_stale_only_once_it_has_missed_several_readings():
    readings = spoiled(room(), (ROWS % 60 > 0) | (ROWS > 2400), math.nan)
    assert doubted(readings) == list(range(2581, 3000))


def test_a_sensor_that_is_slowed_down_for_good_soon_has_a_new_pace():
    assert max(doubted(spoiled(room(), (ROWS > 1000) & (ROWS % 10 > 0), math.nan))) < 1050


def test_a_sensor_that_often_drops_a_reading_is_not_at_fault():
    is_dropped = (np.random.default_rng(0).random(3000) < 0.4) & (ROWS > 0)
    assert flaws(spoiled(room(), is_dropped, math.nan)).astype(bool).mean() < 0.01


@pytest.mark.parametrize(("rate", "levels"), [(0.2, 2), (0.02, 1000)], ids=["switch", "setpoint"])
def test_what_is_sent_only_on_a_change_may_be_left_alone(rate, levels):
    rng = np.random.default_rng(0)
    is_sent = (ROWS == 0) | ((rng.random(3000) < rate) & (ROWS < 2000))
    assert doubted(spoiled(np.cumsum(is_sent) * 317 % levels, ~is_sent, math.nan)) == []


def test_an_appliance_may_say_once_that_it_is_off():
    readings = spoiled(spoiled(75 * room(), ROWS % 600 == 350, 0), ROWS % 600 > 350, math.nan)
    assert doubted(readings) == list(range(350, 600))
    assert (cleaned(readings)[355:600] == 0).all()


def test_one_night_that_ends_where_it_began_does_not_excuse_the_rest():
    is_night, day = ROWS % 100 >= 40, ROWS // 100
    readings = 0.1 * (ROWS % 100) + 4.0 * (day > 0)  # Only the second morning goes on from the evening before.
    found = flaws(spoiled(readings, is_night, math.nan))
    assert (found[(ROWS % 100 >= 45) & (day >= 2)] == STALE).all()
