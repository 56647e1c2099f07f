"""A what-if is doubted as soon as the plant or a sensor changes, and a steady plant pays next to nothing for that."""

import numpy as np
import pytest

from gvf.learners.model import constants, past
from gvf.learners.model.experience import recent_experience
from gvf.learners.model.lags import channels
from gvf.learners.model.model import Model
from gvf.learners.model.sentry import Sentry
from tests.learners.model.plants import any_level, course, fitted, held, lagging, model_of, moves_of

pytestmark = pytest.mark.long
LOGGED, AHEAD, VALVE = 1500, 15, 0.7
WHAT_IF = {
    "policies": {"p": {"kind": "hold", "action": [VALVE]}},
    "gvfs": [{"name": "q", "ask": {"value": "y", "in": AHEAD}, "policy": "p"}],
}


def changed(steps, gain=10.0, load=0.0, offset=0.0):
    """A horde that knows the plant as it was, the moves that follow the change, and the truth after each."""
    actions, is_after = held(LOGGED + steps, any_level), np.arange(LOGGED + steps + 1) > LOGGED
    goals = np.where(is_after[1:, None], gain * np.array(actions) + load, 10 * np.array(actions))
    y, goal = np.array(lagging(goals, lambda goal: goal)), gain * VALVE + load
    moves = moves_of(actions, y=y + offset * is_after)
    truth = goal + (y[is_after] - goal) * 0.8**AHEAD + offset
    return fitted(moves[: LOGGED + 1], **WHAT_IF), moves[LOGGED + 1 :], truth


@pytest.mark.parametrize(("change", "steps"), [({"gain": 6.0}, 5), ({"load": 0.5}, 15), ({"offset": 2.0}, 0)], ids=str)
def test_no_wrong_answer_is_good_for_long_after_a_change(change, steps):
    horde, moves, truths = changed(40, **change)
    for step, (move, truth) in enumerate(zip(moves, truths, strict=True)):
        horde.send([move])
        answer = horde.predictions(detail=True)["q"]
        _, low, high, is_good = course(horde, [[VALVE]] * AHEAD)
        assert step < steps or answer["trust"] != "good" or answer["low"] < truth < answer["high"], step
        assert step < steps or not is_good[-1] or low[-1] < truth < high[-1], step


def test_the_answers_do_not_depend_on_how_the_steps_are_sent():
    (whole, moves, _), (single, _, _) = changed(40, load=0.5), changed(40, load=0.5)
    in_one = whole.send(moves, reply="each", detail=True)["each"]
    assert in_one == [single.send([move], reply="each", detail=True)["each"][0] for move in moves]


def test_a_steady_plant_is_seldom_reviewed_or_doubted(monkeypatch):
    horde, moves, _ = changed(1280)
    reviews, review = [], Model._review
    monkeypatch.setattr(Model, "_review", lambda *all: reviews.append(review(*all)))
    trusts = [answer["q"]["trust"] for answer in horde.send(moves, reply="each", detail=True)["each"]]
    assert trusts.count("good") > 0.97 * len(moves)
    assert len(reviews) < 2 * len(moves) / constants.REVIEW_EVERY


def test_it_predicts_what_the_monitor_does_from_every_sort_of_channel():
    rng, steps = np.random.default_rng(0), 1500
    is_on, lengths = np.ravel(held(steps, lambda rng: rng.integers(2))), rng.uniform(0.5, 1.5, steps)
    angle, inlet, y = rng.uniform(0, 360, steps + 1), rng.normal(size=steps + 1), [0.0]
    for t in range(steps):
        goal = 5 * is_on[max(t - 7, 0)] + inlet[t + 1] + 2 * np.cos(np.radians(angle[t]) + 1)
        y.append(y[-1] + lengths[t] * (goal - y[-1]) / 5 + rng.normal(0, 0.02))
    moves = moves_of(np.where(is_on, "on", "off").tolist(), y=y, angle=angle, inlet=inlet, t=np.r_[0, lengths.cumsum()])
    signals = {"y": {}, "angle": {"range": [0, 360], "wraps": True}, "inlet": {"known_ahead": True}, "t": {}}
    horde = fitted(moves[:-2], signals=signals, actions=["off", "on"], time="t")
    horde.send(moves[-2:])

    model = model_of(horde)
    monitor, (history,) = model._watching(), model.state.histories.values()
    assert set(monitor._channels["role"]) >= {channels.READING, channels.TOLD, channels.CHOICE, channels.DURATION}
    recent = recent_experience(model.spec.layout, past.in_order(history["past"], history["watch"][0]), steps)
    sentry = Sentry(*monitor.sentry)
    found = np.add.reduceat(
        sentry.weights * sentry.products, sentry.watched["terms"].cumsum() - sentry.watched["terms"]
    )
    assert found == pytest.approx(monitor._predicted(recent, recent.usable[-1:])[0][0])
