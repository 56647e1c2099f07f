"""Streams that are unlike each other, or very many, or unlike the model."""

import numpy as np
import pytest

import gvf
from gvf.learners.model import constants
from gvf.learners.model.experience import unpack
from tests.learners.model.plants import any_level, course, fitted, held, lagging, model_of, moves_of

ASKED = {
    "policies": {"p": {"kind": "hold", "action": [0.9]}},
    "gvfs": [{"name": "q", "ask": {"value": "y", "in": 30}, "policy": "p"}],
}


def machine(gain, steps, seed):
    actions = held(steps, any_level, seed)
    return moves_of(actions, y=lagging(actions, lambda u: gain * u, seed=seed))


def fleet(gains):
    return fitted(
        [move | {"stream": f"m{k}"} for k, gain in enumerate(gains) for move in machine(gain, 400, k)], **ASKED
    )


def test_unlike_machines_get_their_own_answers_and_a_new_one_a_guess():
    horde = fleet([6, 10, 14])
    horde.send(machine(8, 150, 9), stream="new", learn=False)
    for stream, gain, trust in [("m0", 6, "good"), ("m1", 10, "good"), ("m2", 14, "good"), ("new", 8, "weak")]:
        answer = horde.predictions(stream, detail=True)["q"]
        value, *_, is_good = course(horde, [[0.9]] * 30, stream=stream)
        assert [answer["value"], value[-1]] == pytest.approx([0.9 * gain] * 2, abs=0.3)
        assert (answer["trust"], is_good[-1]) == (trust, trust == "good")
    assert len(model_of(horde).simulator().data.usable) == 1200, "none is taken for a change of the plant"


def test_among_like_machines_only_the_one_that_behaves_otherwise_is_doubted():
    horde = fleet([10, 10, 10])
    for stream, gain in [("like", 10), ("unlike", 8)]:
        each = horde.send(machine(gain, 300, 9), stream=stream, learn=False, reply="each", detail=True)["each"]
        (plan,) = horde.simulate([[[0.9]] * 5], stream=stream)
        reasons = {plan["reason"], *(said["q"]["reason"] for said in each[100:])}
        assert {"no longer behaves" in (reason or "") for reason in reasons} == {stream == "unlike"}
    assert horde.predictions("m0", detail=True)["q"]["trust"] == "good"


@pytest.mark.parametrize("batch", [1, 3])
def test_a_crowd_of_streams_leaves_long_runs(batch):
    horde = gvf.Horde({"signals": {"y": {}}, "actions": {"size": 1}, "model": {}})
    model, streams, steps = model_of(horde), 2 * constants.SLOTS, 12
    model.catch_up, schedule = lambda: None, model.state.shared["schedule"][0]
    schedule.coming.span = constants.MOST_SPAN
    for first in range(0, steps + 1, batch):
        moves = machine(10, steps + batch, 0)[first : first + batch]
        horde.send([move | {"stream": f"m{k}"} for k in range(streams) for move in moves], reply="none")
    ages = unpack(model.spec.layout, model._rows.between(0, schedule.stored), schedule.stored).ages
    assert np.count_nonzero(ages == 8) == constants.SLOTS


def test_many_policies_do_not_put_off_the_first_answer():
    policies = {"at {v}": {"kind": "hold", "action": ["{v}"], "each": {"v": [k / 20 for k in range(1, 13)]}}}
    gvfs = [{"name": "q {v}", "ask": {"value": "y", "in": 2}, "policy": "at {v}", "each": policies["at {v}"]["each"]}]
    horde = gvf.Horde({"signals": {"y": {}}, "actions": {"size": 1}, "policies": policies, "gvfs": gvfs})
    assert None not in horde.send(machine(10, 130, 0))["predictions"].values()
