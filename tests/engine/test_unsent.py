"""A step without its action or its probability teaches the GVFs that can do without."""

import numpy as np
import pytest

import gvf
from gvf.engine.engine import Engine
from gvf.engine.keeper import Keeper
from tests.learners.what_if.plants import AVERAGE, ON, answer, coming_average, switch, switch_spec, taught

USUAL = {"name": "usual", "ask": AVERAGE}
PLAIN = {"signals": {"x": {}}, "gvfs": [USUAL]}
WEIGHTED = {"name": "q", "ask": AVERAGE, "policy": "p", "learner": {"kind": "gtd"}}
SWITCH = {"actions": ["off", "on"], "policies": {"p": ON}}
DIAL = {"actions": {"size": 1}, "policies": {"p": {"kind": "gaussian", "mean": 1, "std": 0.1}}}


def without_actions(moves):
    return [{"next_obs": move["next_obs"]} for move in moves]


@pytest.mark.parametrize(
    "added",
    [
        SWITCH | {"gvfs": [{"name": "q", "ask": AVERAGE, "policy": "p"}]},
        DIAL | {"gvfs": [{"name": "q", "ask": {"value": "x", "in": 3}, "policy": "p"}]},
        SWITCH | {"gvfs": [WEIGHTED], "behavior": {"kind": "estimated"}},
        SWITCH | {"gvfs": [WEIGHTED | {"learner": {"kind": "retrace"}}], "behavior": ON},
        SWITCH | {"gvfs": [{"name": "q", "cumulant": "action == 'on'", "gamma": 0.5, "learner": {"kind": "td"}}]},
    ],
    ids=["what-if", "continuous", "estimated behaviour", "action values", "a question about the action"],
)
def test_a_robot_that_sends_no_actions_keeps_its_answers_and_the_new_gvf_says_why_it_has_none(make_horde, added):
    moves, spec = without_actions(switch(300)), PLAIN | {"actions": added["actions"]}
    horde, untouched = make_horde(spec), taught(spec, moves[:100])
    horde.send(moves[:100])
    horde.update(added)
    each, expected = (one.send(moves[100:], reply="each", detail=True)["each"] for one in (horde, untouched))
    assert [said["usual"]["value"] for said in each] == [said["usual"]["value"] for said in expected]
    for said in [*each, horde.predict({"x": 0.5}, detail=True), horde.step({"x": 0.5}, stream="new", detail=True)]:
        assert (said["q"]["value"], said["q"]["trust"]) == (None, "none")
        assert "no `action`" in said["q"]["reason"]
    described = horde.gvf("q")
    assert "no `action`" in described["hint"]
    assert (described["stats"]["skipped"], described["stats"]["skip_reason"]) == (201, "the transition had no `action`")
    assert (horde.gvf("usual")["hint"], horde.gvf("usual")["stats"]["skipped"]) == (None, 0)


def test_the_what_if_learner_takes_no_unsent_action_for_the_first_one():
    """Most steps with the switch on lack their action. Were they taken for `off`, that would seem to raise x too."""
    rng, off = np.random.default_rng(0), {"kind": "discrete", "probs": {"off": 1}}
    moves = [
        move | {"action": None} if move.get("action") == "on" and rng.random() < 0.7 else move for move in switch(900)
    ]
    horde = taught(switch_spec(policy=off), moves)
    assert answer(horde, x=0.5) == pytest.approx(coming_average(0.5, 0), abs=0.02)
    said = horde.step(moves[-1]["next_obs"], detail=True)["q"]
    assert (said["trust"], said["reason"]) == ("weak", horde.gvf("q")["hint"])
    assert "without its `action`" in said["reason"]
    horde.step(moves[-1]["next_obs"], action="on")
    assert "action" not in (horde.gvf("q")["hint"] or "")


def test_one_step_without_its_action_is_not_blamed_for_a_model_that_needs_more_steps():
    moves = switch(60)
    horde = taught(switch_spec(), [*without_actions(moves[:2]), *moves[2:]])
    assert "No model has been fitted" in horde.predict({"x": 0.5}, detail=True)["q"]["reason"]


def test_answers_do_not_depend_on_batches():
    spec = switch_spec() | {"behavior": {"kind": "estimated"}}
    spec["gvfs"] += [USUAL, WEIGHTED | {"name": "weighted"}]
    moves = [move | {"action": None} if k < 20 or k % 7 == 0 else move for k, move in enumerate(switch(200))]
    for own in (spec, spec | {"behavior": {"kind": "discrete", "probs": {"on": 0.5, "off": 0.5}}}):
        whole, single = gvf.Horde(own), gvf.Horde(own)
        each = whole.send(moves, reply="each", detail=True)["each"]
        one_by_one = [single.send([move], reply="each", detail=True)["each"][0] for move in moves]
        assert [timeless(said) for said in each] == [timeless(said) for said in one_by_one]
        assert whole.gvfs() == single.gvfs()


def timeless(answers):
    return {name: said | {"updated_at": None} for name, said in answers.items()}


def test_an_estimated_behaviour_counts_only_the_actions_that_were_sent():
    learner = {"kind": "td", "alpha": 1, "lambda": 0}
    ratio = {"name": "ratio", "cumulant": 1, "gamma": 0, "policy": "p", "learner": learner}
    spec = PLAIN | SWITCH | {"features": [{"kind": "bias"}], "behavior": {"kind": "estimated"}, "gvfs": [USUAL, ratio]}
    horde = taught(spec, without_actions(switch(100)))
    horde.step({"x": 0.5}, action="on")
    assert horde.weights("ratio") == pytest.approx([2.0])


def test_a_missing_probability_stops_only_the_gvfs_that_weigh_by_it():
    spec = switch_spec()
    spec["gvfs"] += [USUAL, WEIGHTED | {"name": "weighted"}]
    said = gvf.Horde(spec).send(switch(200), detail=True)["predictions"]
    assert [name for name in said if said[name]["value"] is None] == ["weighted"]
    assert "no `behavior_prob`" in said["weighted"]["reason"]


@pytest.mark.parametrize(("sent", "lacking"), [({}, "action"), ({"action": "on"}, "behavior_prob")])
def test_a_step_that_no_gvf_could_ever_weigh_is_refused(sent, lacking):
    with pytest.raises(gvf.InvalidInput, match=rf"transitions\[0\].{lacking}: expected"):
        gvf.Horde(PLAIN | SWITCH | {"gvfs": [WEIGHTED]}).step({"x": 1}, obs={"x": 0}, **sent)


def test_a_resend_is_known_by_the_fingerprint_that_earlier_releases_stored():
    """They had the first action's zeros in place of one that was not sent."""
    engine = Engine.create(PLAIN | SWITCH, Keeper())
    engine.learn({"transitions": [{"next_obs": {"x": 1}, "seq": 1, "action": "off"}]})
    assert engine.learn({"transitions": [{"next_obs": {"x": 1}, "seq": 1}]}).duplicates == 1
