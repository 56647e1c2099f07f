"""The true online and usage learners equal plain loops, however long their rows sleep and whatever wakes them."""

from types import SimpleNamespace

import numpy as np
import pytest

from gvf.learners import LEARNERS
from gvf.learners.bank import Step, Transition
from gvf.learners.kernels.dutch_lazy import AWAKE
from gvf.learners.true_online_bank import TrueOnlineBank
from tests.learners.plain_loops import PlainLearner
from tests.learners.test_kernels import PARAMETERS, assert_close, drifted, sparse

KINDS = [kind for kind, bank in LEARNERS.items() if issubclass(bank, TrueOnlineBank)]
FEATURES = 150


def steps(kind, count, gvfs=3, streams=1, off_policy=True, skips=0.02, scaled=False, **numbers):
    """Each step's stream, whether it starts an episode, and its transition. The last GVF begins by skipping."""
    rng, ones = np.random.default_rng(0), np.ones(gvfs)
    phis, stream = np.zeros((streams, FEATURES)), 0
    for t in range(count):
        stream = stream if rng.random() < 0.95 else rng.integers(streams)
        is_new = rng.random() < 0.01
        phi = drifted(rng, phis[stream], binary=False) if is_new else phis[stream].copy()
        phis[stream] = drifted(rng, phi, binary=False)
        live = (rng.random(gvfs) >= skips) * np.append(ones[1:], t >= 20)
        has_ratios = off_policy and not LEARNERS[kind].off_policy_form
        step = Step(
            cumulant=live * rng.normal(1, 1, gvfs),
            gamma_next=live * rng.choice([0, 0.9, 1], gvfs, p=[0.02, 0.48, 0.5]),
            rho=live * (rng.choice([0, 0.5, 1, 1.4], gvfs, p=[0.04, 0.2, 0.46, 0.3]) if has_ratios else 1.0),
            lam=live * rng.choice([0, 0.9, 1], gvfs, p=[0.02, 0.38, 0.6]),
            lam_next=live * rng.random(gvfs),
            interest=live,
            scaled=live * scaled,
            live=live,
        )
        parameters = {name: live * value for name, value in (PARAMETERS | numbers).items()}
        if scaled:
            parameters["u0"] *= 1 + t // 30 % 3
        yield str(stream), is_new, Transition(sparse(phi), sparse(phis[stream]), step, parameters)


def dense(phi):
    return np.bincount(phi.indices, phi.values, FEATURES)


def teach(loops, stream, transition):
    phi, phi_next, step, parameters = transition
    for g, loop in loops.items():
        own = {name: values[g] for name, values in step._asdict().items()}
        own["offset"] = own["scaled"] * parameters["u0"][g]
        if own["live"]:
            loop.learn(stream, SimpleNamespace(phi=dense(phi), phi_next=dense(phi_next), **own))
        else:
            loop.clear(stream)


def assert_same_arrays(bank, loops, stream, live):
    for g, loop in loops.items():
        assert_close(bank.shared["weights"][:, g], loop.w)
        for name in {"u", "h"} & set(bank.shared) if live[g] else ():
            assert_close(bank.shared[name][:, g], getattr(loop, name))
        for name in {"e", "d", "v", "z", "e_h"} & set(bank.stream_axes) if live[g] else ():
            assert_close(bank.streams[stream][name][:, g], getattr(loop.streams[stream], name))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "case", [{}, {"streams": 3}, {"off_policy": False, "skips": 0}], ids=["one stream", "three streams", "on-policy"]
)
def test_a_long_sparse_run_equals_plain_loops(kind, case):
    rng, bank, asleep = np.random.default_rng(1), LEARNERS[kind](FEATURES, 3), []
    loops = {g: PlainLearner(kind, FEATURES, **PARAMETERS) for g in range(3)}
    for t, (stream, is_new, transition) in enumerate(steps(kind, 300, **case)):
        for learner in (bank, *loops.values()) if is_new else ():
            learner.clear(stream)
        if t == 150:
            bank.reset(1)
            loops[1] = PlainLearner(kind, FEATURES, **PARAMETERS)
        predictions = bank.step(stream, transition)
        teach(loops, stream, transition)
        asleep.append(np.mean(bank._ledger[1] != AWAKE))
        if rng.random() < 0.05:
            weights, probe = np.array([loop.w for loop in loops.values()]), rng.normal(size=FEATURES)
            assert_close(predictions, weights @ dense(transition.phi_next))
            assert_close(bank.values(sparse(probe)), weights @ probe)
            assert_close(bank.weights_in_use(np.array([2, 0])).T, weights[[2, 0]])
            assert_close(
                bank.streams[stream]["trace_square"],
                [o.streams[stream].e @ o.streams[stream].e for o in loops.values()],
            )
        if rng.random() < 0.01 or t == 299:
            bank.settle()
            assert_same_arrays(bank, loops, stream, transition.step.live)
    assert np.mean(asleep) > 0.7


