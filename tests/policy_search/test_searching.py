"""A searched policy as a user meets it."""

import itertools
from pathlib import Path

import numpy as np
import pytest

import gvf
from gvf import limits
from tests.policy_search.balls import BALL, acting_by, episodes, features, practise

SPEC = BALL.spec(std=0.5)
OBS = {"x": 1.5, "v": -0.2}


def changed(**policy):
    return {"policies": {"control": {"kind": "searched", **policy}}}


def returns_of(transitions):
    return np.array([t["reward"] for t in transitions]).reshape(-1, BALL.steps) @ 0.99 ** np.arange(BALL.steps)


def test_improving_makes_a_version_that_can_be_acted_by_and_rolled_back(make_horde):
    horde = make_horde(SPEC)
    first = practise(horde)
    reply = horde.improve("control")
    assert (reply["version"], reply["parent"], reply["episodes"]) == (1, 0, 5)
    assert reply["ess"] == pytest.approx(5)
    policy = horde.policy("control")
    assert np.any(policy["weights"])
    earned = {"episodes": 5, "mean": returns_of(first).mean(), "standard_error": returns_of(first).std(ddof=1) / 5**0.5}
    assert policy["versions"][0]["return"] == pytest.approx(earned)

    for version in (None, 0):
        drawn, known = horde.act("control", OBS, version=version), horde.policy("control", version=version)
        mean, std = np.dot(known["weights"][0], features(OBS)), known["std"][0]
        density = np.exp(-(((drawn["action"][0] - mean) / std) ** 2) / 2) / (std * np.sqrt(2 * np.pi))
        assert drawn["behavior_prob"] == pytest.approx(density)

    practise(horde, seed=1)
    horde.rollback("control", np.int64(0))
    assert horde.policy("control")["weights"] == [[0, 0, 0]]
    reply = horde.improve("control")
    assert (reply["version"], reply["parent"], reply["episodes"]) == (2, 0, 10)
    best = max(reply["candidates"], key=lambda candidate: candidate["score"])
    assert [best[key] for key in ("nu", "ridge", "score")] == [reply[k] for k in ("nu", "ridge", "estimated_return")]
    assert horde.policy("control", version=1)["weights"] == policy["weights"]
    with pytest.raises(gvf.NotFound, match=r"0, and 1 to 2.*got 3"):
        horde.rollback("control", 3)


@pytest.mark.parametrize(
    ("settings", "used", "candidates"),
    [
        ({"method": "rwr"}, {"nu": 0, "episodes": 5}, 1),
        ({"method": "niw"}, {"nu": 0, "episodes": 10, "ess": 10}, 1),
        ({"method": "eiw"}, {"nu": 1}, 1),
        ({"method": "piw", "ridge": [0.1, 0.01]}, {"nu": 1}, 2),
        ({"method": "aiw", "nu": 0.3}, {"nu": 0.3}, 1),
        ({"method": "tiw", "cap": 3}, {"nu": 1, "cap": 3}, 1),
        ({"nu": [0, 1], "ridge": 0.01}, {"ridge": 0.01}, 2),
    ],
)
def test_each_method_uses_what_it_says(settings, used, candidates):
    horde = gvf.Horde(BALL.spec(std=0.5, **settings))
    for seed in range(2):
        practise(horde, seed=seed)
        reply = horde.improve("control")
    assert ({key: reply[key] for key in used}, len(reply["candidates"])) == (used, candidates)


def test_two_dimensions_are_fitted_from_a_behaviour_in_the_spec_and_a_reward_expression():
    """Actions from N(0, 1), weighted by a bell of width 1 around b, are N(b/2, 1/2)."""
    reward = "exp(-((action[0] - 2 * prev.x) ** 2 + (action[1] + 1) ** 2) / 2) * exp(prev.x ** 2)"
    policy = changed(reward=reward, horizon=1, method="piw", ridge=1e-9)
    behavior = {"kind": "gaussian", "mean": 0, "std": 1.5}
    horde = gvf.Horde({"signals": {"x": {}}, "actions": {"size": 2}, "behavior": behavior} | policy)
    rng = np.random.default_rng(0)
    horde.send({"action": rng.normal(0, 1.5, 2), "next_obs": {"x": rng.uniform(-1, 1)}} for _ in range(2001))
    assert horde.improve("control")["episodes"] == 2000
    np.testing.assert_allclose(horde.policy("control")["weights"], [[0, 1], [-0.5, 0]], atol=0.1)
    np.testing.assert_allclose(horde.policy("control")["std"], 0.5**0.5, atol=0.05)


