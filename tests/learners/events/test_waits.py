"""Waits that are cut off, overdue, discounted or paused, and how soon the trees learn of them."""

import numpy as np
import pytest

import gvf
from gvf.learners.events.inputs import SIGNALS, TD_VALUE
from gvf.learners.events.waits import rest_of_wait
from tests.learners.events.support import asking, learner_of, new_gvf, readings, said, timer, until

TOO_FEW = "Too few endings"
OVERDUE = "longer than"


def in_episodes(values, length):
    """Transitions that are truncated after every so many."""
    observations = readings(values)
    return [
        {"obs": observations[k], "next_obs": observations[k + 1], "truncated": k % length == length - 1}
        for k in range(len(values) - 1)
    ]


def test_a_wait_is_learned_in_the_step_that_ends_it():
    horde = until("x")
    said(horde, timer([10, 30, 20]))
    assert horde.step({"x": 1}) == horde.predict({"x": 1})


def test_while_samples_are_few_all_trees_learn_of_a_wait_at_once():
    horde = until("x")
    said(horde, timer([5, 50, 1]))
    assert np.sum(learner_of(horde).shared["trees"]["mean"][0, :, 0] > 5) > 1


def test_a_short_first_wait_does_not_cut_off_the_next():
    horde = until("x")
    said(horde, timer([3, 100, 1]))
    outcomes = learner_of(horde).shared["samples"]["outcome"][0]
    assert 90 <= outcomes.max() <= 100


def test_waits_that_are_truncated_count_too(rng):
    """Those that are seen to end take under 5 steps on average."""
    horde = until("x")
    each = horde.send(in_episodes(rng.random(3000) < 0.05, 10), reply="each")["each"]
    assert np.mean([answer["q"] for answer in each[-1000:]]) == pytest.approx(20, rel=0.5)


def test_truncations_before_any_event_do_not_make_it_seem_near():
    horde = until("x")
    horde.send(in_episodes(np.zeros(501), 10))
    assert horde.predict({"x": 0})["q"] == 500


def test_waits_that_a_missing_reading_breaks_count_too(rng):
    observations = readings(rng.random(3000) < 0.05)
    observations[9::10] = [{"x": "unavailable"}] * 300
    assert np.nanmean(said(until("x"), observations)[-1000:]) == pytest.approx(20, rel=0.5)


def test_a_gap_in_the_readings_is_not_taken_for_one_step():
    observations = readings(100.5 - np.arange(60))
    observations[20:40] = [{"x": "unavailable"}] * 20
    assert said(until("x < 0"), observations)[-1] == pytest.approx(42)


def test_the_rest_of_a_censored_wait_is_the_forests_where_most_waits_end_and_else_tds(rng):
    gvf, inputs = new_gvf(rng), np.zeros(SIGNALS)
    inputs[TD_VALUE] = -50.0
    gvf.ended_share = 0.99
    assert rest_of_wait(gvf, inputs, answer=10.0) == pytest.approx(10, rel=0.02)
    gvf.ended_share = 0.01
    assert rest_of_wait(gvf, inputs, answer=10.0) >= 0
    inputs[TD_VALUE] = 50.0
    assert rest_of_wait(gvf, inputs, answer=10.0) == pytest.approx(50, rel=0.02)


def test_the_share_of_waits_that_end_is_that_of_late(rng):
    horde = until("x")
    horde.send(in_episodes(rng.random(1000) < 0.05, 1))
    said(horde, timer([5] * 100))
    assert learner_of(horde).shared["gvfs"][0].ended_share > 0.9


def test_every_tree_soon_learns_of_an_overdue_wait():
    horde = until("x")
    said(horde, timer([20] * 30))
    assert said(horde, timer([100]))[-1] > 30
    assert learner_of(horde).shared["trees"]["mean"][0, :, 0].min() > 11


def test_a_pause_is_forgotten_when_it_ends():
    horde = until("x")
    said(horde, timer([20] * 30 + [400]))
    assert said(horde, timer([20] * 2))[8:].max() < 21
    assert learner_of(horde).shared["trees"]["mean"][0, :, 0].max() < 12


@pytest.mark.parametrize("before", [[1] * 200, [10] * 3], ids=["the event held", "few waits"])
def test_a_long_wait_is_no_pause_without_a_settled_past(before):
    horde = until("x")
    said(horde, timer([*before, 30, 1]))
    assert learner_of(horde).shared["gvfs"][0].longest_outcome >= 25


def test_a_long_wait_is_no_pause_where_most_were_truncated(rng):
    horde = until("x")
    horde.send(in_episodes(rng.random(1001) < 0.05, 10))
    said(horde, timer([1, 30, 1]))
    learner = learner_of(horde)
    samples = learner.shared["samples"][0, : learner.shared["gvfs"][0].sample_count]
    assert set(range(20, 30)) & set(samples["outcome"][samples["wait"] == samples["wait"].max()])


def test_one_long_event_is_not_many():
    assert TOO_FEW in said(until("x"), readings([0] * 20 + [1] * 100 + [0]), "reason")[-1]


def test_a_wait_is_overdue_again_long_after_a_record():
    horde = until("x")
    horde.send([{"next_obs": obs} for obs in timer([100] + [20] * 900)])
    assert OVERDUE in said(horde, timer([50]), "reason")[-1]


def test_a_discounted_wait_is_learned_though_it_never_ends():
    horde = asking({"cumulant": 1, "gamma": "0 if x else 0.9"})
    said(horde, timer([5] * 5))
    answers, reasons = said(horde, readings(np.zeros(1500)), ("value", "reason"))
    assert answers[-200:].mean() == pytest.approx(10, rel=0.01)
    assert TOO_FEW in reasons[100]


def test_a_change_in_the_waits_is_followed():
    horde = until("x")
    horde.send([{"next_obs": obs} for obs in timer([20] * 700 + [14] * 420)])
    assert horde.step({"x": 1})["q"] < 14.5


def test_a_diverged_td_learner_gives_no_absurd_answer(rng):
    question = {"name": "q", "ask": {"time_until": "x > 0.9"}, "learner": {"kind": "forecast-v1", "alpha": 3}}
    horde = gvf.Horde({"signals": {"x": {"range": [0, 1]}}, "gvfs": [question]})
    each = horde.send(in_episodes(rng.random(2000), 2), reply="each")["each"]
    assert max(answer["q"] or 0 for answer in each) < 1e5


def test_one_long_wait_does_not_make_the_answers_long_for_ever():
    """The machine stood idle at first, in states that also come between its events."""
    rng = np.random.default_rng(0)
    x = np.r_[np.minimum(rng.normal(size=1500), 1), rng.normal(size=2500)]
    assert said(until("x > 1.3"), readings(x))[-1000:].mean() < 1.5 / np.mean(x[1500:] > 1.3)
