"""The lazy and dense kernels, and any switching between them, equal a plain loop."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gvf.learners import LEARNERS, threads
from gvf.learners.accumulating_bank import AccumulatingBank
from gvf.learners.bank import Step, Transition
from gvf.learners.kernel import Features
from tests.learners.plain_loops import PlainLearner

GVFS = 3
PARAMETERS = {"alpha": 0.01, "beta": 0.005, "u0": 100.0, "eta": 0.002}
KERNELS = {"lazy": lambda rng: True, "dense": lambda rng: False, "switching": lambda rng: rng.random() < 0.9}
CASES = [(kind, kernel) for kind in ("td", "etd", "gtd") for kernel in (*KERNELS, "chosen")] + [("wis-td", "chosen")]


def sparse(dense):
    indices = np.flatnonzero(dense)
    return Features(indices, dense[indices])


def drifted(rng, phi, binary):
    phi = phi.copy()
    for _ in range(rng.integers(3)):
        active = np.flatnonzero(phi)
        if len(active) > 5:
            phi[rng.choice(active)] = 0
        phi[rng.integers(len(phi))] = 1 if binary else rng.normal(0, 0.7)
    return phi


def assert_close(got, want):
    np.testing.assert_allclose(got, want, rtol=0, atol=1e-9 * max(np.abs(want).max(), 1e-3), equal_nan=False)


@pytest.mark.parametrize(("kind", "kernel"), CASES)
@settings(max_examples=8)
@given(
    seed=st.integers(0, 2**32),
    features=st.sampled_from([7, 40, 300]),
    streams=st.integers(1, 4),
    stickiness=st.sampled_from([0.0, 0.8, 0.99]),
    binary=st.booleans(),
)
def test_a_bank_equals_a_plain_loop(kind, kernel, seed, features, streams, stickiness, binary):
    rng = np.random.default_rng(seed)
    bank = LEARNERS[kind](features, GVFS)
    if kernel in KERNELS:
        bank._lazy_is_cheaper = lambda *_: KERNELS[kernel](rng)
    loops = [PlainLearner(kind, features, **PARAMETERS) for _ in range(GVFS)]
    parameters = {key: np.full(GVFS, value) for key, value in PARAMETERS.items()}
    phis = {str(k): np.zeros(features) for k in range(streams)}
    coded, stream = {name: sparse(phi) for name, phi in phis.items()}, "0"

    for _ in range(400):
        stream = stream if rng.random() < stickiness else str(rng.integers(streams))
        if rng.random() < 0.02:
            phis[stream] = drifted(rng, phis[stream], binary)
            coded[stream] = sparse(phis[stream])
            for learner in (bank, *loops):
                learner.clear(stream)
        phi, phis[stream] = phis[stream], drifted(rng, phis[stream], binary)
        before, coded[stream] = coded[stream], sparse(phis[stream])
        numbers = {
            "cumulant": rng.normal(1, 1, GVFS),
            "gamma_next": rng.choice([0, 0.5, 0.9, 1], GVFS, p=[0.05, 0.15, 0.6, 0.2]),
            "rho": np.array([1.0, *rng.choice([0, 0.5, 1, 1.6], GVFS - 1, p=[0.1, 0.2, 0.4, 0.3])]),
            "lam": rng.choice([0, 0.8, 1], GVFS, p=[0.1, 0.6, 0.3]),
            "lam_next": rng.random(GVFS),
            "interest": rng.choice([0.0, 0.5, 1.0], GVFS),
        }
        step = Step(**numbers, scaled=np.zeros(GVFS), live=np.ones(GVFS))
        predictions = bank.step(stream, Transition(before, coded[stream], step, parameters))
        for g, loop in enumerate(loops):
            own = {key: values[g] for key, values in numbers.items()}
            loop.learn(stream, SimpleNamespace(phi=phi, phi_next=phis[stream], **own))

        weights = np.array([loop.w for loop in loops])
        assert_close(bank.values(coded[stream]) if predictions is None else predictions, weights @ phis[stream])
        if rng.random() < 0.1:
            probe = rng.normal(size=features)
            assert_close(bank.values(sparse(probe)), weights @ probe)
            assert_close([bank.weights(g) for g in range(GVFS)], weights)
            assert_close(bank.streams[stream]["trace_square"], [np.sum(o.streams[stream].e ** 2) for o in loops])
        if rng.random() < 0.003:
            bank.settle()

    bank.settle()
    assert_close(bank.shared["weights"].T, weights)
    assert_close(bank.streams[stream]["e"].T, [loop.streams[stream].e for loop in loops])


@pytest.mark.parametrize(
    ("active", "changed", "streams", "is_lazy"),
    [(457, 92, 1, True), (457, 92, 2, True), (457, 92, 30, False), (6065, 6065, 1, False)],
)
def test_the_cheaper_kernel_is_picked(active, changed, streams, is_lazy):
    bank: AccumulatingBank = LEARNERS["td"](6065, 1)
    ones = np.ones(1)
    step = Step(ones, 0.9 * ones, ones, ones, ones, ones, 0 * ones, ones)
    phi = Features(np.arange(active), np.ones(active))
    phi_next = Features(np.arange(active), np.where(np.arange(active) < changed, 0.5, 1.0))
    for t in range(100):
        bank.step(str(t % streams), Transition(phi, phi_next, step, {"alpha": 1e-6 * ones}))
    assert bool(bank._backlogs) == is_lazy


@pytest.mark.parametrize("kind", ["td", "gtd"])
@pytest.mark.parametrize("is_lazy", [True, False])
def test_threads_change_no_result(kind, is_lazy, monkeypatch):
    monkeypatch.setattr(threads, "_LEAST_GVFS", 1)
    monkeypatch.setattr(threads, "_LEAST_WEIGHTS", 1)

    def results(count):
        monkeypatch.setattr(threads, "_count", count)
        rng, bank, phi, seen = np.random.default_rng(0), LEARNERS[kind](200, 37), np.zeros(200), []
        assert len(bank.spans) == count
        bank._lazy_is_cheaper = lambda *_: is_lazy
        coded = sparse(phi)
        for t in range(300):
            phi = drifted(rng, phi, binary=False)
            before, coded = coded, sparse(phi)
            step = Step(*rng.random((6, 37)), np.zeros(37), np.ones(37))
            parameters = {"alpha": rng.random(37) / 20, "beta": rng.random(37) / 20}
            seen.append(bank.step("ab"[t // 40 % 2], Transition(before, coded, step, parameters)))
        return [*seen, bank.values(before), *bank.weights_in_use(np.array([36, 0, 20])).T, *bank.settled_weights()[0]]

    for one, three in zip(results(1), results(3), strict=True):
        np.testing.assert_array_equal(one, three)


@pytest.mark.parametrize("kind", ["td", "gtd"])
@pytest.mark.parametrize("fading", [0.0, 0.5])
def test_a_huge_reading_leaves_no_rounding_error_behind(kind, fading):
    def last_predictions(is_lazy):
        rng, bank, ones = np.random.default_rng(0), LEARNERS[kind](40, 1), np.ones(1)
        bank._lazy_is_cheaper = lambda *_: is_lazy
        step, parameters = Step(ones, 0.5 * ones, *[ones] * 6), {"alpha": 0.05 * ones, "beta": 0 * ones}
        phi, glitch = sparse(np.eye(40)[0]), 0.0
        for t in range(180):
            glitch = 1e20 if t == 50 else fading * glitch
            dense = np.eye(40)[t // 10 % 5]
            dense[39] = glitch + rng.random()
            before, phi = phi, sparse(dense)
            predictions = bank.step("robot", Transition(before, phi, step, parameters))
        return predictions

    assert_close(last_predictions(is_lazy=True), last_predictions(is_lazy=False))