@pytest.mark.parametrize("kind", ["u-td", "wis-gtd"])
@pytest.mark.parametrize("off_policy", [False, True])
def test_a_wide_bank_follows_a_scaled_u0_that_moves(kind, off_policy, monkeypatch):
    monkeypatch.setattr(LEARNERS[kind], "clips_traces", False)
    bank = LEARNERS[kind](FEATURES, 600)
    loops = {g: PlainLearner(kind, FEATURES, **PARAMETERS | {"u0": 0.0}) for g in (0, 255, 256, 599)}
    for stream, _, transition in steps(kind, 200, gvfs=600, off_policy=off_policy, skips=0, scaled=True):
        bank.step(stream, transition)
        teach(loops, stream, transition)
    bank.settle()
    assert_same_arrays(bank, loops, stream, transition.step.live)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("numbers", [{"scaled": True, "alpha": 1.0, "u0": 1.0, "eta": 0.8}, {"u0": 0.0, "beta": 0.0}])
def test_the_guards_act_as_they_do_with_every_row_awake(kind, numbers):
    """Steps this large are cut, and streams that share so small a u push it to 0."""
    sleeping, wakeful = (LEARNERS[kind](FEATURES, 3) for _ in range(2))
    for pair in zip(steps(kind, 120, streams=2, **numbers), steps(kind, 120, streams=2, **numbers), strict=True):
        wakeful.settle()
        wakeful._recent.append("another stream")
        wakeful.step(pair[1][0], pair[1][2])
        sleeping.step(pair[0][0], pair[0][2])
        assert np.all(wakeful._ledger[1] == AWAKE)
    sleeping.settle()
    for name, array in wakeful.shared.items():
        assert_close(sleeping.shared[name], array)


@pytest.mark.parametrize("kind", KINDS)
def test_reading_changes_no_later_bit(kind):
    def run(is_read):
        bank = LEARNERS[kind](FEATURES, 3)
        for stream, _, transition in steps(kind, 100, streams=2):
            yield bank.step(stream, transition).tolist()
            if is_read:
                bank.catch_up(), bank.values(sparse(np.ones(FEATURES))), bank.weights(0)

    assert list(run(is_read=True)) == list(run(is_read=False))


@pytest.mark.parametrize("kind", KINDS)
def test_a_forgotten_feature_starts_again_from_u0(kind):
    bank, rows = LEARNERS[kind](FEATURES, 3), np.arange(0, FEATURES, 3)
    loops = {g: PlainLearner(kind, FEATURES, **PARAMETERS) for g in range(3)}
    for t, (stream, _, transition) in enumerate(steps(kind, 100, skips=0)):
        bank.step(stream, transition)
        teach(loops, stream, transition)
        if t == 60:
            bank.forget_features(rows)
            for loop in loops.values():
                s, loop.u[rows] = loop.streams[stream], PARAMETERS["u0"]
                for array in (loop.w, loop.h, s.e, s.d, s.v, s.z, s.e_h):
                    array[rows] = 0.0
    bank.settle()
    assert_same_arrays(bank, loops, stream, transition.step.live)


@pytest.mark.parametrize("u0", [10.0, 100.0, 1e4])
def test_the_series_for_a_moving_step_size_is_exact_to_rounding(u0):
    """The smallest u₀ is mostly beyond the series' reach, and the largest within it."""
    numbers = {"u0": u0, "eta": 0.1 / u0}
    bank = LEARNERS["wis-gtd"](FEATURES, 3)
    loops = {g: PlainLearner("wis-gtd", FEATURES, **PARAMETERS | numbers) for g in range(3)}
    for stream, _, transition in steps("wis-gtd", 200, **numbers):
        bank.step(stream, transition)
        teach(loops, stream, transition)
    for g, loop in loops.items():
        np.testing.assert_allclose(bank.weights(g), loop.w, rtol=0, atol=1e-14 * np.abs(loop.w).max())
