"""A reading that its sender calls unavailable: it is never held, and answers say that they lack it."""

import itertools

import numpy as np
import pytest

import gvf
from tests.support.hordes import assert_same_weights

LEARNERS = [{}, {"learner": {"kind": "td"}}]


def spec(learner, missing="reject"):
    signals = {name: {"topic": name, "missing": missing} for name in ("x", "lead", "door")}
    gvfs = [{"name": name, "ask": {"average": name, "over": 3}, **learner} for name in ("x", "lead")]
    return {"signals": signals, "gvfs": gvfs}


def readings(count, lost_from):
    """`x` follows `lead`, and the door is never heard."""
    wave = np.convolve(np.random.default_rng(0).normal(size=count + 32), 0.8 ** np.arange(30), "valid").tolist()
    leads = wave[3 : lost_from + 3] + ["unavailable"] * (count - lost_from)
    return [{"x": x, "lead": lead, "door": "unavailable"} for x, lead in zip(wave, leads, strict=False)]


@pytest.mark.parametrize("missing", ["reject", "hold"])
@pytest.mark.parametrize("learner", LEARNERS)
def test_its_questions_have_no_answer_and_learn_nothing(learner, missing):
    horde, observations = gvf.Horde(spec(learner, missing)), readings(260, lost_from=200)
    horde.send([{"next_obs": obs} for obs in observations[:210]])
    weights = horde.weights("lead").copy()
    answers = [horde.step(obs, detail=True)["lead"] for obs in observations[210:]]
    assert {(answer["value"], answer["reason"]) for answer in answers} == {
        (None, "There is no reading of 'lead'; check the sensor.")
    }
    np.testing.assert_array_equal(horde.weights("lead"), weights)
    assert horde.info()["faults"] == {}
    assert horde.step(observations[0])["lead"] is not None


@pytest.mark.parametrize("learner", LEARNERS)
def test_other_answers_are_weak_until_they_have_done_without_it(learner):
    horde = gvf.Horde(spec(learner))
    answers = [horde.step(obs, detail=True)["x"] for obs in readings(1500, lost_from=1000)]
    assert answers[999]["trust"] == answers[-1]["trust"] == "good"
    assert {(answer["trust"], "'lead'" in answer["reason"]) for answer in answers[1000:1300]} == {("weak", True)}


@pytest.mark.parametrize(("learner", "is_missed"), [(LEARNERS[0], False), (LEARNERS[1], True)])
def test_a_constant_is_missed_only_by_learners_that_use_it(learner, is_missed):
    horde, observations = gvf.Horde(spec(learner)), readings(101, lost_from=101)
    horde.send([{"next_obs": obs | {"door": 1}} for obs in observations[:100]])
    assert ("'door'" in (horde.step(observations[100], detail=True)["x"]["reason"] or "")) == is_missed


def test_results_depend_neither_on_batches_nor_on_a_snapshot(tmp_path):
    observations = readings(120, lost_from=100)
    whole, halved = gvf.Horde(spec({})), gvf.Horde(spec({}))
    whole.send([{"next_obs": obs} for obs in observations])
    for obs in observations[:110]:
        halved.step(obs)
    halved.save(tmp_path / "half.gvf")
    halved = gvf.Horde.load(tmp_path / "half.gvf")
    for before, obs in itertools.pairwise(observations[109:]):
        halved.send([{"obs": before, "next_obs": obs}])
    assert_same_weights(halved, whole)
    first, second = (horde.predictions(detail=True)["x"] for horde in (whole, halved))
    assert (first["value"], first["reason"]) == (pytest.approx(second["value"]), second["reason"])


@pytest.mark.parametrize("reading", ["unavailable", [1, "unavailable"]])
def test_a_vector_or_one_of_its_values_may_be_unavailable_without_topics(reading):
    gvfs = [{"name": "v", "cumulant": "v[1]", "gamma": 0, "learner": {"kind": "td", "alpha": 1}}]
    horde = gvf.Horde({"signals": {"v": {"size": 2}}, "features": [{"kind": "bias"}], "gvfs": gvfs})
    horde.send([{"next_obs": {"v": v}} for v in ([0, 0], [0, 5], reading)])
    assert horde.weights("v").tolist() == [5]
    assert horde.gvf("v")["stats"]["skipped"] == 1


@pytest.mark.parametrize("screen", [False, True])
def test_an_average_of_it_is_not_learned_as_a_constant_and_starts_afresh(screen):
    learner = {"kind": "td", "alpha": 1}
    horde = gvf.Horde(
        {
            "screen": screen,
            "signals": {"x": {}, "y": {}},
            "derived": {name: {"value": f"average({name[-1]}, 0.5)"} for name in ("mean_x", "mean_y")},
            "features": [{"kind": "bias"}],
            "gvfs": [{"name": name, "cumulant": name, "gamma": 0, "learner": learner} for name in ("mean_x", "mean_y")],
        }
    )
    horde.send([{"next_obs": {"x": 4, "y": y}} for y in [4] * 10 + ["unavailable"] * 100])
    assert horde.gvf("mean_y")["stats"]["skipped"] >= 97
    assert horde.step({"x": 2, "y": 2}) == {"mean_x": 3, "mean_y": 2}


def test_a_signal_that_is_then_left_out_stays_unavailable_and_the_others_recover():
    horde, observations = gvf.Horde(spec({}, "hold")), readings(1500, lost_from=1000)
    horde.send([{"next_obs": obs} for obs in observations[:1001]])
    answers = horde.send([{"next_obs": {"x": obs["x"]}} for obs in observations[1001:]], detail=True)["predictions"]
    assert (answers["x"]["trust"], answers["lead"]["trust"]) == ("good", "none")
