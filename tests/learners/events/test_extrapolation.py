"""The answer from the margin's speed, and the choice between that and the forest."""

import numpy as np
import pytest

from tests.learners.events.support import asking, learner_of, readings, said, until


def test_a_clean_ramp_is_extrapolated_from_its_third_step():
    answers = said(until("x < 0"), readings(100.5 - np.arange(10)))
    assert answers[3:] == pytest.approx(101 - np.arange(3, 10))


def test_a_slow_ramp_is_extrapolated_through_noise(rng):
    answers = said(until("x < 0"), readings(1000 - np.arange(200) + rng.normal(0, 5, 200)))
    assert np.median(answers[-50:]) == pytest.approx(825, rel=0.2)


def test_the_first_steps_of_a_random_walk_are_seldom_extrapolated(rng):
    """With no event yet, the answer is otherwise the number of steps learned from."""
    horde, walks = until("x < 0"), 1e5 + rng.normal(size=(100, 6)).cumsum(1)
    answers = np.array([said(horde, readings(walk), stream=f"s{k}") for k, walk in enumerate(walks)])
    assert (answers > 1000).mean(0).max() < 0.12


def test_until_the_first_event_the_answer_is_how_long_there_has_been_none():
    assert said(until("x < 0"), readings(1 + np.arange(100)))[-1] == 99


def test_the_jump_after_an_event_is_no_part_of_the_next_ramp():
    horde = until("x < 0")
    said(horde, readings(99.5 - np.arange(101)))
    assert said(horde, readings(99.75 - 0.5 * np.arange(200)))[5:] == pytest.approx(np.arange(195, 0, -1))


def test_at_the_event_the_ramp_that_led_there_is_not_extrapolated():
    """The margin is exactly 0 there, and has been rising. The next event is at least a step away."""
    assert said(until("x <= 0"), readings(np.arange(20, -1, -1)))[-1] >= 1


def test_the_forest_takes_over_where_the_approach_slows_down():
    approach = 0.9 ** np.arange(41)
    answers = said(until("x < 0.015"), readings(np.tile(approach, 30)))
    assert answers[-41:-11] == pytest.approx(np.arange(40, 10, -1), rel=0.2)


def test_an_extrapolation_has_a_spread_as_wide_as_its_errors():
    """Half-way, each ramp becomes a fifth faster or slower. The last is asked about before that."""
    horde = until("x < 0")
    for speed, change in [(0.02, 1.2), (0.2, 0.8), (0.05, 1.2), (0.01, 0.8)]:
        said(horde, readings(np.r_[np.arange(4, 2, -speed), np.arange(2, 0, -change * speed), -0.01]))
    said(horde, readings(np.arange(4, 3, -0.1)))
    prediction = learner_of(horde).state.history("default")["history"][0].prediction
    assert prediction.value == prediction.extrapolated
    assert 0.05 < prediction.spread / prediction.value < 0.3


def test_no_extrapolation_is_absurdly_far():
    assert said(until("x < 0"), readings(1 - 1e-12 * np.arange(100)))[-1] < 1e6


@pytest.mark.parametrize("slope", [0, 0.001])
def test_no_answer_is_beyond_the_horizon_of_a_discount(slope):
    horde = asking({"cumulant": 1, "gamma": "0 if x < 0 else 0.9"})
    assert said(horde, readings(1 - slope * np.arange(30))).max() == pytest.approx(10)


@pytest.mark.parametrize("steps", [250, 480, 900])
def test_a_battery_that_was_charged_first_is_extrapolated_from_full_under_any_load(steps):
    drains = [*np.random.default_rng(0).integers(580, 620, 14), steps]
    charge = np.concatenate([np.r_[np.linspace(5, 100, 90), np.linspace(100, 5, m)] for m in drains]).round()
    answers = said(until("x <= 10"), readings(charge))[-steps:]
    end = np.argmax(charge[-steps:] <= 10)
    rows = np.arange(steps // 5, end - 20)
    assert answers[rows] == pytest.approx(end - rows, rel=0.1, abs=0.02 * steps)
