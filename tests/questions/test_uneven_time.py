"""A horizon ends at the nearest reading, and through a silence the reading before it holds."""

import numpy as np
import pytest

import gvf
from tests.learners.what_if.plants import switch, switch_spec, taught

LEARNERS = [{}, {"learner": {"kind": "delayed"}}]


def timed(ask, readings, times, **more):
    horde = gvf.Horde({"signals": {"x": {}, "t": {}}, "time": "t", "gvfs": [{"name": "q", "ask": ask} | more]})
    moves = [{"next_obs": {"x": x, "t": t}} for x, t in zip(readings.tolist(), times.tolist(), strict=True)]
    return horde, [each["q"] for each in horde.send(moves, reply="each", detail=True)["each"]]


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize(("span", "steps"), [("1m", 1), ("3m", 3), ("200s", 3), ("220s", 4), ("20s", 0)])
def test_a_value_is_that_of_the_nearest_reading_whatever_the_jitter(span, steps, learner):
    times = 60.0 * np.arange(1500) + np.random.default_rng(0).uniform(-2, 2, 1500)
    horde, answers = timed({"value": "x", "in": span}, np.arange(1500.0), times, **learner)
    assert answers[-1]["value"] - 1499 == pytest.approx(steps, abs=0.05)
    assert horde.gvf("q")["streams"]["default"]["coverage"] > 0.8


@pytest.mark.parametrize("learner", LEARNERS)
def test_jitter_does_not_make_an_event_too_late_for_a_chance(learner):
    times = 60.0 * np.arange(1500) + np.random.default_rng(0).uniform(-0.1, 0.1, 1500)
    _, answers = timed({"chance": "x == 0", "within": "1m"}, np.arange(1500.0) % 3, times, **learner)
    assert answers[-1]["value"] > 0.9


@pytest.mark.parametrize("rate", [0.0002777, 0.0002778])
def test_a_rounded_rate_adds_no_step(rate):
    horde = gvf.Horde(
        {"signals": {"x": {}}, "time": {"rate": rate}, "gvfs": [{"name": "q", "ask": {"value": "x", "in": "24h"}}]}
    )
    assert horde.send([{"next_obs": {"x": x}} for x in range(1500)])["predictions"]["q"] == pytest.approx(1523, abs=0.3)


@pytest.mark.parametrize(("span", "steps"), [("3s", 3), ("3.4s", 3), ("3.6s", 4), ("0.4s", 0)])
def test_a_what_if_ends_at_the_nearest_step_too(span, steps):
    horde = taught(switch_spec({"value": "x", "in": span}, time={"rate": 0.9999}), switch(1500))
    assert horde.predict({"x": 0.4}, stream="probe")["q"] == pytest.approx(1 - 0.6 * 0.9**steps, abs=0.015)


@pytest.mark.parametrize("readings_while_on", [40, 300])
@pytest.mark.parametrize("ask", [{"value": "x", "in": "10m"}, {"average": "x", "over": "10m"}], ids=str)
def test_an_appliance_that_falls_silent_when_off_is_forecast_to_stay_off(ask, readings_while_on):
    rng, gaps = np.random.default_rng(0), np.tile(np.r_[np.full(readings_while_on, 30.0), 1e4], 40)
    power = np.where(gaps > 30, 0, rng.normal(1500, 30, len(gaps)))
    _, answers = timed(ask, power, np.cumsum(gaps) - gaps)
    assert [answers[row]["value"] for row in np.flatnonzero(power == 0)[10:]] == pytest.approx([0] * 30, abs=10)
    assert "average" in ask or (answers[-1]["low"], answers[-1]["high"]) == (0, 0)


def test_an_average_counts_the_reading_before_a_silence_for_all_of_it():
    gaps = np.tile(np.r_[np.full(19, 1.0), 19.0], 900)
    _, answers = timed({"average": "x", "over": "10m"}, 10.0 + 10 * (gaps > 1), np.cumsum(gaps) - gaps)
    assert answers[-1]["value"] == pytest.approx(10 + 10 * 20 / 38, abs=0.3)
