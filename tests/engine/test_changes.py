"""Changing a horde while its stream runs. Every test runs in process and against a server."""

import copy

import pytest

import gvf
from tests.support.hordes import ROBOT, all_weights, assert_same_weights, counter, feed, robot_transitions

FRONT = ROBOT["gvfs"][0]
TRANSITIONS = robot_transitions(120)


@pytest.fixture
def trained(make_horde):
    horde = make_horde(ROBOT)
    horde.send(TRANSITIONS[:60])
    return horde


def uninterrupted():
    horde = gvf.Horde(ROBOT)
    horde.send(TRANSITIONS)
    return horde


def test_a_spec_sent_again_changes_nothing(trained):
    before = trained.info()
    for spec in (ROBOT, before["spec"], {}, {"gvfs": [FRONT | {"cumulant": " (front) ", "gamma": "0.90"}]}, ROBOT):
        trained.update(spec)
    assert trained.info() == before
    trained.send(TRANSITIONS[60:])
    assert_same_weights(trained, uninterrupted())


def test_gvfs_come_and_go_without_disturbing_the_others(trained):
    trained.put_gvf({"name": "aaa", "cumulant": "left", "gamma": 0.5, "learner": {"kind": "etd"}})
    trained.update({"signals": {"heat": {"missing": "hold"}}, "gvfs": [{"name": "z", "cumulant": "heat", "gamma": 0}]})
    assert list(trained.send(TRANSITIONS[60:90])["predictions"])[-2:] == ["aaa", "z"]
    assert trained.weights("aaa").any()
    trained.remove_gvf("aaa")
    trained.send(TRANSITIONS[90:])
    trained.remove_gvf("z")
    assert_same_weights(trained, uninterrupted())


def test_a_new_gvf_learns_from_the_next_transition_on(make_horde):
    horde = make_horde(counter() | {"gvfs": []})
    assert horde.send(feed(1, 2))["predictions"] == {}
    horde.put_gvf(counter()["gvfs"][0])
    assert horde.step({"x": 3}) == {"y": 3}


def test_a_step_size_changes_and_the_weights_stay(make_horde):
    horde = make_horde(counter(learner={"kind": "td", "alpha": 1, "lambda": 0.3}))
    horde.send(feed(0, 8))
    horde.put_gvf({"name": "y", "learner": {"alpha": 0.25}})
    assert horde.step({"x": 0}) == {"y": 6}
    assert horde.gvf("y")["spec"]["learner"] == {"kind": "td", "alpha": 0.25, "lambda": 0.3, "interest": 1}


@pytest.mark.parametrize(
    ("change", "words", "lost"),
    [
        ({"gvfs": [FRONT | {"gamma": 0.5}]}, "gvfs['front'].gamma changed from 0.9 to 0.5", {"front"}),
        ({"gvfs": [FRONT | {"cumulant": "left"}]}, "gvfs['front'].cumulant", {"front"}),
        ({"gvfs": [FRONT | {"policy": "straight", "learner": {"kind": "gtd"}}]}, "gvfs['front'].policy", {"front"}),
        (
            {"gvfs": [FRONT | {"learner": {"kind": "etd"}}]},
            "learner.kind changed from 'forecast-v1' to 'etd'",
            {"front"},
        ),
        (
            {"policies": {"straight": {"kind": "discrete", "probs": {"turn": 1}}}},
            "policy 'straight' changed",
            {"bump-etd", "bump-gtd", "bump-wis-td"},
        ),
        ({"features": [{"kind": "bias"}]}, "features lost", None),
        (
            {"features": [{"kind": "bias"}, ROBOT["features"][1] | {"tilings": 2}]},
            "features[1].tilings changed from 4 to 2",
            None,
        ),
        ({"signals": {"front": {"range": [0, 9]}}}, "'front', which the features use", None),
        ({"derived": {"smooth": {"value": "front"}}}, "'smooth', which the features use", None),
        ({"actions": ["turn", "forward"]}, "actions changed", None),
    ],
)
def test_a_change_that_discards_learning_needs_replace(trained, change, words, lost):
    info, weights = trained.info(), all_weights(trained)
    with pytest.raises(gvf.Conflict, match="replace=true") as refusal:
        trained.update(change)
    assert words in str(refusal.value)
    assert trained.info() == info

    trained.update(change, replace=True)
    for name, now in all_weights(trained).items():
        if lost is None or name in lost:
            assert not now.any()
        else:
            assert now == pytest.approx(weights[name])
    assert trained.send(TRANSITIONS[60:])["duplicates"] == 0
    assert all(now.any() for now in all_weights(trained).values())


def test_default_features_do_not_silently_leave_out_a_new_signal(make_horde):
    horde = make_horde(counter() | {"features": None})
    with pytest.raises(gvf.Conflict, match="feature: false"):
        horde.update({"signals": {"new": {}}})
    horde.update({"signals": {"new": {"feature": False}}})
    assert list(horde.info()["spec"]["signals"]) == ["x", "new"]


def test_what_is_replaced_is_as_in_a_new_horde(trained, make_horde):
    features = [{"kind": "bias"}, {"kind": "tiles", "signals": ["front"]}]
    spec = ROBOT | {"features": features, "gvfs": [FRONT | {"policy": "straight"}, *ROBOT["gvfs"][1:]]}
    trained.update(spec, replace=True)
    assert trained.info()["spec"] == make_horde(spec).info()["spec"]


def test_a_signal_is_removed_once_nothing_uses_it(make_horde):
    horde = make_horde(counter() | {"signals": {"x": {}, "unplugged": {}}})
    horde.step({"x": 1, "unplugged": 1})
    with pytest.raises(gvf.InvalidInput, match="cumulant"):
        horde.update({"remove": {"signals": ["x"]}})
    horde.update({"remove": {"signals": ["unplugged"]}})
    assert horde.step({"x": 2}) == {"y": 2}


def test_a_new_signal_cannot_quietly_become_the_reward(make_horde):
    with pytest.raises(gvf.Conflict, match="cumulant"):
        make_horde(counter(cumulant="reward")).update({"signals": {"reward": {}}})


def test_a_refused_change_is_taken_in_no_part(trained):
    before = copy.deepcopy(trained.info())
    with pytest.raises(gvf.InvalidInput, match="nowhere"):
        trained.update({"gvfs": [FRONT | {"name": "fine"}, FRONT | {"name": "bad", "cumulant": "nowhere"}]})
    assert trained.info() == before


def test_reset_forgets_one_gvf(trained):
    trained.reset_gvf("bump-gtd")
    assert trained.gvf("bump-gtd")["stats"]["steps"] == 0
    assert [name for name, weights in all_weights(trained).items() if not weights.any()] == ["bump-gtd"]


@pytest.mark.parametrize("method", ["gvf", "weights", "remove_gvf", "reset_gvf"])
def test_an_unknown_gvf_is_not_found(trained, method):
    with pytest.raises(gvf.NotFound, match="did you mean 'front'"):
        getattr(trained, method)("frnt")


@pytest.mark.parametrize("odd", ["imu/x/weights", "CO(GT)@0.8", "50% ?a=b#c", "%2F", '<b>"é\\', "reset"])
def test_any_printable_name_works(make_horde, odd):
    horde = make_horde(counter(name=odd))
    assert horde.send(feed(0, 2), stream=odd)["predictions"] == horde.predictions(odd) == {odd: 2}
    assert (horde.gvf(odd)["name"], horde.weights(odd).tolist()) == (odd, [2])
    horde.drop_stream(odd)
    horde.remove_gvf(odd)
    assert (horde.gvfs(), horde.info()["streams"]) == ([], {})
