"""`choose` in process, against true rollouts of small plants."""

import numpy as np
import pytest

import gvf
from gvf import limits
from tests.learners.control.test_search import CORNER
from tests.learners.model.plants import fitted, held, moves_of
from tests.support.plans import FILTER, ROOM, SEARCH, calm, course, room_transitions

PUMP = {"actions": {"pump": {"range": [0, 1]}}}
THRIFT = {"minimize": "action.pump", "keep": "level >= 0.85", "horizon": 10}


def tank(control, steps=1200, seed=0):
    """Gives its transitions and its last level."""
    rng, level, moves = np.random.default_rng(seed), 1.0, [{"next_obs": {"level": 1.0}}]
    for t in range(steps):
        pump = control(t, level)
        level = filled(level, pump, rng.standard_normal())
        moves.append({"action": pump, "next_obs": {"level": level}})
    return moves, level


def filled(level, pump, noise):
    return level + 0.2 * pump - 0.1 * level + 0.01 * noise


def true_risk(level, answer, least=0.85):
    rng, lowest = np.random.default_rng(0), np.inf
    for action in answer["plan"]:
        level = filled(level, action["pump"], rng.standard_normal(4000))
        lowest = np.minimum(lowest, level)
    return (lowest < least).mean()


def varied(t, level, pumps=held(1200, lambda rng: rng.random(), chance=0.3)):  # noqa: B008
    return pumps[t] if t < 1190 else 0.55


@pytest.fixture(scope="module")
def pumped():
    moves, level = tank(varied)
    return fitted(moves, **PUMP, derived={"is_low": {"value": "level < 0.85"}}, time={"rate": 0.5}), level


@pytest.fixture(scope="module")
def room():
    horde = gvf.Horde(ROOM)
    horde.send(room_transitions(400), reply="none")
    horde.refit()
    return horde, room_transitions(400)[-1]["next_obs"]["x"]


@pytest.mark.parametrize("risk", [0.01, 0.05, 0.3])
def test_a_search_saves_nearly_all_that_it_can_at_the_risk_that_it_says(pumped, risk):
    horde, level = pumped
    answer = horde.choose(**THRIFT, risk=risk)
    assert (answer["trust"], answer["feasible"], answer["index"]) == ("good", True, None)
    assert answer["cost"] == pytest.approx(sum(action["pump"] for action in answer["plan"]))
    assert true_risk(level, answer) <= 1.5 * risk
    # With no noise, it would pump just what keeps the level at its limit.
    least = 0.0
    for _ in range(10):
        least += (pump := max((0.85 - 0.9 * level) / 0.2, 0.0))
        level = filled(level, pump, 0.0)
    assert answer["cost"] < 1.25 * least


def test_a_derived_flag_is_kept_as_well_as_its_comparison(pumped):
    horde, _ = pumped
    assert horde.choose(**THRIFT | {"keep": "not is_low"}) == horde.choose(**THRIFT)


def test_a_horizon_may_be_a_time(pumped):
    horde, _ = pumped
    assert horde.choose(**THRIFT | {"horizon": "20s"}) == horde.choose(**THRIFT)


def test_where_nothing_is_safe_it_recovers_as_soon_as_it_can(pumped):
    horde, level = pumped
    answer = horde.choose(**THRIFT | {"keep": f"level >= {level + 0.4}"})
    assert (answer["feasible"], answer["risk"]) == (False, 1)
    assert answer["action"]["pump"] > 0.9


def test_a_cost_that_is_no_number_gives_no_answer(pumped):
    answer = pumped[0].choose(**THRIFT | {"minimize": "sqrt(-1 - level ** 2)"})
    assert (answer["trust"], answer["action"], answer["feasible"]) == ("none", None, False)


def test_a_discrete_search_finds_the_best_of_all_plans(room):
    horde, x = room
    prices, best = [3.0, 1.0, 2.0, 5.0, 4.0, 1.5], np.inf
    for number in range(2**6):
        plan = ["on" if number >> k & 1 else "off" for k in range(6)]
        if min(course(plan, x)) > 0.6 * x + 0.01:
            best = min(best, np.dot(prices, np.equal(plan, "on")))
    asked = {"minimize": 'outside * (action == "on")', "keep": f"x > {0.6 * x}", "horizon": 6}
    answer = horde.choose(**asked, future={"outside": np.divide(prices, 5)})
    assert min(course(answer["plan"], x)) > 0.6 * x
    assert answer["cost"] <= best / 5 + 1e-9


