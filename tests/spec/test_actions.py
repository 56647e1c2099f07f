"""Continuous actions by name."""

import json
import re

import numpy as np
import pytest

import gvf
from gvf.actions import Actions
from gvf.engine.state import changed_spec, spec_entry
from gvf.spec import ActionDimension, HordeSpec, NamedActions
from gvf.spec.source import parse_spec
from gvf.spec.validation import validate_spec
from tests.support.hordes import counter

NAMED = {"valve": {"range": [0, 1]}, "pump": {"unit": "l/s"}}


def horde_of(cumulant="action.valve + 10 * action.pump", actions=NAMED, **more):
    """After one step, its answer is that step's cumulant."""
    return gvf.Horde(counter(cumulant=cumulant) | {"actions": actions} | more)


def answer(horde, action):
    return horde.step({"x": 0}, obs={"x": 0}, action=action)["y"]


@pytest.mark.parametrize(
    "action", [{"pump": 2, "valve": 1.5}, [1.5, 2], np.array([1.5, 2]), {"valve": np.float32(1.5), "pump": np.int64(2)}]
)
def test_an_action_is_sent_by_name_or_in_order_and_may_be_out_of_range(action):
    assert answer(horde_of(), action) == 21.5


def test_other_spellings():
    assert answer(horde_of('action["flow rate"] + action[0]', {"flow rate": None}), 3) == 6
    assert answer(horde_of("action.size", {"size": {}}), {"size": 3}) == 3
    assert answer(horde_of("action.x - x", {"x": {}}), 3) == 3


def test_labels_and_ranges():
    declared = validate_spec(parse_spec(b"actions:\n  valve: {range: [0, 1]}\n  pump:\n", is_json=False)).actions
    assert (Actions(declared).labels, Actions(declared).ranges) == (["valve", "pump"], [(0, 1), None])
    sized = Actions(validate_spec({"actions": {"size": 2}}).actions)
    assert (sized.labels, sized.ranges) == (["action[0]", "action[1]"], [None, None])
    models = HordeSpec(signals={"x": {}}, actions=NamedActions({"valve": ActionDimension(range=[0, 1])}))
    assert gvf.Horde(models).info()["spec"]["actions"] == {"valve": {"range": [0, 1]}}


@pytest.mark.parametrize(
    ("action", "message"),
    [
        ({"valve": 1}, "action: expected a value for every action, got none for 'pump'"),
        ({"valve": 1, "pumps": 2}, "action: unknown action 'pumps'; did you mean 'pump'?"),
        ({"valve": 1, "pump": "fast"}, "action.pump: expected a finite number, got 'fast'"),
        (0.5, "action: expected a number for each of ['valve', 'pump'], by name or as a list, got 0.5"),
    ],
)
def test_a_faulty_action_is_refused(action, message):
    with pytest.raises(gvf.InvalidInput, match=re.escape(message)):
        answer(horde_of(), action)


@pytest.mark.parametrize(
    ("cumulant", "actions", "message"),
    [
        ("action.valv", NAMED, "unknown action 'valv'; did you mean 'valve'?"),
        ("valve", NAMED, "'valve' is an action, so write action.valve"),
        ("action.valve", {"size": 2}, "have no names; name them, or write action[0]"),
        ("action.left", ["left"], 'write action == "left"'),
        (1, {"valve": {"range": [1, 0]}}, "actions.valve.range: expected [low, high]"),
        (1, {"valve": {"rang": [0, 1]}}, "actions.valve: unknown key 'rang'"),
        (1, {"valve": [0, 1]}, "actions.valve: expected a mapping"),
        (1, {"sise": 2}, "actions: unknown key 'sise'; did you mean 'size'?"),
        (1, {}, "actions.size: this key is required"),
    ],
)
def test_a_faulty_spec_is_refused(cumulant, actions, message):
    with pytest.raises(gvf.InvalidInput, match=re.escape(message)):
        horde_of(cumulant, actions)


def test_names_ranges_and_units_come_and_go_with_nothing_lost():
    searched = {"policies": {"p": {"kind": "searched", "std": [1e-9, 1e-9], "weights": [[1, 0], [2, 0]]}}}
    horde = horde_of("action[1]", {"size": 2}, **searched)
    horde.step({"x": 0}, obs={"x": 0}, action=[1, 7], behavior_prob=1)
    for actions in (NAMED, {"valve": {"unit": "%"}, "pump": {"range": [0, 9], "unit": None}}, {"size": 2}):
        horde.update({"actions": actions})
        assert horde.predict({"x": 0})["y"] == 7
    assert horde.info()["spec"]["actions"] == {"valve": {"range": [0, 1], "unit": "%"}, "pump": {"range": [0, 9]}}
    assert horde.act("p", {"x": 0})["action"] == pytest.approx({"valve": 1, "pump": 2})


def test_a_signal_that_shares_an_actions_name_is_not_what_a_question_reads():
    horde = horde_of("action.pump", signals={"x": {}, "pump": {"missing": "hold"}})
    answer(horde, [0, 7])
    horde.update({"signals": {"pump": {"size": 2, "missing": "hold"}}})
    assert horde.predict({"x": 0})["y"] == 7


def test_reordering_needs_replace():
    horde, swapped = horde_of("action[0]"), {"actions": dict(reversed(NAMED.items()))}
    with pytest.raises(gvf.Conflict, match=r"changed their order from \['valve', 'pump'\] to \['pump', 'valve'\]"):
        horde.update(swapped)
    horde.update(swapped, replace=True)
    assert answer(horde, {"valve": 1, "pump": 2}) == 2


def test_the_order_is_stored(tmp_path):
    horde_of().save(tmp_path / "saved")
    assert answer(gvf.Horde.load(tmp_path / "saved"), [0.5, 2]) == 20.5
    entry = json.loads(json.dumps(spec_entry(None, validate_spec({"actions": NAMED}), (), False)))
    assert Actions(changed_spec([], entry).actions).labels == ["valve", "pump"]


def test_a_gaussian_is_given_by_name_and_acts_by_name():
    horde = horde_of(policies={"p": {"kind": "gaussian", "mean": {"pump": "x + 1", "valve": 0.5}, "std": 1e-9}})
    drawn = horde.act("p", {"x": 2})
    assert list(drawn["action"]) == ["valve", "pump"]
    assert horde.step({"x": 0}, obs={"x": 0}, **drawn)["y"] == pytest.approx(30.5)
    with pytest.raises(gvf.InvalidInput, match=r"policies.q.mean: .* got none for 'valve'"):
        horde.update({"policies": {"q": {"kind": "gaussian", "mean": {"pump": 1}, "std": 1}}})
