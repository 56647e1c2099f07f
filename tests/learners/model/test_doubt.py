"""One rule for what-ifs and plans: `weak` where another model fits the data as well, and `good` where none does."""

import numpy as np
import pytest

from tests.learners.model.plants import any_level, course, fitted, held, lagging, moves_of

AHEAD = 15


def verdicts(moves, *actions, ahead=AHEAD, **spec):
    """For each action, held: the what-if's answer, and its trust, with which the plan's must agree."""
    policies = {f"p{k}": {"kind": "hold", "action": action} for k, action in enumerate(actions)}
    gvfs = [{"name": name, "ask": {"value": "y", "in": ahead}, "policy": name} for name in policies]
    horde = fitted(moves, policies=policies, gvfs=gvfs, **spec)
    answers = list(horde.predictions(detail=True).values())
    for action, answer in zip(actions, answers, strict=True):
        assert horde.simulate([[action] * ahead], signals=["y"])[0]["trust"][-1] == answer["trust"], action
    return [answer["value"] for answer in answers], [answer["trust"] for answer in answers]


def log(draw, drive):
    actions = held(900, draw)
    return moves_of(actions, y=lagging(actions, drive))


@pytest.mark.parametrize(
    ("draw", "drive", "known", "unknown"),
    [
        (lambda rng: [rng.random()] * 2, lambda hot, cold: 15 * hot - 10 * cold, [0.7, 0.7], [0.8, 0.2]),
        (lambda rng: [rng.uniform(0.2, 0.6)], lambda u: 10 * min(u, 0.6), [0.5], [0.71]),
        (lambda rng: [float(rng.integers(2))], lambda u: 10 * u**3, [1.0], [0.5]),
    ],
    ids=["moved together", "beyond the levels tried", "between two levels"],
)
def test_what_was_tried_is_good_and_what_was_not_is_weak(draw, drive, known, unknown):
    moves = log(draw, drive)
    values, trusts = verdicts(moves, known, unknown)
    assert trusts == ["good", "weak"]
    assert values[0] == pytest.approx(
        drive(*known) + (moves[-1]["next_obs"]["y"] - drive(*known)) * 0.8**AHEAD, abs=0.1
    )


def test_where_it_settles_is_good_though_all_answers_are_alike():
    assert verdicts(log(any_level, lambda u: 10 * u), [0.8], ahead=60) == ([pytest.approx(8, abs=0.05)], ["good"])


def test_an_action_that_never_varied_has_no_other_answer():
    assert verdicts(log(lambda rng: [rng.random(), 1.0], lambda u, _: 10 * u), [0.5, 2.0]) == ([None], ["none"])


@pytest.mark.parametrize(("dither", "trust"), [(0.0, "weak"), (1.0, "good")])
def test_a_valve_that_only_followed_its_controller_is_not_known(dither, trust):
    rng, y, load, integral, valves = np.random.default_rng(0), [0.0], 0.0, 0.0, []
    for _ in range(1200):
        integral -= 0.1 * y[-1]
        valves.append([integral - 2 * y[-1] + rng.normal(0, dither)])
        load = 0.98 * load + rng.normal(0, 0.1)
        y.append(y[-1] + (valves[-1][0] + load - y[-1]) / 10 + rng.normal(0, 0.02))
    assert verdicts(moves_of(valves, y=y), [1.0])[1] == [trust]


def test_an_action_is_not_known_at_an_hour_when_it_was_never_taken():
    rng, hours = np.random.default_rng(0), np.arange(1453) % 24.0
    is_on = (hours[:-1] >= 8) & (rng.random(1452) < 0.6)
    moves = moves_of(np.where(is_on, "on", "off").tolist(), y=lagging(is_on[:, None] * 1.0), hour=hours)
    horde = fitted(moves, actions=["off", "on"], signals={"y": {}, "hour": {"range": [0, 24], "wraps": True}})
    is_good = course(horde, ["on", "on", "off"] * 6)[-1]
    assert is_good[:11].all()
    assert not is_good[-1]