@pytest.mark.parametrize("seed", range(3))
def test_a_log_with_no_variety_gives_no_good_plan_that_is_truly_risky(seed):
    moves, level = tank(lambda t, level: float(np.clip(0.55 + 2 * (1.1 - level), 0, 1)), seed=seed)
    horde = fitted(moves, **PUMP)
    for least in (0.85, 1.0, 1.04):
        answer = horde.choose(**THRIFT | {"keep": f"level >= {least}"})
        assert answer["trust"] != "good" or true_risk(level, answer, least) <= 2 * answer["risk"] + 0.01
    assert horde.choose(**THRIFT, candidates=[[0.48] * 10])["trust"] != "good"


def test_a_candidate_beyond_the_declared_range_is_not_trusted_though_the_log_went_there():
    horde = fitted(tank(varied)[0], actions={"pump": {"range": [0, 0.7]}})
    asked = {"minimize": "-level", "horizon": 3}
    assert horde.choose(**asked, candidates=[[0.9] * 3, [0.6] * 3])["index"] == 1
    assert max(action["pump"] for action in horde.choose(**asked)["plan"]) == 0.7


def test_a_price_that_was_never_seen_changes_only_the_cost(room):
    horde, _ = room
    answers = [horde.choose(**SEARCH | {"future": {"outside": [outside] * 3}}) for outside in (0.0, 6.0)]
    assert [(answer["trust"], answer["plan"]) for answer in answers] == [("good", answers[0]["plan"])] * 2


def test_a_termination_is_a_failure_and_saves_no_cost():
    rng, level, moves = np.random.default_rng(0), 1.0, [{"next_obs": {"level": 1.0}}]
    for pump in [*rng.random(1200).tolist(), 0.9, 0.9]:
        level = filled(level, pump, rng.standard_normal())
        moves.append({"action": pump, "next_obs": {"level": level}, "terminated": bool(level < 0.85)})
        if level < 0.85:
            moves.append({"next_obs": {"level": (level := 1.0)}})
    answer = fitted(moves, **PUMP).choose(**THRIFT | {"keep": None})
    assert answer["feasible"]
    assert true_risk(level, answer) < 0.1
    assert answer["cost"] < 5


def test_it_gains_a_reward_that_is_sent():
    moves, _ = tank(varied)
    moves[1:] = [move | {"reward": -((move["action"] - 0.3) ** 2)} for move in moves[1:]]
    answer = fitted(moves, **PUMP).choose(minimize="-reward", horizon=2)
    assert answer["action"]["pump"] == pytest.approx(0.3, abs=0.1)


def test_two_actions_are_not_chosen_in_a_mixture_that_was_never_tried():
    actions = held(800, lambda rng: [(feed := rng.uniform(0.2, 0.7)), feed + rng.uniform(-0.1, 0.1)], chance=0.5)
    rng, heat = np.random.default_rng(0), [0.0]
    for feed, oil in actions:
        heat.append(0.8 * heat[-1] + feed - oil / 2 + rng.normal(0, 0.01))
    horde = fitted(moves_of(actions, heat=heat), actions={"feed": {}, "oil": {}})
    asked = {"minimize": "action.oil - action.feed", "keep": "heat < 9", "horizon": 4}
    assert all(0.08 < action["feed"] - action["oil"] <= 0.1 + CORNER for action in horde.choose(**asked)["plan"])
    untried, usual = [[0.6, 0.3]] * 4, [[0.5, 0.5]] * 4
    assert horde.choose(**asked, candidates=[untried, usual])["index"] == 1
    assert horde.choose(**asked, candidates=[untried])["trust"] != "good"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"minimize": "x +"}, "minimize"),
        ({"minimize": None}, "minimize: expected an expression"),
        ({"keep": "y > 0"}, "keep.*y"),
        ({"keep": True}, "keep: expected a condition"),
        ({"minimize": 'prediction("q")'}, "GVF's answers cannot be simulated"),
        ({"minimize": "action != prev.action"}, "`prev` has only the signals"),
        ({"risk": 5}, "0.05 for 5%"),
        ({"risk": 0}, "cannot show a chance as small"),
        ({"horizon": 0}, "horizon"),
        ({"horizon": "1h"}, "has no `time`"),
        ({"horizon": limits.HORIZON + 1}, "over the limit"),
        ({"future": calm(2)}, "future"),
        ({"candidates": []}, "candidates"),
        ({"candidates": FILTER["candidates"]}, r"candidates\[0\]: expected 3 action"),
        ({"candidates": [["on", "on", "of"]]}, r"candidates\[0\]\[2\]"),
        ({"candidates": [["on"] * 3] * limits.CANDIDATE_STEPS}, "limit"),
    ],
)
def test_a_bad_question_is_refused_with_its_cause(room, change, message):
    with pytest.raises(gvf.InvalidInput, match=message):
        room[0].choose(**SEARCH | change)
