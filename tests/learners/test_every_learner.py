"""What holds for every registered learner, with its default parameters. A new one is found here by itself."""

import functools
import re

import numpy as np
import pytest

import gvf
from gvf.learners.kinds import LEARNERS
from tests.learners.streams import assert_close, question, random_stream, spec_for
from tests.support import ROOT

pytestmark = pytest.mark.parametrize("kind", LEARNERS)


def tiled(kind, *others):
    """Sparse and slowly changing, so that a learner with a lazy kernel uses it."""
    features = [{"kind": "tiles", "signals": ["x"], "tilings": 2, "tiles": 20}]
    spec = spec_for(1, *others, question(kind)) | {"features": features}
    return spec | {"signals": spec["signals"] | {"x": {"size": 1, "range": [-0.3, 1]}}}


@functools.cache
def requests(count=12):
    streams = {name: iter(random_stream(seed, 10 * count, features=1).transitions) for seed, name in enumerate("ab")}
    return [(name, [next(streams[name]) for _ in range(10)]) for name in ("aab" * count)[:count]]


def bank_of(horde):
    (bank,) = horde._engine.state.learning.learners.values()
    return bank


def replies(horde, requests):
    return [reply for name, batch in requests for reply in horde.send(batch, stream=name, reply="each")["each"]]


def answers(horde, kind, requests):
    return [reply[kind] for reply in replies(horde, requests)]


@functools.cache
def undisturbed(kind):
    """A horde that has taken all the requests and is only to be read, and its answers."""
    horde = gvf.Horde(tiled(kind))
    return horde, answers(horde, kind, requests())


def test_a_batch_equals_one_by_one(kind):
    singly = [(name, [transition]) for name, batch in requests() for transition in batch]
    assert undisturbed(kind)[1] == answers(gvf.Horde(tiled(kind)), kind, singly)


def test_it_continues_the_same_after_save_and_load(kind, tmp_path):
    (unbroken, want), saved = undisturbed(kind), gvf.Horde(tiled(kind))
    got = answers(saved, kind, requests()[:7])
    saved.save(tmp_path / "horde.gvf")
    loaded = gvf.Horde.load(tmp_path / "horde.gvf")
    assert_close(got + answers(loaded, kind, requests()[7:]), want)
    assert_close(loaded.weights(kind), unbroken.weights(kind))
    for key, value in unbroken.gvf(kind)["stats"].items():
        assert loaded.gvf(kind)["stats"][key] == (None if value is None else pytest.approx(value, rel=1e-9))


def test_it_is_unchanged_by_being_read(kind):
    read, got = gvf.Horde(tiled(kind)), []
    for name, batch in requests():
        got += answers(read, kind, [(name, batch)])
        assert read.predict(batch[-1]["next_obs"], stream=name)[kind] == pytest.approx(got[-1])
        read.predict(batch[0]["obs"]), read.weights(kind), read.gvfs(), read.act("target", batch[0]["obs"])
    assert got == undisturbed(kind)[1]


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_its_neighbours_in_the_bank_do_not_matter(kind):
    neighbours = {"skips": "log(c)", "overflows": "1e308 * clip(c, -1, 1)", "leaves": "c * c"}
    horde = gvf.Horde(tiled(kind, *(question(kind, name) | {"cumulant": c} for name, c in neighbours.items())))
    got = answers(horde, kind, requests()[:5])
    horde.remove_gvf("leaves")
    horde.put_gvf(question(kind, "joins"))
    horde.reset_gvf("skips")
    assert_close(got + answers(horde, kind, requests()[5:]), undisturbed(kind)[1])
    assert horde.gvf("skips")["stats"]["skipped"] > 0


def test_after_a_reset_it_is_as_new(kind):
    horde = gvf.Horde(tiled(kind))
    replies(horde, requests()[:6])
    horde.reset_gvf(kind)
    horde.put_gvf(question(kind, "new"))
    later = replies(horde, requests()[6:])
    assert_close([reply[kind] for reply in later], [reply["new"] for reply in later])


