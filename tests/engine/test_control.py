"""Action values, greedy policies, acting, and an estimated behaviour."""

import numpy as np
import pytest

import gvf
from tests.support.hordes import counter

CORRIDOR = {
    "signals": {"x": {"range": [0, 4]}},
    "actions": ["left", "right"],
    "features": [{"kind": "one-hot", "signals": ["x"]}],
    "policies": {
        "best": {"kind": "greedy", "gvf": "goal"},
        "explore": {"kind": "greedy", "gvf": "goal", "epsilon": 0.5},
    },
    "gvfs": [{"name": "goal", "cumulant": "x == 4", "gamma": 0.9, "policy": "best"}],
}


def wander(steps):
    rng, x, transitions = np.random.default_rng(0), 0, []
    for right in (rng.random(steps) < 0.5).tolist():
        moved = max(x + (1 if right else -1), 0)
        transitions.append(
            {
                "obs": {"x": x},
                "action": int(right),
                "behavior_prob": 0.5,
                "next_obs": {"x": moved},
                "terminated": moved == 4,
            }
        )
        x = moved % 4
    return transitions


def test_a_gvf_learns_to_maximise_its_cumulant(make_horde):
    horde = make_horde(CORRIDOR)
    horde.put_gvf({"name": "steps", "ask": {"time_until": "x == 4"}, "policy": "best"})
    assert horde.act("best", {"x": 0})["behavior_prob"] == 0.5
    horde.send(wander(5000))
    assert horde.action_values({"x": 2}) == {"goal": pytest.approx({"left": 0.9**3, "right": 0.9}, abs=0.01)}
    assert horde.predict({"x": 0}) == pytest.approx({"goal": 0.9**3, "steps": 4}, rel=0.05)
    assert horde.weights("goal")[[2, 7]].tolist() == list(horde.action_values({"x": 2})["goal"].values())
    assert [horde.act("best", {"x": x}) for x in range(4)] == [{"action": "right", "behavior_prob": 1}] * 4
    drawn = {tuple(horde.act("explore", {"x": 1}).values()) for _ in range(100)}
    assert drawn == {("left", 0.25), ("right", 0.75)}

    with pytest.raises(gvf.Conflict, match="steps"):
        horde.remove_gvf("goal")
    horde.remove_gvf("steps")
    horde.remove_gvf("goal")
    assert horde.info()["spec"]["policies"] == {}


def test_a_diverged_gvf_gives_no_action_and_its_followers_skip():
    horde = gvf.Horde(CORRIDOR)
    horde.put_gvf({"name": "goal", "learner": {"alpha": 1e100}})
    horde.put_gvf({"name": "follower", "cumulant": 1, "gamma": 0.5, "policy": "best", "learner": {"kind": "retrace"}})
    horde.send(wander(300))
    assert [known["status"] for known in horde.gvfs()] == ["diverged", "learning"]
    assert horde.gvf("follower")["stats"]["skipped"] > 0
    assert horde.action_values({"x": 0})["goal"] == {"left": None, "right": None}
    with pytest.raises(gvf.Conflict, match="diverged"):
        horde.act("best", {"x": 0})


def test_a_gaussian_action_comes_with_its_density(make_horde):
    policies = {"p": {"kind": "gaussian", "mean": "x", "std": 0.5}, "w": {"kind": "when", "condition": "action > 0"}}
    horde = make_horde(counter() | {"actions": {"size": 1}, "policies": policies})
    drawn = horde.act("p", {"x": 100})
    z = (drawn["action"][0] - 100) / 0.5
    assert abs(z) < 8
    assert drawn["behavior_prob"] == pytest.approx(np.exp(-(z**2) / 2) / (0.5 * np.sqrt(2 * np.pi)))
    with pytest.raises(gvf.InvalidInput, match="cannot choose"):
        horde.act("w", {"x": 0})
    with pytest.raises(gvf.NotFound, match="'q'"):
        horde.act("q", {"x": 0})


@pytest.mark.parametrize(
    ("fields", "spec", "words"),
    [
        ({"learner": {"kind": "to-td"}}, {}, "use 'to-gtd'"),
        ({"learner": {"kind": "u-td"}}, {}, "use 'wis-gtd'"),
        ({"learner": {"kind": "u-to-td"}}, {}, "use 'wis-td'"),
        ({"learner": {"kind": "abq"}}, {}, "`behavior`"),
        ({"learner": {"kind": "retrace"}, "policy": None}, {}, "a `policy`"),
        (
            {"learner": {"kind": "retrace"}},
            {"policies": {"p": {"kind": "when", "condition": 1}}},
            "`discrete` or `greedy`",
        ),
        ({"learner": {"kind": "td"}}, {"policies": {"p": {"kind": "greedy", "gvf": "y"}}}, "learn action values"),
        ({}, {"policies": {"p": {"kind": "greedy", "gvf": "z"}}}, "unknown GVF 'z'"),
        ({"learner": {"kind": "lstd", "solve_every": 0}}, {}, "at least 1"),
    ],
)
def test_a_learner_that_cannot_answer_is_refused(fields, spec, words):
    base = {"actions": ["a", "b"], "policies": {"p": {"kind": "discrete", "probs": {"a": 1}}}}
    with pytest.raises(gvf.InvalidInput, match=words):
        gvf.Horde(counter(**{"policy": "p"} | fields) | base | spec)


@pytest.mark.long
def test_an_estimated_behaviour_stands_in_for_missing_probabilities(tmp_path):
    """The robot mostly takes `a` when x is 1. The features of the state see x, and so does the estimate."""
    spec = counter(cumulant="reward", policy="p", learner={"kind": "wis-ls"}) | {
        "signals": {"x": {"range": [0, 1]}},
        "features": [{"kind": "one-hot", "signals": ["x"]}],
        "actions": ["a", "b"],
        "behavior": {"kind": "estimated"},
        "policies": {"p": {"kind": "discrete", "probs": {"a": 0.5, "b": 0.5}}},
    }
    rng, horde = np.random.default_rng(0), gvf.Horde(spec)
    states = rng.integers(2, size=6000).tolist()
    takes_a = [rng.random() < (0.2, 0.9)[x] for x in states]
    log = [
        {"obs": {"x": x}, "action": int(not a), "reward": a, "next_obs": {"x": 0}}
        for x, a in zip(states, takes_a, strict=True)
    ]
    horde.send(log[:3000])
    horde.save(tmp_path / "horde.gvf")
    loaded = gvf.Horde.load(tmp_path / "horde.gvf")
    loaded.put_gvf({"name": "another", "cumulant": 1, "gamma": 0})
    for either in (horde, loaded):
        either.send(log[3000:])
    assert horde.weights("y") == pytest.approx([0.5, 0.5], abs=0.04)
    assert loaded.weights("y").tolist() == horde.weights("y").tolist()


def test_an_estimated_behaviour_with_continuous_actions():
    spec = counter(cumulant="action", policy="p", learner={"kind": "wis-ls", "epsilon": 0}) | {
        "actions": {"size": 1},
        "behavior": {"kind": "estimated"},
        "policies": {"p": {"kind": "gaussian", "mean": 1504, "std": 1}},
    }
    horde = gvf.Horde(spec)
    horde.send([{"action": a, "next_obs": {"x": 0}} for a in np.random.default_rng(0).normal(1503, 2, 3000)])
    assert horde.predictions()["y"] == pytest.approx(1504, abs=0.15)
    assert horde.gvf("y")["stats"]["ess_fraction"] > 0.4