def test_a_sensors_units_do_not_change_the_policy():
    metres, millimetres = gvf.Horde(SPEC), gvf.Horde(SPEC)
    for transition in practise(metres, 10):
        scaled = {key: transition[key] | {"x": 1000 * transition[key]["x"]} for key in ("obs", "next_obs")}
        millimetres.send([transition | scaled])
    for horde in (metres, millimetres):
        horde.improve("control")
    in_metres = np.multiply(millimetres.policy("control")["weights"], [1, 1000, 1])
    np.testing.assert_allclose(in_metres, metres.policy("control")["weights"])


def test_refusals_say_what_to_do_and_lose_nothing():
    horde = gvf.Horde(SPEC)
    horde.send(t | {"reward": t["reward"] - 1} for t in episodes(horde.policy("control"), 4))
    with pytest.raises(gvf.Conflict, match=r"needs 5 ended episodes to improve, and has 4.*`truncated`"):
        horde.improve("control")
    practise(horde, 1)
    with pytest.raises(gvf.InvalidInput, match=r"negative.*`offset` to 0\.9"):
        horde.improve("control")
    horde.update(changed(offset=1))
    assert horde.improve("control")["estimated_return"] < 0
    with pytest.raises(gvf.InvalidInput, match=r"behavior_prob.*'control'"):
        horde.step(OBS, obs=OBS, action=0.1)

    unrewarded = gvf.Horde(SPEC | {"policies": SPEC["policies"] | {"fixed": {"kind": "gaussian", "mean": 0, "std": 1}}})
    unrewarded.send(t | {"reward": None} for t in episodes(horde.policy("control"), 5))
    with pytest.raises(gvf.Conflict, match="every reward"):
        unrewarded.improve("control")
    with pytest.raises(gvf.InvalidInput, match="only a `searched` policy"):
        unrewarded.improve("fixed")


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        (SPEC | {"actions": ["left", "right"]}, "needs continuous actions"),
        (BALL.spec(weights=[1, 2]), r"control.weights: .* of 3 number"),
        (BALL.spec(reward=-1), "control.reward: expected one that is not negative"),
        (BALL.spec(std=[1, 2]), "control.std: expected one value"),
        (BALL.spec(method="niw", nu=0.5), "control.method: expected 'aiw' or 'r3' with `nu`"),
        (BALL.spec(reward="rewrd"), "control.reward.*did you mean 'reward'"),
        (BALL.spec(basis={"kind": "raw", "signals": ["y"]}), r"control.basis\[0\].signals.*unknown signal"),
        (BALL.spec(basis=[{"kind": "averages", "signals": ["x"]}]), r"control.basis\[0\]: unknown kind"),
        (BALL.spec(basis={"kind": "rbf", "signals": ["x"], "centers": [0] * 1001, "width": 1}), "limit of 1,000"),
        (BALL.spec(basis={"kind": "rbf", "signals": ["x"], "centers": [0] * 99, "width": 1}, memory=10**6), "`memory`"),
    ],
)
def test_a_faulty_policy_is_refused_by_name(spec, words):
    with pytest.raises(gvf.InvalidInput, match=words):
        gvf.Horde(spec)


def test_only_a_change_of_meaning_discards_anything():
    horde = gvf.Horde(SPEC | {"gvfs": [{"name": "g", "cumulant": "reward", "gamma": 0.9, "policy": "control"}]})
    practise(horde)
    horde.improve("control")

    def kept():
        policy = horde.policy("control")
        return policy["version"], policy["memory"]["episodes"]

    learned = horde.weights("g")
    for spec in (SPEC, horde.info()["spec"], changed(method="aiw", nu=0.2), changed(method="niw", gamma=0.9)):
        horde.update(spec)
    horde.update({"signals": {"battery": {"feature": False, "missing": "hold"}}})
    assert kept() == (1, 5)
    np.testing.assert_array_equal(horde.weights("g"), learned)

    for spec in (changed(reward="2 * reward"), changed(std=0.2), changed(basis=[{"kind": "bias"}])):
        with pytest.raises(gvf.Conflict, match=r"policies\.control\..*replace=true"):
            horde.update(spec)
    horde.update(changed(reward="2 * reward"), replace=True)
    assert kept() == (1, 0)
    practise(horde)
    horde.update(changed(basis=[{"kind": "bias"}]), replace=True)
    assert (kept(), horde.policy("control")["weights"]) == ((0, 0), [[0]])