def test_a_skipped_step_changes_no_weight(kind):
    horde = gvf.Horde(tiled(kind))
    replies(horde, requests()[:6])
    before, transition = horde.weights(kind), requests()[0][1][0]
    horde.step(transition["next_obs"] | {"g": 2}, action="left", stream="a")
    assert horde.gvf(kind)["stats"]["skipped"] == 1
    assert_close(horde.weights(kind), before, tolerance=1e-14)


def test_a_forgotten_feature_leaves_nothing_in_any_stream(kind):
    """Readings from -0.3 to 0 use these tiles, and later ones do not: any trace left would bring the weights back."""
    horde, rows = gvf.Horde(tiled(kind)), np.array([1, 2, 3, 22, 23, 24])

    def go_on(xs):
        for stream in "ab":
            states = [{"x": [x], "c": 1, "g": 0.9 * (k != 10), "l": 0, "m": 0.5, "p": 0.5} for k, x in enumerate(xs)]
            horde.send([{"action": k % 2, "next_obs": obs} for k, obs in enumerate(states)], stream=stream)
        return horde.weights(kind).reshape(-1, 42)

    before, bank = go_on([*np.linspace(-0.25, -0.05, 12), 0.5]), bank_of(horde)
    assert before[:, rows].any(axis=0).all()
    in_use = bank.weights_in_use(np.array([0]))
    assert_close(bank.settled_weights().reshape(-1, 1), in_use)
    bank.forget_features(rows)
    assert not bank.settled_weights()[:, rows].any()
    after = go_on(np.linspace(0.5, 0.9, 12))
    assert np.abs(after[:, rows]).max() < 1e-12 < np.abs(after[:, 12]).max()


@functools.cache
def ring_answers(scale, steps):
    """Four states in a ring, left to advance and right to stay. Passing state 0 ends the question and pays 1."""

    def obs(state, arrived=False):
        return {"x": scale * np.eye(4)[state], "c": arrived, "g": 0.9 * (not arrived), "l": 0, "m": 0.5, "p": 0.8}

    horde, state, transitions = gvf.Horde(spec_for(4, *map(question, LEARNERS))), 1, []
    for moved in np.random.default_rng(0).random(steps) < 0.5:
        state = (state + moved) % 4
        transitions.append({"action": int(not moved), "next_obs": obs(state, moved and state == 0)})
    horde.send(transitions)
    return [horde.predict(obs(s)) for s in (1, 2, 3)]


def test_its_kind_alone_learns_at_any_scale_of_the_features(kind):
    advance = 0.5 if LEARNERS[kind].off_policy_form else 0.8
    per_state = advance * 0.9 / (1 - (1 - advance) * 0.9)
    true_values = [per_state ** (4 - s) / 0.9 for s in (1, 2, 3)]
    assert [answer[kind] for answer in ring_answers(1e3, 2500)] == pytest.approx(true_values, abs=0.1)
    assert_close(*([answer[kind] for answer in ring_answers(scale, 150)] for scale in (1e-3, 1e3)))


def test_the_manual_lists_its_parameters(kind):
    manual = (ROOT / "docs/learners.md").read_text()
    row = re.search(rf"^\|[^|]*`{kind}`.*", manual, re.MULTILINE)[0]
    assert [name for name in LEARNERS[kind].parameters if name not in row] == []


@pytest.mark.long
def test_float32_halves_its_matrices_and_changes_little(kind, tmp_path):
    wide, narrow = gvf.Horde(tiled(kind)), gvf.Horde(tiled(kind) | {"precision": "float32"})
    got = answers(narrow, kind, requests()[:7])
    narrow.save(tmp_path / "horde.gvf")
    narrow = gvf.Horde.load(tmp_path / "horde.gvf")
    assert_close(got + answers(narrow, kind, requests()[7:]), answers(wide, kind, requests()), tolerance=1e-5)
    sizes = [bank_of(horde).shared["weights"].nbytes for horde in (wide, narrow)]
    assert sizes[0] == sizes[1] * (2 if LEARNERS[kind].has_float32_form else 1)

    wide.update({"precision": "float32"})
    assert wide.weights(kind).dtype == np.float64
    assert_close(wide.weights(kind), narrow.weights(kind), tolerance=1e-5)
    assert wide._engine.bytes_needed() == narrow._engine.bytes_needed()
