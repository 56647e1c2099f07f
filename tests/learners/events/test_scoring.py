"""The event learner's intervals, and how outcomes move them and its choice of answer."""

import numpy as np
import pytest

from gvf.learners.events.answers import score
from gvf.learners.events.tables import Pending
from tests.learners.events.support import countdown, new_gvf, readings, said, timer, until


def test_an_interval_does_not_reach_below_0(rng):
    assert np.nanmin(said(until("x"), readings(rng.random(600) < 0.1), "low")) == 0


@pytest.mark.parametrize("condition", ["x < 0", "x == -0.5"], ids=["extrapolated", "by the forest"])
def test_waits_that_never_vary_have_an_interval_of_some_width(condition):
    value, high = said(until(condition), readings(np.tile(np.arange(6.5, -1, -1), 60)), ("value", "high"))
    assert (high > 1.0001 * value)[-50:].all()


def test_each_tail_comes_to_hold_all_but_one_outcome_in_twenty(rng):
    """Waits of two lengths are far from the shape that the tails start with."""
    waits = rng.choice([5, 25], 500, p=[0.9, 0.1]) + rng.integers(3, size=500)
    low, high = said(until("x"), timer(waits), ("low", "high"))[:, -2000:]
    truth = countdown(waits)[-2000:]
    assert 0.015 < np.mean(truth < low) < 0.1
    assert 0.015 < np.mean(truth > high) < 0.1


@pytest.fixture
def gvf(rng):
    gvf = new_gvf(rng)
    gvf.step_time, gvf.endings = 1.0, 100.0
    return gvf


def scored(gvf, outcome, times=1, steps=1, mean_outcome=10.0, forest=10.0, extrapolated=0.0, spread=1.0):
    state = Pending.new(1)[0]
    state.steps = steps
    state.prediction = (forest, spread, forest, extrapolated, 0.0)
    for _ in range(times):
        score(gvf, state, outcome, mean_outcome)
    return gvf.tails.log_above


def test_a_wait_counts_the_same_however_many_states_it_is_kept_as(gvf):
    once = scored(gvf, 100.0, times=20, steps=1)
    assert scored(gvf, 100.0, times=10, steps=2) == pytest.approx(2 * once)


def test_one_state_of_a_very_long_wait_moves_the_interval_little(gvf):
    assert 0 < scored(gvf, 1e4, steps=1000) < 0.1


def test_tails_move_faster_at_first_and_never_stop(rng):
    moves = []
    for endings in (5, 1000, 10**6):
        gvf = new_gvf(rng)
        gvf.step_time, gvf.endings = 1.0, endings
        moves.append(scored(gvf, 100.0))
    assert moves[0] > 2 * moves[1]
    assert moves[1] == moves[2]


def test_answers_from_before_the_first_trees_do_not_widen_the_interval(gvf):
    """They have no spread. In a fleet, many of their waits end after other streams' have."""
    assert scored(gvf, 100.0, times=20, spread=0.0) == 0


def test_the_misses_of_the_first_trees_do_not_widen_the_interval(gvf):
    gvf.endings = 1.0
    assert scored(gvf, 100.0, times=20) == 0


def test_the_choice_of_answer_goes_by_recent_waits(gvf):
    scored(gvf, 10.0, times=1000, steps=4, forest=30.0, extrapolated=10.0)
    scored(gvf, 10.0, times=100, steps=4, forest=10.0, extrapolated=30.0)
    assert gvf.forest_loss < gvf.extrapolation_loss


@pytest.mark.parametrize(("outcome", "extrapolated"), [(10.0, 1e-6), (0.0, 10.0)])
def test_one_wild_outcome_does_not_decide_the_choice_for_long(gvf, outcome, extrapolated):
    scored(gvf, outcome, forest=10.0, extrapolated=extrapolated)
    scored(gvf, 10.0, times=100, steps=4, forest=30.0, extrapolated=10.0)
    assert gvf.extrapolation_loss < gvf.forest_loss


@pytest.mark.parametrize(("step_time", "mean_outcome", "forest"), [(0, 0, 1), (0, 1, 1), (1, 1, 0)])
def test_scores_stay_finite_where_no_time_passes(gvf, step_time, mean_outcome, forest):
    gvf.step_time = step_time
    scored(gvf, np.float64(0), mean_outcome=mean_outcome, forest=forest, extrapolated=1.0)
    assert np.isfinite([gvf.forest_loss, gvf.extrapolation_loss, gvf.tails.log_above]).all()
