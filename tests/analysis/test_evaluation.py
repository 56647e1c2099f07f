"""`horde.evaluate`: which steps make an episode, the intervals, and the warnings."""

import numpy as np
import pytest

import gvf
from gvf.analysis.dependence import dependence
from tests.analysis.test_estimators import plain_sums
from tests.learners.blend.signals import autoregressive


def spec(gamma=0.9, cumulant="reward", right=0.7):
    return {
        "signals": {"x": {}},
        "actions": ["left", "right"],
        "policies": {"target": {"kind": "discrete", "probs": {"left": 1 - right, "right": right}}},
        "gvfs": [{"name": "v", "cumulant": cumulant, "gamma": gamma, "policy": "target"}],
    }


def step(x, right, **more):
    action = {"action": "right" if right else "left", "behavior_prob": 0.5, "reward": float(right)}
    return {"obs": {"x": x}, "next_obs": {"x": x + 1}} | action | more


def episodes(count, length, seed=0, ending="terminated"):
    choices = np.random.default_rng(seed).integers(2, size=(count, length))
    return [step(x, right, **{ending: x == length - 1}) for row in choices for x, right in enumerate(row)]


def evaluate(transitions, **question):
    return gvf.Horde(spec(**question)).evaluate("v", transitions)


def values(result):
    return {name: estimate["value"] for name, estimate in result["estimates"].items()}


def test_the_estimates_are_plain_sums_and_nothing_is_learned(make_horde):
    horde, transitions = make_horde(spec()), episodes(200, 3)
    result = horde.evaluate("v", iter(transitions))
    steps = [(1.4 if t["reward"] else 0.6, t["reward"], 0 if t["terminated"] else 0.9) for t in transitions]
    weights = np.array([rho for rho, _, _ in steps]).reshape(200, 3).prod(axis=1)
    assert values(result) == pytest.approx(plain_sums([steps[k : k + 3] for k in range(0, 600, 3)]))
    assert result["ess"] == pytest.approx(weights.sum() ** 2 / (weights @ weights))
    assert (result["episodes"], result["steps"], result["warnings"]) == (200, 600, [])
    assert result == evaluate(transitions)
    assert (horde.info()["steps"], horde.info()["streams"]) == (0, {})


def test_the_interval_is_as_wide_as_the_standard_error_says():
    transitions = episodes(2000, 1)
    ois = evaluate(transitions)["estimates"]["ois"]
    error = np.std([1.4 * t["reward"] for t in transitions]) / np.sqrt(2000)
    assert [ois["value"] - ois["low"], ois["high"] - ois["value"]] == pytest.approx([1.96 * error] * 2, rel=0.15)


@pytest.mark.parametrize(("persistence", "noise"), [(0.0, 0.0), (0.7, 0.0), (0.97, 0.0), (0.97, 5.0)])
def test_nineteen_intervals_in_twenty_hold_the_mean_of_a_slow_series(persistence, noise):
    rng = np.random.default_rng(0)
    series = np.array([autoregressive(700, persistence, seed)[200:] for seed in range(1, 201)])
    series += noise * rng.normal(size=series.shape)
    reaches = [1.96 * x.std() / np.sqrt(len(x)) * dependence(x).widening for x in series]
    assert 0.9 <= np.mean(np.abs(series.mean(axis=1)) <= reaches) <= 0.99


def test_intervals_on_a_continuing_log_allow_for_a_slow_signal():
    x = autoregressive(2000, 0.99)
    horde = gvf.Horde({"signals": {"x": {}}, "gvfs": [{"name": "v", "cumulant": "x", "gamma": 0}]})
    result = horde.evaluate("v", [{"next_obs": {"x": value}} for value in x])
    standard_error = 1 / (1 - 0.99) / np.sqrt(len(x))
    for estimate in result["estimates"].values():
        assert standard_error < (estimate["high"] - estimate["low"]) / 2 < 6 * standard_error
    assert "change slowly" in result["warnings"][0]


def test_a_return_ends_where_gamma_is_0_and_the_rest_of_the_episode_is_not_another():
    transitions = episodes(50, 4)
    result = evaluate(transitions, gamma="0 if x == 2 else 1")
    shortened = [t | {"terminated": t["obs"]["x"] == 1} for t in transitions if t["obs"]["x"] < 2]
    assert result == evaluate(shortened, gamma=1)


def test_a_log_with_no_endings_is_cut_by_gamma():
    endless = [step(x, right) for x, right in enumerate(np.random.default_rng(0).integers(2, size=1000))]
    assert evaluate(endless, gamma=0)["episodes"] == 1000
    assert evaluate(endless, gamma="x % 10 > 0")["episodes"] == 100
    discounted = evaluate(endless, gamma=0.5, cumulant=1, right=0.5)
    assert (discounted["episodes"], values(discounted)["wis2"]) == (1000 // 14, pytest.approx(2, rel=1e-4))


def test_an_episode_cut_short_counts_only_if_little_of_its_return_is_unknown():
    cut = episodes(40, 8, ending="truncated")
    assert evaluate(cut, gamma=0.5)["episodes"] == 40
    with pytest.raises(gvf.InvalidInput, match="40 cut short"):
        evaluate(cut)
    mixed = evaluate(cut + episodes(60, 2))
    assert (mixed["left_out"]["unfinished"], values(mixed)) == (40, values(evaluate(episodes(60, 2))))
    assert "40 episode(s) were cut short" in mixed["warnings"][-1]


def test_an_episode_with_a_skipped_step_is_left_out_whole():
    transitions = episodes(50, 3)
    for t in (1, 5):
        transitions[t]["reward"] = -1
    result = evaluate(transitions, cumulant="sqrt(reward)")
    assert (result["left_out"]["skipped"], values(result)) == (2, values(evaluate(transitions[6:])))


@pytest.mark.parametrize(
    ("transitions", "question", "words"),
    [
        (episodes(100, 8), {"right": 0.99, "gamma": 1}, "cannot support an answer: its 100"),
        (episodes(60, 30), {"gamma": 0.1}, "Do not use ois and wis"),
        ([step(0, False, terminated=True)] * 50, {"right": 1}, "no episode follows"),
        ([step(0, False, terminated=True)] * 50, {}, "weights average 0.6"),
        (episodes(100, 1), {"cumulant": 0}, "too few for intervals"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_warnings(transitions, question, words):
    assert words in " ".join(evaluate(transitions, **question)["warnings"])


def test_refusals(make_horde):
    horde = make_horde(spec())
    horde.put_gvf({"name": "later", "ask": {"value": "x", "in": 3}})
    with pytest.raises(gvf.InvalidInput, match="hard horizon"):
        horde.evaluate("later", episodes(2, 2))
    assert horde.stability("later", episodes(2, 2))["stable"]
    with pytest.raises(gvf.InvalidInput, match=r"transitions\[0\].behavior_prob"):
        horde.evaluate("v", [step(0, True, behavior_prob=None)])
    with pytest.raises(gvf.InvalidInput, match="at least one episode"):
        horde.evaluate("v", [])
    with pytest.raises(gvf.InvalidInput, match="a list of transitions"):
        horde.evaluate("v", step(0, True))
    with pytest.raises(gvf.InvalidInput, match=r"transitions\[0\]: expected a mapping"):
        horde.evaluate("v", [3])
