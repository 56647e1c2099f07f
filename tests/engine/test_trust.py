"""Trust answers to a stream's own outcomes at once, and no single outcome, or answer never given, spoils a score."""

import numpy as np
import pytest

import gvf
from tests.learners.screen.signals import meter, room, spoiled

FORECASTS = [{"value": "x", "in": 10}, {"average": "x", "over": 10}]
ASKS = [*FORECASTS, {"chance": "x > 20.5", "within": 10}, {"time_until": "x > 20.5"}]


def asking(ask, **signal):
    return gvf.Horde({"signals": {"x": signal}, "gvfs": [{"name": "q", "ask": ask}]})


def said(horde, readings, stream="default"):
    moves = [{"next_obs": {"x": x}} for x in readings.tolist()]
    return [each["q"] for each in horde.send(moves, stream=stream, reply="each", detail=True)["each"]]


def share_good(answers):
    return np.mean([answer["trust"] == "good" for answer in answers])


def width(answers):
    return np.mean([answer["high"] - answer["low"] for answer in answers])


@pytest.mark.parametrize("first", [[85], [0] * 5, [300, 150, 80, 40, 25]], ids=str)
@pytest.mark.parametrize("ask", FORECASTS, ids=str)
def test_wrong_first_readings_are_soon_forgotten(ask, first):
    spoilt, clean = (said(asking(ask), x)[800:] for x in (spoiled(room(1200), slice(len(first)), first), room(1200)))
    assert share_good(spoilt) > 0.9
    assert width(spoilt) < 1.5 * width(clean)


@pytest.mark.parametrize("ask", FORECASTS, ids=str)
def test_garbage_that_is_first_taken_for_the_signal_does_not_keep_it_weak(ask):
    garbage = np.random.default_rng(0).uniform(0, 1000, 10)
    assert share_good(said(asking(ask), spoiled(room(1200), slice(10), garbage))[800:]) > 0.9


@pytest.mark.parametrize("at", range(2000, 2004))
@pytest.mark.parametrize("ask", FORECASTS, ids=str)
def test_a_meters_reset_leaves_no_trace_in_the_interval(ask, at):
    total = 5000 + meter()
    reset = spoiled(total, np.s_[at:], total[at:] - total[at])
    assert width(said(asking(ask), reset)[2300:]) < 1.5 * width(said(asking(ask), total)[2300:])


@pytest.mark.parametrize("ask", ASKS, ids=str)
def test_a_new_or_reset_question_has_no_answer_until_the_next_step_and_is_then_as_in_a_new_horde(ask):
    added, reset, new = asking(FORECASTS[0]), asking(ask), asking(ask)
    for horde in (added, reset):
        said(horde, room(500))
    added.put_gvf({"name": "q", "ask": ask}, replace=True) if ask != FORECASTS[0] else added.reset_gvf("q")
    reset.reset_gvf("q")
    said(new, room(1500)[500:])
    for horde in (added, reset):
        answer = horde.predictions(detail=True)["q"]
        assert (answer["value"], "added or reset" in answer["reason"]) == (None, True)
        said(horde, room(1500)[500:])
        assert horde.gvf("q")["stats"]["prediction_error"] < 1.5 * new.gvf("q")["stats"]["prediction_error"]


def test_a_stream_whose_outcomes_miss_is_weak_at_once_and_the_others_are_not():
    horde = asking(FORECASTS[0])
    for stream in ("sound", "shaken"):
        said(horde, room(1500), stream)
    shaken = said(horde, room(1800, noise=0.3)[1500:], "shaken")
    assert "latest outcomes" in next(answer["reason"] for answer in shaken[:15] if "outcomes" in str(answer["reason"]))
    assert share_good(shaken[-100:]) > 0.7
    assert said(horde, room(1501)[1500:], "sound")[0]["trust"] == "good"


def test_a_chance_that_keeps_being_wrong_is_weak():
    horde, wave = asking({"chance": "x > 20.5", "within": 3}, screen=False), room(noise=0.01)
    said(horde, wave[:2700])
    answers = said(horde, np.where(np.arange(60) % 3 == 2, 20.6, 19.0))
    assert any("latest outcomes" in str(answer["reason"]) for answer in answers)


def test_a_wait_that_outlasts_what_was_said_of_it_is_weak_long_before_it_is_overdue():
    """Waits last for 40 steps where the mode is 0, and for 200 where it is 1."""
    horde = gvf.Horde({"signals": {"x": {}, "mode": {}}, "gvfs": [{"name": "q", "ask": {"time_until": "x"}}]})
    waits = [(0, 40), (1, 200)] * 25 + [(0, 120)]
    moves = [{"next_obs": {"x": int(k == 0), "mode": mode}} for mode, steps in waits for k in range(steps)]
    answers = [each["q"] for each in horde.send(moves, reply="each", detail=True)["each"][-120:]]
    assert share_good(answers[:35]) > 0.9
    assert {answer["reason"] for answer in answers[60:]} == {
        "This wait is not going as it said that it would; let it see such waits end."
    }


@pytest.mark.parametrize("alpha", [0.4, 1, 50])
def test_a_named_learner_that_is_diverging_is_never_good(alpha):
    question = {"name": "q", "cumulant": "x", "gamma": 0.75}
    horde = gvf.Horde({"signals": {"x": {"range": [18, 22]}}, "gvfs": [question | {"learner": {"kind": "td"}}]})
    assert share_good(said(horde, room(9000))[-500:]) > 0.9
    horde.put_gvf(question | {"learner": {"kind": "td", "alpha": alpha}})
    answers = said(horde, room(9300)[9000:])
    assert answers[-1]["trust"] == "none"
    assert all(60 < answer["value"] < 100 for answer in answers if answer["trust"] == "good")