def test_memory_is_bounded_however_streams_behave():
    horde = gvf.Horde(BALL.spec(std=0.5, memory=70, horizon=30))
    endless = [{"action": 0.1, "behavior_prob": 0.5, "reward": 1, "next_obs": OBS}]
    horde.send(endless * 101)
    assert horde.policy("control")["memory"] == {"episodes": 2, "steps": 60, "discarded": 0}
    with pytest.raises(gvf.Conflict, match="`memory` of 70 steps is too small"):
        horde.improve("control")
    for stream in range(20):
        horde.send(endless * 21, stream=str(stream))
    stored = horde._engine.state.describe()["episodes"]["control"]
    assert sum(map(len, [*stored["open"].values(), *(steps for _, steps in stored["episodes"])])) <= 2 * 70 * 6 * 8


def test_old_versions_go_but_the_first_stays(monkeypatch):
    monkeypatch.setattr(limits, "POLICY_VERSIONS", 3)
    horde = gvf.Horde(BALL.spec(method="niw"))
    practise(horde, 2)
    for _ in range(4):
        horde.improve("control")
    assert [known["version"] for known in horde.policy("control")["versions"]] == [0, 3, 4]


def test_an_episode_with_a_hole_in_it_is_not_kept():
    horde = gvf.Horde(BALL.spec(std=0.5, reward="sqrt(reward)"))
    episode = episodes(horde.policy("control"), 1)
    horde.send(episode[:7])
    horde.send(episode[:7])
    horde.send(episode[7:], learn=False)
    horde.send([episode[0] | {"reward": -1}, *episode[1:]])
    horde.send(episode[:7])
    horde.drop_stream("default")
    for transition in episode:
        for stream in "ab":
            horde.send([transition], stream=stream)
    assert horde.policy("control")["memory"] == {"episodes": 2, "steps": 40, "discarded": 4}


def test_a_return_counts_for_the_version_that_earned_it():
    horde = gvf.Horde(SPEC)
    stale = horde.policy("control")
    practise(horde)
    horde.improve("control")
    horde.send([*episodes(stale, 2), *episodes({"weights": [[0, 1, 1]], "std": [0.3]}, 4)])
    practise(horde, 3)
    assert [known["return"]["episodes"] for known in horde.policy("control")["versions"]] == [7, 3]


def test_a_gvf_learns_about_the_current_version_as_about_a_gaussian_with_its_numbers():
    question = {"cumulant": "reward", "gamma": 0.7, "each": {"kind": ["gtd", "lstd"]}, "learner": {"kind": "{kind}"}}
    horde = gvf.Horde(SPEC | {"gvfs": [question | {"name": "{kind}", "policy": "control"}]})
    old = horde.policy("control")
    practise(horde)
    tracked = horde.weights("gtd")
    horde.improve("control")
    np.testing.assert_array_equal(horde.weights("gtd"), tracked)
    assert tracked.any()
    assert not horde.weights("lstd").any()

    ((bias, by_x, by_v),), std = horde.policy("control")["weights"], horde.policy("control")["std"]
    same = {"kind": "gaussian", "mean": f"{bias} + {by_x} * x + {by_v} * v", "std": std}
    horde.update({"policies": {"same": same}, "gvfs": [question | {"name": "same {kind}", "policy": "same"}]})
    horde.reset_gvf("gtd")
    horde.send(logged := episodes(old, 3, seed=1))
    for kind in ("gtd", "lstd"):
        np.testing.assert_allclose(horde.weights(kind), horde.weights(f"same {kind}"), atol=1e-7)
    searched, fixed = (horde.evaluate(name, logged)["estimates"]["wis2"]["value"] for name in ("gtd", "same gtd"))
    assert searched == pytest.approx(fixed)


def test_a_gvf_follows_its_own_policy_among_others():
    asked = {"name": "g", "cumulant": "reward", "gamma": 0.7, "policy": "control", "learner": {"kind": "gtd"}}
    question = {"gvfs": [asked]}
    idle = {"kind": "searched", "weights": [1, 2, 3]}
    alone = gvf.Horde(SPEC | question)
    among = gvf.Horde(SPEC | {"policies": {"a": idle, **SPEC["policies"], "z": idle}})
    among.update({"gvfs": [*question["gvfs"], {"name": "other", "cumulant": 1, "gamma": 0, "policy": "a"}]})
    among.send(logged := practise(alone, 2))
    assert among.evaluate("g", logged)["estimates"]["wis2"] == alone.evaluate("g", logged)["estimates"]["wis2"]
    assert alone.weights("g").any()
    np.testing.assert_array_equal(among.weights("g"), alone.weights("g"))


