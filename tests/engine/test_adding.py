"""GVFs that come and go one by one, beside a twin that compiles its whole spec, and copies all, at each change."""

import gc
import random
import resource
import weakref
from pathlib import Path

import msgpack
import numpy as np
import pytest

import gvf
from gvf.engine.compiled.gvfs import GvfCompiler
from gvf.engine.compiled.roster import Roster
from gvf.engine.compiled.spec import CompiledSpec
from gvf.engine.engine import Engine
from gvf.engine.keeper import NOBODY, Keeper
from gvf.engine.learning.learning import Learning
from gvf.engine.state import State, changed_spec
from tests.support.hordes import ROBOT, counter, feed, robot_transitions

LAYOUT = ROBOT | {"gvfs": [{"name": "first", "cumulant": "front", "gamma": 0.9}], "alarms": {}}
TD = {"learner": {"kind": "td"}}
QUESTIONS = [
    lambda k: {"ask": {"average": "left", "over": 2 + k}},
    lambda k: {"ask": {"average": f"front + {k % 3}", "over": 5}},
    lambda k: {"ask": {"value": "front", "in": 1 + k % 12}},
    lambda k: {"ask": {"chance": f"left > {k % 5}", "within": 3}},
    lambda k: {"cumulant": "left", "gamma": 1 - 1 / (2 + k % 4)} | TD,
    lambda k: {"cumulant": f"prediction('first', 0) * {k}", "gamma": 0.5} | TD,
    lambda k: {
        "cumulant": 1,
        "gamma": f"0 if front < {k % 4} else 0.9",
        "policy": "straight",
        "learner": {"kind": "gtd"},
    },
]


class Journal(Keeper):
    def __init__(self):
        self.entries, self.is_full = [], False

    def record(self, entry):
        if self.is_full:
            raise gvf.Unavailable("the store is full")
        self.entries.append(msgpack.packb(entry))

    def replayed(self):
        first, *later = map(msgpack.unpackb, self.entries)
        state = State(CompiledSpec(changed_spec([], first)))
        for entry in later:
            state.apply(entry)
        return Engine(state, NOBODY)


def live(engine, seed):
    """Runs of additions, of removals and of steps. Returns the answers."""
    rng, steps, names, answers = random.Random(seed), iter(robot_transitions(400)), [], []
    for k in range(0, 150, 5):
        turn = rng.random()
        for name in range(k, k + rng.randint(1, 5)) if turn < 0.5 else ():
            engine.put_gvf(f"g{name}", rng.choice(QUESTIONS)(name), False)
            names.append(f"g{name}")
        for _ in range(min(rng.randint(1, 3), len(names)) if 0.4 < turn < 0.7 else 0):
            engine.remove_gvf(names.pop(rng.randrange(len(names))))
        if rng.random() < 0.6:
            request = {"transitions": [next(steps) for _ in range(12)], "stream": rng.choice("ab"), "detail": True}
            answers.append(engine.learn(request).values)
    return answers


def assert_same(got, want):
    assert got.state.compiled.plain_spec == want.state.compiled.plain_spec
    for engine in (got, want):
        engine.state.learning.settle()
    assert got.bytes_needed() == want.bytes_needed()
    arrays = ({name: a.tobytes() for name, a in one.state.learning.arrays().items()} for one in (got, want))
    assert next(arrays) == next(arrays)


def counting(monkeypatch, owner, method):
    calls, real = [], getattr(owner, method)
    monkeypatch.setattr(owner, method, lambda *arguments: calls.append(method) or real(*arguments))
    return calls


@pytest.mark.parametrize("seed", range(3))
def test_in_process_on_a_server_and_in_a_replay_they_give_the_same_horde(seed, monkeypatch):
    journal = Journal()
    alone, kept, whole = (Engine.create(LAYOUT, keeper) for keeper in (NOBODY, journal, NOBODY))
    answers = live(alone, seed), live(kept, seed)
    replayed = journal.replayed()
    monkeypatch.setattr(Roster, "revised", lambda *_: None)
    np.testing.assert_equal(answers, [live(whole, seed)] * 2)
    for engine in (alone, kept, replayed):
        assert_same(engine, whole)


