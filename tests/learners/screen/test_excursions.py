"""Which readings that lie far out, or leap, are believed."""

import math

import numpy as np
import pytest

from gvf.engine.engine import Engine
from gvf.engine.keeper import Keeper
from gvf.learners.screen import seams
from gvf.learners.screen.sensor import HELD_STEPS
from gvf.readers.columns import Column
from gvf.readers.survey import survey
from tests.learners.screen.signals import NOISE, cleaned, doubted, meter, room, screened, spoiled


def interrupted(values, at=300):
    return np.concatenate([NOISE[:at], values, NOISE[at:]])


@pytest.mark.parametrize("seed", range(3))
def test_ordinary_signals_pass_untouched(seed):
    rng, t = np.random.default_rng(seed), np.arange(2000.0)
    flag, walk = (t % 700 == 699) * 5000.0, rng.normal(size=2000).cumsum()
    rain = (rng.random(2000) < 0.1) * rng.exponential(size=2000)
    for readings in (rng.normal(size=2000), rng.exponential(size=2000), walk, flag, rain, t**2, 1.01**t, 1e-30 * walk):
        assert doubted(readings) == []


@pytest.mark.parametrize("spike", [500, -1e4, 65535, 3.4e38, -1.7e308])
def test_a_spike_is_replaced_by_the_last_good_reading(spike):
    assert cleaned(interrupted([spike])) == pytest.approx(interrupted([NOISE[299]]))


@pytest.mark.parametrize(
    "run",
    [[65535] * 500, [850] * 500, [-127] * 500, [1.7e308] * 20, 1e9 * NOISE[:20] - 2e10, [9e3, 2e3, 7e3, 4e3, 800]],
)
def test_a_stuck_run_or_a_burst_is_held_and_then_missing(run):
    stand_ins = [NOISE[299]] * HELD_STEPS + [math.nan] * (len(run) - HELD_STEPS)
    np.testing.assert_array_equal(cleaned(interrupted(run)), interrupted(stand_ins))


@pytest.mark.parametrize(("reading", "is_believed"), [(850, True), (65535, False), (1e6, False)])
def test_after_a_reboot_a_robot_may_stand_far_from_where_it_was(reading, is_believed):
    engine = Engine.create({"signals": {"x": {}}, "gvfs": [{"name": "y", "ask": {"value": "x", "in": 1}}]}, Keeper())
    for run, readings in (("first", NOISE.tolist()), ("second", [reading] * 50)):
        engine.learn({"run": run, "transitions": [{"next_obs": {"x": x}} for x in readings]})
    assert engine.predictions("default")["predictions"]["y"] == (pytest.approx(850, abs=5) if is_believed else None)


def test_a_sentinel_is_not_believed_at_the_start_or_however_often_it_comes():
    readings = spoiled(NOISE, np.s_[::10], 65535)
    assert doubted(readings) == list(range(0, 600, 10))
    assert doubted(readings, low=0, high=65535) == []


@pytest.mark.parametrize("code", [-99, -127, -200, -999.25, 999.9, 32768, -65535, 2**31, 9.969209968386869e36, -3.4e38])
def test_a_log_and_a_stream_have_the_same_sentinels(code):
    readings, column = spoiled(NOISE, np.s_[100::2], code), Column("x")
    survey([column], [readings[:, None].copy()], find_sentinels=True)
    assert column.sentinels == {code: 250}
    assert doubted(readings, tested_above=50, tested_below=0) == list(range(100, 600, 2))


@pytest.mark.parametrize(("after", "steps"), [(NOISE + 1e9, 8), (NOISE + 60, 8), (100 * NOISE, 8), (1e6 * NOISE, 32)])
def test_a_true_change_is_soon_believed(after, steps):
    found = doubted(np.append(NOISE, after))
    assert found == list(range(600, 600 + len(found)))
    assert 1 <= len(found) <= steps


@pytest.mark.parametrize("first", [5, 200])
@pytest.mark.parametrize("values", [6553.5, 0, 85, np.random.default_rng(0).uniform(50, 900, 70)], ids=str)
def test_a_glitch_is_not_believed_for_having_come_before(values, first):
    rows = first + 40 * np.arange(70)
    assert set(doubted(spoiled(room(), rows, values))) >= set(rows[3:])


def test_a_glitch_within_the_span_is_known_by_its_leap():
    assert doubted(spoiled(meter(), np.s_[1000::331], 0)) == list(range(1000, 3000, 331))


def test_one_reset_does_not_let_later_glitches_pass():
    readings = spoiled(5000 + meter(), np.s_[1500:], meter(1500))
    assert doubted(spoiled(readings, 2500, 3000))[-1] == 2500


def test_spikes_in_the_declared_range_are_believed_unless_they_are_one_code():
    rows = np.arange(200, 3000, 150)
    assert doubted(spoiled(room(), rows, room()[rows] + 60), low=-40, high=125) == []
    assert doubted(spoiled(room(), rows, 125), low=-40, high=125) == []
    assert doubted(spoiled(room(), rows, 85), low=-40, high=125) == rows[1:].tolist()
    assert doubted(spoiled(room(), rows, 85), low=-40, high=125, is_summed=True) == []


def test_a_spike_that_is_tested_for_is_believed_from_the_first():
    readings = spoiled(room(), [500, 900], [70, -30])
    assert (doubted(readings, tested_above=50), doubted(readings, tested_below=0)) == ([900], [500])


def test_a_test_that_ordinary_readings_pass_lets_no_code_through():
    assert doubted(spoiled(room(), 500, 4095), tested_above=20.5) == [500]


def test_pulses_that_come_all_the_time_are_part_of_the_signal():
    readings = room()
    readings[1000::24] += 50
    assert 3 < len(doubted(readings)) < 10


def test_frequent_pulses_that_are_all_the_same_are_believed_only_of_a_cumulant():
    readings = spoiled(room(), np.s_[1000::25], 100)
    assert (len(doubted(readings)), len(doubted(readings, is_summed=True)) < 10) == (80, True)


def test_the_rare_values_of_a_signal_that_has_few_are_soon_believed():
    rewards = spoiled(np.random.default_rng(0).choice([-1, -10], 3000), np.s_[200::200], 200)
    assert doubted(rewards) == [200, 400]


def test_a_slow_sensors_glitch_is_replaced_until_its_next_reading():
    readings = np.repeat(spoiled(room(300), 200, 85), 10)
    assert cleaned(readings)[2000:2009] == pytest.approx(readings[1999])


def test_a_glitch_among_the_first_readings_does_not_blind_the_screen():
    assert doubted(np.append(1e7, interrupted([1e4])))[-1] == 301


@pytest.mark.parametrize(("low", "high"), seams.CIRCLES)
def test_an_angle_is_known_by_its_seam(low, high):
    rng = np.random.default_rng(0)
    for turns in (np.arange(600) / 100, rng.normal(0, 0.002, 600)):
        assert seams.circle_of(screened(low + turns % 1 * (high - low))[2]) == (low, high)
    for other in (rng.uniform(low, high, 3000), rng.choice([low, high], 600)):
        assert seams.circle_of(screened(other)[2]) is None
