"""A single step takes a short way through the intake, and stages that are bound once. Neither may change a result."""

import copy
import gc
import itertools
import weakref

import numpy as np
import pytest

import gvf
from gvf import wire
from gvf.engine.intake import parse as intake
from gvf.errors import GvfError

ASKS = {"average": "x", "over": 5}, {"value": "x", "in": 3}, {"chance": "x > 0", "within": 3}, {"time_until": "x > 0"}
SPEC = {
    "signals": {"t": {}, "x": {"missing": "hold"}},
    "time": "t",
    "gvfs": [{"name": f"q{k}", "ask": ask} for k, ask in enumerate(ASKS)],
}


def hourly(count, seed, first=0):
    """They follow the day, so the learners have arrays made for rhythms and timetables on the way."""
    hours = first + np.arange(count)
    x = np.sin(hours * 2 * np.pi / 24) + np.random.default_rng(seed).normal(0, 0.1, count)
    return [{"next_obs": {"t": 1.7e9 + 3600.0 * hour, "x": value}} for hour, value in zip(hours, x, strict=True)]


def answers(horde, moves, size, stream="default"):
    """NaN is None here, so lists can be compared."""
    cuts = (moves[at : at + size] for at in range(0, len(moves), size))
    return [one for some in cuts for one in horde.send(some, stream=stream, reply="each")["each"]]


def test_arrays_that_are_made_on_demand_reach_a_stream_that_is_already_bound():
    single, batched = gvf.Horde(SPEC), gvf.Horde(SPEC)
    turns = [("a", hourly(4, 0)), ("b", hourly(400, 1)), ("a", hourly(400, 2, first=4))]
    for stream, moves in turns:
        assert answers(single, moves, 1, stream) == answers(batched, moves, 400, stream)
    assert all(learner.state.demanded_bytes for learner in single._engine.state.learning.learners.values())


@pytest.mark.parametrize(
    "change",
    [
        lambda horde: horde.drop_stream("default"),
        lambda horde: horde._engine.expire_streams(np.inf),
        lambda horde: horde.reset_gvf("q1"),
        lambda horde: horde.remove_gvf("q1"),
        lambda horde: horde.update({"gvfs": [{"name": "new", "ask": {"value": "x", "in": 2}}]}),
        lambda horde: horde._engine.settle(),
    ],
    ids=["drop", "expire", "reset", "remove", "add", "settle"],
)
def test_single_steps_follow_a_change(change):
    moves, found = hourly(160, 0), []
    for size in (1, 80):
        horde = gvf.Horde(SPEC)
        answers(horde, moves[:80], size)
        change(horde)
        found.append(answers(horde, moves[80:], size))
    assert found[0] == found[1]


def test_indices_may_grow_in_number_from_step_to_step():
    spec = {
        "signals": {"on": {"indices": 40}, "x": {}},
        "features": [{"kind": "raw", "signals": ["on"]}],
        "gvfs": [{"name": "sum", "cumulant": "x", "gamma": 0.5, "learner": {"kind": "td"}}],
    }
    moves = [{"next_obs": {"on": list(range(count)), "x": 1.0}} for count in (1, 1, 0, 2, 3, 40, 2, 39, 1)]
    assert answers(gvf.Horde(spec), moves, 1) == answers(gvf.Horde(spec), moves, len(moves))


def test_arrays_are_freed_at_once_with_their_stream_or_their_horde():
    horde = gvf.Horde(SPEC)
    for stream in "ab":
        answers(horde, hourly(3, 0), 1, stream)
    states = [learner.state for learner in horde._engine.state.learning.learners.values()]
    held = {
        stream: [weakref.ref(one) for state in states for one in state.histories[stream].values()] for stream in "ab"
    }
    del states
    gc.disable()
    try:
        horde.drop_stream("a")
        assert not any(array() is not None for array in held["a"])
        assert all(array() is not None for array in held["b"])
        del horde
        assert not any(array() is not None for array in held["b"])
    finally:
        gc.enable()


def outcome(request, state, one_run):
    try:
        batch, *others = intake.parse(copy.deepcopy(request), state.compiled, state.streams, False, one_run)
    except GvfError as error:
        return type(error), str(error)
    return wire.plain(batch.entry() | {"time": 0}), others


@pytest.mark.parametrize("time", [{}, {"time": {"rate": 1}}])
def test_the_short_way_gives_the_batch_or_the_refusal_of_the_long_one(time, monkeypatch):
    policies = {"p": {"kind": "discrete", "probs": {"a": 1}}}
    gvfs = [{"name": "sum", "cumulant": "x", "gamma": 0.5, "policy": "p", "learner": {"kind": "gtd"}}]
    horde = gvf.Horde({"signals": {"x": {}}, "actions": ["a", "b"], "policies": policies, "gvfs": gvfs} | time)
    horde.step({"x": 0.0})
    acted = {"next_obs": {"x": 1.0}, "action": "b", "behavior_prob": 0.5}
    changes = [
        *({"seq": seq} for seq in (None, 1, 2, 2.0, 3, True, -1, "2")),
        *({"next_obs": obs} for obs in (None, [1], {}, {"x": "one"}, {"x": 1, "@time": 1.7e9})),
        *({key: value} for key in ("action", "behavior_prob", "reward", "terminated") for value in (None, 1, "c")),
        *({"obs": {"x": 2.0}}, {"truncated": True}, {"stream": "other"}, {"future": {"x": [1]}}, {"typo": 1}),
    ]
    options = [{}, {"learn": False}, {"run": "new"}, {"stream": "new"}, {"reply": "each", "detail": True}]
    cases = [
        ({"transitions": [acted | {"seq": 2} | change]} | option, horde._engine.state, one_run)
        for change, option, one_run in itertools.product(changes, options, (False, True))
    ]
    taken, short = [], intake._batch_of
    monkeypatch.setattr(intake, "_batch_of", lambda *given: taken.append(given) or short(*given))
    found = [outcome(*case) for case in cases]
    assert len(taken) > len(cases) / 4
    monkeypatch.setattr(intake, "_is_next", lambda *_: False)
    assert found == [outcome(*case) for case in cases]