def test_they_give_the_horde_that_is_made_whole():
    gvfs = [QUESTIONS[k % len(QUESTIONS)](k) | {"name": f"g{k}"} for k in range(30)]
    whole, grown = (
        Engine.create(LAYOUT | {"gvfs": LAYOUT["gvfs"] + gvfs[5:]}, NOBODY),
        Engine.create(LAYOUT, NOBODY),
    )
    for one in gvfs:
        grown.update({"gvfs": [one]}, False)
    for one in gvfs[:5]:
        grown.remove_gvf(one["name"])
    request = {"transitions": robot_transitions(60), "detail": True}
    np.testing.assert_equal(grown.learn(request).values, whole.learn(request).values)
    assert_same(grown, whole)


def test_a_run_of_them_compiles_each_once_and_copies_the_arrays_once(monkeypatch):
    journal = Journal()
    horde, kept = gvf.Horde(counter()), Engine.create(counter(), journal)
    gvfs = [{"name": f"g{k}", "cumulant": f"x + {k}", "gamma": 0} | TD for k in range(20)]
    for one in gvfs:
        kept.update({"gvfs": [one]}, False)
    compiled, copied = counting(monkeypatch, GvfCompiler, "compile"), counting(monkeypatch, Learning, "under")
    for one in gvfs:
        horde.put_gvf(one)
    assert (len(horde.step({"x": 0})), len(compiled), len(copied)) == (21, 20, 1)
    for one in gvfs[:8]:
        horde.remove_gvf(one["name"])
    assert (len(horde.step({"x": 0})), len(compiled), len(copied)) == (13, 20, 2)
    journal.replayed().state.flush()
    assert (len(compiled), len(copied)) == (41, 3)


def test_a_default_learners_large_arrays_mostly_grow_where_they_are():
    engine, places = Engine.create(LAYOUT, Journal()), []
    for k in range(40):
        engine.put_gvf(f"g{k}", QUESTIONS[0](k), False)
        places.append(engine.state.learning.learners["forecast-v1"].shared["moments"].ctypes.data)
    assert np.count_nonzero(np.diff(places)) < 10


def test_one_that_is_refused_leaves_nothing_behind():
    journal = Journal()
    engine = Engine.create(counter() | {"actions": ["a", "b"]}, journal)
    with pytest.raises(gvf.InvalidInput, match="unknown signal"):
        engine.put_gvf("bad", {"gamma": "action == 'a'", "cumulant": "z"} | TD, False)
    engine.put_gvf("good", {"cumulant": "x", "gamma": 0} | TD, False)
    journal.is_full = True
    with pytest.raises(gvf.Unavailable):
        engine.put_gvf("lost", {"cumulant": "action == 'a'", "gamma": 0} | TD, False)
    journal.is_full = False
    engine.put_gvf("better", {"cumulant": "x", "gamma": 0} | TD, False)
    assert engine.state.compiled.names == ("y", "good", "better")
    assert not engine.state.compiled.questions.needs_action


def test_the_action_is_needed_only_while_a_gvf_names_it():
    engine = Engine.create(counter() | {"actions": ["a", "b"]}, NOBODY)
    engine.put_gvf("chosen", {"cumulant": "action == 'a'", "gamma": 0} | TD, False)
    assert engine.state.compiled.questions.needs_action
    engine.remove_gvf("chosen")
    assert not engine.state.compiled.questions.needs_action


def test_a_searched_policy_is_followed_once_a_gvf_asks_about_it():
    searched = {"actions": {"size": 1}, "policies": {"p": {"kind": "searched", "reward": "x * x"}}}
    engine = Engine.create(counter() | searched, NOBODY)
    engine.put_gvf("asks", {"cumulant": "x", "gamma": 0, "policy": "p", "learner": {"kind": "gtd"}}, False)
    assert engine.state.compiled.questions.bases["p"].is_targeted