@pytest.mark.parametrize("std", [1e-7, 1e6])
def test_a_density_beyond_the_range_of_a_float_is_refused(std):
    with pytest.raises(gvf.InvalidInput, match="`behavior_prob` cannot hold"):
        gvf.Horde(BALL.spec(std=std) | {"actions": {"size": 64}}).act("control", OBS)


@pytest.mark.parametrize("steps", [[7], range(3, 9), range(BALL.steps)])
@pytest.mark.parametrize(
    "wild", [{"action": 40}, {"action": -1e200}, {"reward": 3.4e38}, {"obs": {"x": 65535, "v": 0}}], ids=str
)
def test_an_episode_with_a_wild_value_is_left_out_of_the_fit(wild, steps):
    horde, twin = gvf.Horde(SPEC), gvf.Horde(SPEC)
    practise(horde), practise(twin)
    spoiled = episodes(horde.policy("control"), 1, seed=1)
    for t in steps:
        spoiled[t] |= wild
        if "obs" in wild and t:
            spoiled[t - 1]["next_obs"] = wild["obs"]
    horde.send(spoiled)
    assert (horde.improve("control")["left_out"], twin.improve("control")["left_out"]) == (1, 0)
    assert horde.policy("control")["weights"] == twin.policy("control")["weights"]


def test_a_controller_that_runs_away_is_not_taken_for_a_glitch():
    horde = gvf.Horde(SPEC)
    practise(horde)
    states = [{"x": 1.5 * 2.0**t, "v": 0} for t in range(21)]
    moves = [{"obs": a, "next_obs": b, "action": a["x"], "behavior_prob": 0.5} for a, b in itertools.pairwise(states)]
    horde.send([*moves[:-1], moves[-1] | {"truncated": True}])
    assert horde.improve("control")["episodes"] == 6


def test_episodes_that_are_mostly_wild_are_got_rid_of_as_the_refusal_says():
    horde = gvf.Horde(SPEC)
    horde.send(t | {"action": 1e200} for t in episodes(horde.policy("control"), 5))
    with pytest.raises(gvf.Conflict, match="`memory` to 1, and then back"):
        horde.improve("control")
    horde.update(changed(memory=1))
    horde.update(changed(memory=20_000))
    practise(horde)
    assert horde.improve("control")["episodes"] == 5


def test_a_snapshot_taken_in_mid_episode_goes_on_the_same(tmp_path):
    bumps = {"kind": "rbf", "each": {"s": ["x", "v"]}, "signals": ["{s}"], "centers": [-1, 1], "width": 1}
    horde = gvf.Horde(BALL.spec(basis=bumps, weights=[0.1, 0.2, 0, 0]))
    rng = np.random.default_rng(0)
    act = acting_by({"weights": [[0, 0.2, 0.2]], "std": [0.5]}, rng)
    transitions = [transition for _ in range(8) for transition in BALL.episode(act, rng)]
    horde.send(transitions[:110])
    horde.improve("control")
    horde.save(tmp_path / "ball.gvf")
    loaded = gvf.Horde.load(tmp_path / "ball.gvf")
    assert loaded.policy("control") == horde.policy("control")
    for each in (horde, loaded):
        each.send(transitions[110:])
    assert loaded.improve("control") == horde.improve("control")
    assert loaded.policy("control")["weights"] == horde.policy("control")["weights"]


def test_a_stored_search_still_opens():
    """The file is never to be made again. It was saved after two fits and a rollback, in the middle of an episode."""
    horde = gvf.Horde.load(Path(__file__).with_name("format-1.gvf"))
    np.testing.assert_allclose(horde.policy("control")["weights"], [[0.117151514, 0.383689285, 0.881824080]])
    horde.send([{"action": 0.1, "behavior_prob": 0.5, "reward": 1, "next_obs": {"x": 1, "v": 0}}] * 2)
    reply = horde.improve("control")
    assert (reply["version"], reply["parent"], reply["episodes"]) == (3, 1, 3)