def test_a_plan_is_doubted_beyond_the_steps_replayed_unless_its_errors_have_settled():
    actions = held(900, lambda rng: [rng.uniform(-1, 1)])
    tank = np.cumsum(np.r_[0, np.ravel(actions)] * 0.01 + np.random.default_rng(0).normal(0, 0.05, 901))
    horde = fitted(moves_of(actions, y=lagging(actions), tank=tank))
    assert course(horde, actions[:400])[-1].all()
    is_good = course(horde, actions[:400], "tank")[-1]
    assert is_good[:10].all()
    assert not is_good[-1]


def test_a_faulty_reading_weakens_only_the_curves_that_rely_on_it():
    actions = held(700, any_level)
    moves = moves_of(actions, y=lagging(actions), other=np.random.default_rng(1).normal(size=701))
    horde = fitted(moves, signals={"y": {"missing": "hold"}, "other": {"missing": "hold"}})
    horde.step({"y": moves[-1]["next_obs"]["y"]}, action=actions[-1])
    assert course(horde, actions[:5])[-1].all()
    horde.step({"other": 0.0}, action=actions[-1])
    assert "'y'" in horde.simulate([actions[:5]], signals=["y"])[0]["reason"]


def test_a_fit_to_a_blend_of_two_plants_does_not_clear_the_doubt():
    actions = held(1280, any_level)
    y = lagging([[u * (10 if t < 1200 else 6)] for t, (u,) in enumerate(actions)], lambda goal: goal)
    (answer,) = fitted(moves_of(actions, y=y)).simulate([[[0.7]] * 10])
    assert "no longer behaves" in answer["reason"]


def test_signals_that_the_stored_steps_lack_are_named_and_a_derived_one_is_computed_from_them():
    horde = fitted(log(any_level, lambda u: 10 * u)[:300])
    signals = {"lab": {"feature": False}, "price": {"known_ahead": True}}
    horde.update({"signals": signals, "derived": {"twice": {"value": "2 * y", "feature": False}}})
    horde.update({"model": {"signals": ["y", "lab", "twice"]}})
    horde.refit()
    ((lab,), (twice,)) = (
        horde.simulate([[[0.5]] * 30], future={"price": [1] * 30}, signals=[one]) for one in ("lab", "twice")
    )
    assert (lab["trust"][0], twice["trust"][0]) == ("none", "weak")
    assert "'lab'" in lab["reason"]
    assert "'price'" in twice["reason"]
    assert twice["signals"]["twice"]["value"][-1] == pytest.approx(10, abs=0.2)


def test_a_few_dropped_samples_leave_the_band_as_it_was():
    actions = held(1200, any_level)
    actions[25::50] = actions[24::50]  # A change that was dropped with its sample would be a hidden cause.
    y, kept = np.array(lagging(actions)), np.flatnonzero(np.arange(1201) % 50 != 25)
    moves = moves_of([actions[t] for t in kept[:-1]], y=y[kept], t=1.0 * kept)
    _, low, high, is_good = course(fitted(moves, time="t"), [[0.7]] * 30)
    assert is_good.all()
    assert (high - low)[-1] / 2 == pytest.approx(1.645 * 0.02 / np.sqrt(1 - 0.8**2), rel=0.5)


@pytest.mark.parametrize(("effect", "is_needed"), [(0.0, False), (3.0, True)])
def test_a_signal_that_is_known_ahead_adds_little_doubt_once_it_is_seen_to_do_nothing(monkeypatch, effect, is_needed):
    targets = np.ravel(held(901, any_level, seed=1, chance=0.05))
    actions = np.add(held(900, any_level), targets[1:, None]) / 2
    y = lagging(np.column_stack([actions, targets[1:]]), lambda u, target: 10 * u + effect * target)
    moves = moves_of(actions.tolist(), y=y, target=targets.tolist())

    def width():
        horde = fitted(moves, signals={"y": {}, "target": {"known_ahead": True}})
        _, low, high, _ = course(horde, [0.3] * AHEAD, future={"target": [0.95] * AHEAD})
        return (high - low)[-1]

    found = width()
    monkeypatch.setattr("gvf.learners.model.lags.doubt._adds_nothing", lambda *_: False)
    assert found == width() if is_needed else found < 0.7 * width()
