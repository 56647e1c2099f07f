"""`hold` policies, and templates of policies."""

import re

import numpy as np
import pytest

import gvf
from gvf.questions.words import question_in_words
from gvf.spec import HoldPolicy, HordeSpec
from gvf.spec.validation import validate_spec
from tests.spec.test_policies import DISCRETE, ratio
from tests.support.hordes import counter

NAMED = {"valve": {"range": [0, 1]}, "pump": {}}
ASK = {"name": "y", "ask": {"value": "x", "in": 3}, "policy": "p"}


def hold(action, **more):
    return {"kind": "hold", "action": action, **more}


def spec_of(actions, action, **more):
    return {"signals": {"x": {}}, "actions": actions, "policies": {"p": hold(action)}, "gvfs": [ASK]} | more


def test_a_discrete_hold_gives_ratios_and_may_be_the_behaviour():
    assert [ratio(hold("b"), DISCRETE, action=action, behavior_prob=0.25) for action in "ab"] == [0, 4]
    assert ratio(hold(-1), {"actions": [1, -1], "behavior": hold(-1)}, action=-1) == 1


@pytest.mark.parametrize(
    ("actions", "action", "given", "probability", "words"),
    [
        (["a", "b"], 1, "b", 1, "if the action is always “b”?"),
        ([-1, 1], "-1", -1, 1, "if the action is always “-1”?"),
        ({"size": 1}, 0.5, [0.5], None, "if the action is held at 0.5?"),
        (NAMED, [1, 2], {"valve": 1, "pump": 2}, None, "if “valve” is held at 1 and “pump” is held at 2?"),
    ],
)
def test_acting_and_words(actions, action, given, probability, words):
    horde = gvf.Horde(spec_of(actions, action))
    assert horde.act("p", {"x": 0}) == {"action": given, "behavior_prob": probability}
    spec = validate_spec(horde.info()["spec"])
    assert question_in_words(spec.gvfs[0], spec).endswith(words)


@pytest.mark.parametrize("is_named", [True, False])
def test_templates_ask_the_default_learner_about_each_level(is_named):
    each, rng = {"v": [0, 1]}, np.random.default_rng(0)
    horde = gvf.Horde(
        {
            "signals": {"x": {}},
            "actions": NAMED if is_named else [0, 1],
            "policies": {"at {v}": hold({"pump": 0.5, "valve": "{v}"} if is_named else "{v}", each=each)},
            "gvfs": [ASK | {"each": each, "name": "x at {v}", "policy": "at {v}"}],
        }
    )
    x, transitions = 0.0, [{"next_obs": {"x": 0.0}}]
    for valve, pump in rng.random((300, 2)).tolist():
        x = 0.5 * x + (valve + pump - 0.5 if is_named else round(valve))
        transitions.append({"action": [valve, pump] if is_named else round(valve), "next_obs": {"x": x}})
    horde.send(transitions)
    assert horde.predict({"x": 1}) == pytest.approx({"x at 0": 0.125, "x at 1": 1.875}, abs=0.05)


def test_the_same_action_in_another_spelling_is_the_same_question():
    horde = gvf.Horde(spec_of({"size": 2}, [0.5, 2]))
    horde.update(spec_of(NAMED, {"pump": 2, "valve": 0.5}))
    horde.update(HordeSpec(policies={"p": HoldPolicy(kind="hold", action=["{v}", 2], each={"v": [0.5]})}))
    with pytest.raises(gvf.Conflict, match="policy 'p' changed"):
        horde.update(spec_of(NAMED, [0.6, 2]))
    with pytest.raises(gvf.InvalidInput, match=r"policies.p.action.valve: expected a number in its range, 0 to 0.25"):
        horde.update({"actions": NAMED | {"valve": {"range": [0, 0.25]}}})


def test_a_continuous_hold_cannot_be_evaluated_on_a_log():
    horde = gvf.Horde(spec_of(NAMED, [0, 0], gvfs=[{"name": "y", "cumulant": "x", "gamma": 0, "policy": "p"}]))
    with pytest.raises(gvf.InvalidInput, match="cannot be analysed on a log, since the policy 'p' holds"):
        horde.evaluate("y", [{"obs": {"x": 0}, "action": [0, 0], "behavior_prob": 1, "next_obs": {"x": 0}}])


def test_a_template_fills_in_keys_too():
    policies = {"{a}": {"each": {"a": ["a", "b"]}, "kind": "discrete", "probs": {"{a}": 1}}}
    made = gvf.Horde(counter() | DISCRETE | {"policies": policies}).info()["spec"]["policies"]
    assert made == {name: {"kind": "discrete", "probs": {name: 1}} for name in "ab"}


def policies(name, policy):
    return spec_of(NAMED, [0, 0], policies={name: policy}, gvfs=[])


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (spec_of(["left"], "lefty"), "policies.p.action: unknown action 'lefty'; did you mean 'left'?"),
        (spec_of(NAMED, [1.5, 0]), "policies.p.action.valve: expected a number in its range, 0 to 1, got 1.5"),
        (spec_of(NAMED, {"valve": 1}), "policies.p.action: expected a value for every action, got none for 'pump'"),
        (spec_of({"size": 2}, {"valve": 1}), "expected a list of 2, since the spec's `actions` have no names"),
        (spec_of(None, 1), "policies.p: a `hold` policy needs the spec's `actions`"),
        (spec_of(NAMED, {"valve": {"v": None}}), "put a placeholder in quotes"),
        (spec_of(NAMED, [0, 0], behavior=hold([0, 0])), "behavior: a `hold` of a continuous action has no density"),
        (spec_of(["a"], "a", behavior=hold("a", each={"v": [1]})), "behavior: there is only one behaviour"),
        (spec_of(NAMED, [0, 0]) | counter(policy="p"), "learns by importance ratios, but the policy 'p' holds"),
        (policies("p", hold(["{v}", 0], each={"v": [0, 1]})), "policies.p: the name 'p' is given twice"),
        (policies("{w}", hold([0, 0], each={"v": [0]})), "policies.{w}: unknown placeholder 'w'"),
        (policies("{v}", hold([0, 0], each={"v": []})), "policies.{v}.each.v: expected a list of one or more"),
        (policies("{v}", hold(0, each=dict.fromkeys("vw", range(101)))), "10,201 entries is over the limit of 10,000"),
        (policies("{v}", hold("x" * 10**4, each={"v": range(10**4)})), "policies: expands to over the limit"),
    ],
)
def test_refusals(spec, message):
    with pytest.raises(gvf.GvfError, match=re.escape(message)):
        gvf.Horde(spec)