def test_a_step_does_not_pay_for_ever_more_gvfs_that_have_gone():
    horde = gvf.Horde(counter())
    for k in range(50):
        horde.put_gvf({"name": "passing", "cumulant": f"x + {k}", "gamma": 0} | TD)
        horde.remove_gvf("passing")
    assert horde.send(feed(1, 2))["predictions"] == {"y": 2}
    assert len(horde._engine.state.compiled.questions.program[0]) < 20


def test_a_large_gvf_gets_its_memory_from_the_call_that_adds_it(monkeypatch):
    large = {"cumulant": "x", "gamma": 0, "learner": {"kind": "lstd"}}
    horde = gvf.Horde(
        counter(**large) | {"features": [{"kind": "tiles", "signals": ["x"]}], "signals": {"x": {"range": [0, 1]}}}
    )
    monkeypatch.setattr("gvf.engine.state._MOST_BYTES_PUT_OFF", 1000)
    copied = counting(monkeypatch, Learning, "under")
    horde.put_gvf(large | {"name": "second"})
    assert copied


def test_a_gvf_is_large_by_all_its_streams(monkeypatch):
    horde = gvf.Horde({"signals": {"x": {}}, "gvfs": [{"name": "first", "cumulant": "x", "gamma": 0.5}]})
    for stream in "abc":
        horde.step({"x": 0}, stream=stream)
    one = horde._engine.state.learning.learners["forecast-v1"].state.bytes_per_gvf
    monkeypatch.setattr("gvf.engine.state._MOST_BYTES_PUT_OFF", int(2 * one))
    copied = counting(monkeypatch, Learning, "under")
    horde.put_gvf({"name": "second", "cumulant": "x", "gamma": 0.9})
    assert copied


@pytest.mark.skipif(not Path("/proc/self/statm").exists(), reason="it needs Linux's limit on address space")
def test_a_horde_with_no_room_for_its_copy_stays_as_it_was():
    gvfs = [{"name": f"g{k}", "cumulant": 1, "gamma": 0.9} | TD for k in range(100)]
    horde, limits = (
        gvf.Horde({"signals": {"i": {"indices": 2**20}}, "gvfs": gvfs}),
        resource.getrlimit(resource.RLIMIT_AS),
    )
    gc.collect()
    in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (in_use + 2**28, limits[1]))
    try:
        with pytest.raises(MemoryError):
            horde.put_gvf(gvfs[0] | {"name": "more"})
        with pytest.raises(MemoryError):
            horde.remove_gvf("g0")
        assert not horde.weights("g0").any()
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)


def test_random_units_are_held_once():
    horde = gvf.Horde(counter() | {"features": [{"kind": "ltu", "signals": ["x"], "count": 10}], "screen": True})
    first = weakref.ref(horde._engine.state.compiled.observer)
    horde.put_gvf({"name": "tested", "cumulant": 1, "gamma": "0 if x > 1 else 0.9"} | TD)
    gc.collect()
    assert first() is None


def test_many_that_are_refused_take_no_memory():
    journal = Journal()
    engine = Engine.create(counter(), journal)
    program, journal.is_full = engine.state.compiled.questions.scope.program, True
    before = len(program.assemble()[0])
    with pytest.raises(gvf.Unavailable):
        engine.update({"gvfs": [{"name": f"g{k}", "cumulant": f"x + {k}", "gamma": 0} | TD for k in range(9)]}, False)
    assert len(program.assemble()[0]) == before


def test_a_replay_of_a_run_of_additions_shares_the_same_traces():
    journal = Journal()
    engine = Engine.create(counter(gamma=0.9, learner={"kind": "td"}), journal)
    engine.learn({"transitions": feed(1, 2, 3)})
    for name in "ab":
        engine.put_gvf(name, {"cumulant": "x", "gamma": 0.9} | TD, False)
    live, replayed = (one.state.learning.arrays() for one in (engine, journal.replayed()))
    np.testing.assert_equal(live["traces", "td", "default", "e"], replayed["traces", "td", "default", "e"])
