"""`prediction("name")`, against a second horde that is sent the same answers as an ordinary signal."""

import itertools
import runpy

import numpy as np
import pytest

import gvf
from tests.support import ROOT
from tests.support.hordes import assert_same_weights

TD = {"kind": "td", "lambda": 0.5}
SOON = {"name": "soon", "cumulant": "x", "gamma": 0.5, "learner": TD}
WILD = SOON | {"learner": {"kind": "td", "alpha": 50}}
X = np.random.default_rng(0).random(300).tolist()


def spec_reading(answer, source=SOON):
    """`answer` is used in a feature, a cumulant, a γ, and a policy that is both behaviour and target."""
    brake = f"0.8 if {answer} > 1 else 0.3"
    reflex = {"kind": "discrete", "probs": {"brake": brake, "go": f"1 - ({brake})"}}
    return {
        "signals": {"x": {"range": [0, 1]}},
        "derived": {"memory": {"value": answer, "range": [0, 2]}},
        "actions": ["go", "brake"],
        "policies": {"reflex": reflex},
        "features": [{"kind": "tiles", "signals": ["x", "memory"], "tilings": 4, "tiles": 4}],
        "gvfs": [
            source,
            {"name": "about", "cumulant": answer, "gamma": f"0 if {answer} > 1.1 else 0.8", "learner": TD},
        ],
    }


def steps(values):
    return [{"next_obs": {"x": x}, "action": "go", "behavior_prob": 0.5} for x in values]


def test_it_is_the_answer_last_given_in_features_and_questions():
    by_hand = spec_reading("heard")
    by_hand["signals"]["heard"] = {}
    horde, by_hand, heard = gvf.Horde(spec_reading('prediction("soon", 0.25)')), gvf.Horde(by_hand), 0.25
    for x in X:
        answers = horde.step({"x": x})
        assert answers == pytest.approx(by_hand.step({"x": x, "heard": heard}))
        heard = answers["soon"]
    assert answers["about"] > 1
    assert horde.predict({"x": 0.5}) == pytest.approx(by_hand.predict({"x": 0.5, "heard": heard}))


def test_each_stream_reads_its_own_in_a_batch_and_through_a_snapshot(tmp_path):
    whole, stepped = (gvf.Horde(spec_reading('prediction("soon")')) for _ in range(2))
    transitions = [step | {"stream": "ab"[k % 7 > 2]} for k, step in enumerate(steps(X))]
    for k, expected in enumerate(whole.send(transitions, reply="each")["each"]):
        if k == 150:
            stepped.save(tmp_path / "half")
            stepped = gvf.Horde.load(tmp_path / "half")
        assert stepped.send([transitions[k]])["predictions"] == pytest.approx(expected)
    assert_same_weights(whole, stepped)


def test_a_reflex_acts_on_the_latest_answer_and_is_learned_from_with_the_same_one():
    spec = spec_reading('prediction("soon")')
    spec["gvfs"].append({"name": "braking", "cumulant": "x", "gamma": 0.5, "policy": "reflex", "learner": TD})
    horde, probabilities = gvf.Horde(spec | {"behavior": spec["policies"]["reflex"]}), set()
    answer = horde.step({"x": X[0]})["soon"]
    for last, x in itertools.pairwise(X):
        drawn = horde.act("reflex", {"x": last})
        braking = drawn["behavior_prob"] if drawn["action"] == "brake" else 1 - drawn["behavior_prob"]
        assert braking == pytest.approx(0.8 if answer > 1 else 0.3)
        probabilities.add(round(braking, 3))
        answer = horde.step({"x": x}, **drawn)["soon"]
    assert probabilities == {0.3, 0.8}
    assert horde.gvf("braking")["stats"]["ess_fraction"] == pytest.approx(1)


def test_a_missing_answer_is_never_read_as_zero():
    horde = gvf.Horde(spec_reading('prediction("soon")', WILD))
    with pytest.raises(gvf.Conflict, match="no answer from 'soon'"):
        horde.act("reflex", {"x": 0.5})
    horde.send(steps(X))
    assert horde.gvf("soon")["status"] == "diverged"
    for mend in (lambda: None, lambda: horde.reset_gvf("soon")):
        mend()
        with pytest.raises(gvf.Conflict, match="no answer from 'soon'"):
            horde.act("reflex", {"x": X[-1]})
        skipped = horde.gvf("about")["stats"]["skipped"]
        horde.send(steps([X[-1]]))
        assert horde.gvf("about")["stats"]["skipped"] == skipped + 1


def test_names_are_checked_and_a_gvf_that_is_read_stays():
    with pytest.raises(gvf.InvalidInput, match=r"derived.memory: .*'son'.*'soon'"):
        gvf.Horde(spec_reading('prediction("son")'))
    for wrong in ("prediction(soon)", "prediction()", 'prediction("soon", 1, 2)'):
        with pytest.raises(gvf.InvalidInput, match="name in quotes"):
            gvf.Horde(spec_reading(wrong))
    horde = gvf.Horde(spec_reading('prediction("soon")'))
    with pytest.raises(gvf.Conflict, match="reads the prediction of 'soon'"):
        horde.remove_gvf("soon")
    horde.remove_gvf("about")


def test_a_default_gvf_may_read_itself_through_a_signal_of_its_own_name():
    derived, gvfs = {"soon": {"value": 'prediction("soon")'}}, [{"name": "soon", "ask": {"average": "x", "over": 5}}]
    horde = gvf.Horde({"signals": {"x": {}}, "derived": derived, "gvfs": gvfs})
    assert horde.send(steps(X * 3))["predictions"]["soon"] == pytest.approx(0.5, abs=0.15)


def test_what_cannot_follow_an_answer_says_so():
    horde = gvf.Horde(spec_reading('prediction("soon")'))
    with pytest.raises(gvf.InvalidInput, match=r"cannot imagine the answers that 'soon'.*gtd"):
        horde.put_gvf({"name": "what_if", "cumulant": "x", "gamma": 0.5, "policy": "reflex"})
    with pytest.raises(gvf.InvalidInput, match="reads the prediction of 'soon'"):
        horde.stability("about", steps(X))


def test_the_reflex_of_the_example_halves_the_bumps_without_only_spinning():
    wander = runpy.run_path(str(ROOT / "examples/reflex.py"))["wander"]
    (bumps, _), (with_reflex, forward) = wander("wander", 2000), wander("reflex", 2000)
    assert with_reflex < bumps / 2
    assert forward > 0.1
