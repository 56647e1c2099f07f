"""The accumulating kernels equal the learners' references, however they share traces and whichever is chosen."""

from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gvf.engine import rehearsals
from gvf.learners.chunk import TD_ERROR, TRACE_SQUARE, VALUE
from gvf.learners.kinds import LEARNERS
from gvf.learners.linear import accumulating_bank
from gvf.learners.linear.autostep import AutostepTd
from gvf.learners.linear.kernels import accumulating, accumulating_lazy, choice, threads
from gvf.learners.linear.kernels.choice import KernelChoice, LogSize
from gvf.learners.linear.learner import Step
from gvf.learners.state import Sizes
from tests.learners.references import Reference, assert_close, drifted, learn, sparse, teach

KINDS = ["td", "etd", "gtd", "tdrc"]
PARAMETERS = {"alpha": 0.01, "beta": 0.005, "regularizer": 0.5}
KERNELS = {"lazy": lambda steps: True, "dense": lambda steps: False, "switching": lambda steps: steps % 96 != 64}


def force(monkeypatch, kernel):
    review = KernelChoice.review

    def forced(self, active):
        review(self, active)
        self.is_lazy = KERNELS[kernel](self.steps)

    monkeypatch.setattr(KernelChoice, "review", forced)
    monkeypatch.setattr(choice, "_SLICE_ROWS", 16)


def chunks(rng, count, features, alike, streams=1, stickiness=0.8, binary=False, skips=0.005):
    """Each chunk's stream, whether it starts anew, and its steps. GVFs with one number in `alike` differ only in
    their cumulants and skips."""
    phis, stream, kinds = [np.zeros(features)] * streams, 0, max(alike) + 1
    for _ in range(count):
        stream = stream if rng.random() < stickiness else rng.integers(streams)
        steps = []
        for _ in range(rng.choice([1, 1, 3, 12])):
            phi = drifted(rng, phis[stream], binary) if rng.random() < 0.03 else phis[stream]
            phis[stream] = phi if rng.random() < 0.05 else drifted(rng, phi, binary)
            numbers = {
                "gamma_next": rng.choice([0, 0.5, 0.9, 1], kinds, p=[0.05, 0.15, 0.6, 0.2]),
                "rho": np.array([1.0, *rng.choice([0, 0.5, 1, 1.6], kinds - 1, p=[0.1, 0.2, 0.4, 0.3])]),
                "lam": rng.choice([0, 0.8, 1], kinds, p=[0.1, 0.6, 0.3]),
                "lam_next": rng.random(kinds),
                "interest": rng.choice([0.0, 0.5, 1.0], kinds),
            }
            live = 1.0 * (rng.random(len(alike)) >= skips)
            own = {"cumulant": rng.normal(1, 1, len(alike)), "scaled": 0.0, "live": 1.0, **PARAMETERS}
            rows = {name: live * row for name, row in ({k: v[alike] for k, v in numbers.items()} | own).items()}
            steps.append({"phi": phi, "phi_next": phis[stream], **rows})
        yield str(stream), rng.random() < 0.05, steps


def traces_of(bank, stream):
    bank.settle()
    return bank.streams[stream]["e"][:, bank.streams[stream]["trace_of"].astype(int)].T


def check_against_references(bank, references, rng, taken):
    for stream, is_new, steps in taken:
        for step in steps if "interest" not in bank.parameters else ():
            step["interest"] = step["live"]
        for learner in (bank, *references.values()) if is_new else ():
            learner.clear(stream)
        for step, answer in zip(steps, learn(bank, stream, steps), strict=True):
            before = np.array([r.weights for r in references.values()])
            teach(references, stream, [step])
            weights = np.array([r.weights for r in references.values()])
            delta = step["cumulant"] + step["gamma_next"] * (before @ step["phi_next"]) - before @ step["phi"]
            assert_close(answer[VALUE], weights @ step["phi_next"])
            assert_close(answer[TD_ERROR], step["live"] * delta)
        assert_close(answer[TRACE_SQUARE], [np.sum(r.streams[stream].e ** 2) for r in references.values()])
        if rng.random() < 0.2:
            probe = rng.normal(size=bank.features)
            assert_close(bank.values(sparse(probe)), weights @ probe)
            assert_close([bank.weights(g) for g in references], weights)
        if rng.random() < 0.01:
            bank.settle()
    assert_close(traces_of(bank, stream), [r.streams[stream].e for r in references.values()])
    assert_close(bank.shared["weights"].T, weights)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("kernel", KERNELS)
@settings(max_examples=4)
@given(
    seed=st.integers(0, 2**32),
    features=st.sampled_from([40, 7, 300]),
    alike=st.sampled_from([[0, 1, 0], [0, 1, 2], [0, 0, 0]]),
    streams=st.sampled_from([3, 1, 20]),
    stickiness=st.sampled_from([0.5, 0.0, 0.95]),
    binary=st.booleans(),
)
def test_a_bank_equals_its_reference(kind, kernel, seed, features, alike, streams, stickiness, binary):
    rng, references = np.random.default_rng(seed), {g: Reference(LEARNERS[kind], features) for g in range(3)}
    with pytest.MonkeyPatch.context() as monkeypatch:
        force(monkeypatch, kernel)
        monkeypatch.setattr(accumulating_bank, "_MERGE_STEPS", 20)
        taken = chunks(rng, 70, features, alike, streams, stickiness, binary)
        check_against_references(LEARNERS[kind](features, 3), references, rng, taken)


def test_autostep_equals_its_reference():
    rng, references = np.random.default_rng(0), {g: Reference(AutostepTd, 20) for g in range(3)}
    for reference in references.values():
        reference.gains += 1
    taken = list(chunks(rng, 60, 20, [0, 1, 0], streams=2))
    for step in (step for _, _, steps in taken for step in steps):
        step["alpha"] *= 10
    check_against_references(AutostepTd(20, 3), references, rng, taken)
    assert np.ptp(references[0].gains) > 0.01


def run(kind, taken, columns, singly=False, features=200):
    """Every answer, and then the weights and a stream's traces, for some of the GVFs."""
    bank, seen = LEARNERS[kind](features, len(columns)), []
    for stream, is_new, steps in taken:
        steps = [{name: row if "phi" in name else row[columns] for name, row in step.items()} for step in steps]
        if is_new:
            bank.clear(stream)
        for some in ([step] for step in steps) if singly else [steps]:
            seen += list(learn(bank, stream, some)[:, VALUE])
    seen += [bank.values(sparse(np.ones(features))), *bank.weights_in_use(np.arange(bank.gvfs))]
    return np.array([*seen, *traces_of(bank, stream).T]), bank


@pytest.mark.parametrize("kind", ["blend-v1", "etd", "tdrc"])
@pytest.mark.parametrize(("kernel", "entries"), [("lazy", None), ("lazy", 140), ("dense", None)])
def test_no_bit_depends_on_cuts_threads_catching_up_or_other_gvfs(kind, kernel, entries, monkeypatch):
    force(monkeypatch, kernel)
    if entries:  # The log is then often full.
        monkeypatch.setattr(choice, "log_size", lambda features, streams: LogSize(24, 4, entries))
    monkeypatch.setattr(accumulating_bank, "_MERGE_STEPS", 30)
    taken, everyone = list(chunks(np.random.default_rng(0), 80, 200, [0] * 30 + [1] * 40, 3, skips=2e-4)), np.arange(70)
    want, _ = run(kind, taken, everyone)
    np.testing.assert_array_equal(run(kind, taken, everyone, singly=True)[0], want)
    np.testing.assert_array_equal(run(kind, taken, [3, 50])[0], want[:, [3, 50]])
    monkeypatch.setattr(accumulating_bank, "_LARGE", 1)
    for name, value in {"_LEAST_GVFS": 1, "_LEAST_WEIGHTS": 1, "_count": 3}.items():
        monkeypatch.setattr(threads, name, value)
    got, bank = run(kind, taken, everyone)
    assert len(bank.spans) == 3
    np.testing.assert_array_equal(got, want)


def plain_step(phi, phi_next, gvfs=1, **numbers):
    rows = dict.fromkeys(Step._fields, 1.0) | {"gamma_next": 0.5, "scaled": 0.0, "alpha": 1e-4, "beta": 0.0} | numbers
    return {"phi": phi, "phi_next": phi_next, **{name: row * np.ones(gvfs) for name, row in rows.items()}}


def test_a_skip_or_a_reset_splits_a_trace_off_until_the_difference_has_faded():
    bank, phis = LEARNERS["td"](200, 6), np.eye(200)

    def count_after(steps, **numbers):
        gammas = {"gamma_next": np.tile([0.3, 0.5], 3) * numbers.get("live", 1)}
        for start in range(0, steps, 100):
            taken = [
                plain_step(phis[t % 7], phis[(t + 1) % 7], 6, **gammas, **numbers) for t in range(start, steps)[:100]
            ]
            learn(bank, "robot", taken)
        return bank.streams["robot"]["e"].shape[1]

    assert count_after(14) == 2
    skipping = np.array([1, 1, 0, 1, 1, 1])
    assert count_after(7, live=skipping, rho=skipping) == 3
    bank.reset(5)
    assert count_after(7) == 4
    assert count_after(1400) == 2


@pytest.mark.parametrize(
    ("kind", "changed", "streams", "is_lazy"),
    [
        ("td", 92, 1, True),
        ("td", 92, 10, True),
        ("td", 92, 30, True),
        ("td", 92, 130, False),
        ("gtd", 92, 2, False),
        ("td", 6065, 1, False),
    ],
)
def test_the_cheaper_kernel_is_picked(kind, changed, streams, is_lazy):
    bank, rows = LEARNERS[kind](6065, 1), np.arange(6065)
    phis = 1.0 * (rows < 457), np.where(rows < changed, 0.5, rows < 457)
    for t in range(130):
        learn(bank, str(t % streams), [plain_step(phis[t // streams % 2], phis[1 - t // streams % 2])])
    assert len(bank._pending.streams if bank._pending else ()) == streams * is_lazy


@pytest.mark.parametrize("kind", ["td", "tdrc"])
@pytest.mark.parametrize("entries", [80, 2000], ids=["too few entries", "enough"])
def test_streams_in_turn_equal_the_reference_however_full_the_log_gets(kind, entries, monkeypatch):
    force(monkeypatch, "lazy")
    monkeypatch.setattr(choice, "log_size", lambda features, streams: LogSize(24, 4, entries))
    monkeypatch.setattr(choice, "most_pending_streams", lambda features, has_h: 1 if has_h else 4)
    rng, references = np.random.default_rng(0), {g: Reference(LEARNERS[kind], 40) for g in range(3)}
    taken = [*chunks(rng, 60, 40, [0, 1, 0], 4, stickiness=0.3), *chunks(rng, 20, 40, [0, 1, 0], 6, stickiness=0.0)]
    check_against_references(LEARNERS[kind](40, 3), references, rng, taken)


def in_turn(bank, streams, steps):
    """Each stream keeps 16 features active, and swaps one for another at each of its steps."""
    rng = np.random.default_rng(0)
    phis = [1.0 * (rng.permutation(bank.features) < 16) for _ in range(streams)]
    for t in range(steps):
        before = phis[t % streams]
        phi = phis[t % streams] = before.copy()
        phi[[rng.choice(np.flatnonzero(before)), rng.choice(np.flatnonzero(before == 0))]] = 0.0, 1.0
        learn(bank, str(t % streams), [plain_step(before, phi, bank.gvfs, gamma_next=np.linspace(0.5, 0.9, bank.gvfs))])
        yield t


@pytest.mark.parametrize("streams", [1, 10])
def test_a_step_writes_few_rows_however_many_streams_take_turns(streams):
    bank, written = LEARNERS["td"](1024, 1), []
    before = bank.shared["weights"].copy()
    for _ in in_turn(bank, streams, 500):
        written.append(np.count_nonzero(bank.shared["weights"] != before))
        before = bank.shared["weights"].copy()
    assert 0 < np.mean(written[-256:]) <= 1024 / 32
    assert max(written[-256:]) <= 1024 / 4


@pytest.mark.parametrize(("kind", "streams"), [("td", 1), ("td", 10), ("gtd", 1)])
def test_the_log_holds_no_more_memory_than_is_counted(kind, streams):
    bank = LEARNERS[kind](1024, 50)
    list(in_turn(bank, streams, 300))
    (((_, *parts, _),), *_) = bank._pending.arguments.values()
    held = sum(array.nbytes for fields in parts for array in fields)
    assert held <= bank.working_bytes(Sizes(1024, 50, traces=50), bank.setup, streams)


@pytest.mark.parametrize(("features", "gvfs"), [(20, 1000), (2**20, 1)])
def test_many_streams_add_less_memory_for_the_log_than_for_their_traces(features, gvfs):
    td, setup, sizes = LEARNERS["td"], LEARNERS["td"](1, 1).setup, Sizes(features, gvfs, traces=gvfs)
    assert td.working_bytes(sizes, setup, 256) - td.working_bytes(sizes, setup, 1) < 256 * features * gvfs * 8 / 2


def test_more_streams_than_a_log_may_have_take_it_in_turn(monkeypatch):
    force(monkeypatch, "lazy")
    bank = LEARNERS["td"](40, 1)
    assert max(len(bank._pending.streams) for _ in in_turn(bank, 30, 90)) == choice.most_pending_streams(40, False)
    assert len(bank._pending.streams) == 1


def test_streams_that_have_fallen_silent_leave_the_log():
    bank = LEARNERS["td"](1024, 1)
    list(in_turn(bank, 3, 30))
    assert list(bank._pending.streams) == ["0", "1", "2"]
    list(in_turn(bank, 1, 1100))
    assert list(bank._pending.streams) == ["0"]


@pytest.mark.parametrize("kind", ["td", "gtd"])
def test_huge_ratios_on_an_empty_trace_leave_the_weights_finite(kind, monkeypatch):
    force(monkeypatch, "lazy")
    phi, bank = np.eye(200)[0], LEARNERS[kind](200, 1)
    learn(bank, "robot", [plain_step(0 * phi, 0 * phi, rho=1e100)] * 8 + [plain_step(phi, 0 * phi)])
    assert_close(bank.settled_weights()[0, :, 0], 1e-4 * phi)


@pytest.mark.parametrize("streams", [1, 3])
@pytest.mark.parametrize("kind", ["td", "gtd"])
@pytest.mark.parametrize("fading", [0.0, 0.5])
def test_a_huge_reading_leaves_no_rounding_error_behind(kind, fading, streams, monkeypatch):
    def last_predictions(kernel):
        force(monkeypatch, kernel)
        rng, phi, glitch, steps = np.random.default_rng(0), np.eye(40)[0], 0.0, []
        for t in range(180):
            glitch = 1e20 if t == 50 else fading * glitch
            before, phi = phi, np.eye(40)[t // 10 % 5]
            phi[39] = glitch + rng.random()
            steps.append(plain_step(before, phi, scaled=1.0, alpha=0.05))
        bank = LEARNERS[kind](40, 1)
        for t, step in enumerate(steps):  # The other streams have the same features, at their usual size.
            for other in range(1, streams):
                learn(bank, str(other), [steps[130 + t % 50]])
            answers = learn(bank, "robot", [step])
        return answers[-1, VALUE]

    assert_close(last_predictions("lazy"), last_predictions("dense"))


def test_warming_up_runs_every_kernel_so_that_no_step_waits_for_the_compiler(monkeypatch):
    spies = {}
    for module in (accumulating, accumulating_lazy):
        for name, function in list(vars(module).items()):
            is_own = getattr(function, "__module__", None) == module.__name__
            if is_own and getattr(function, "targetoptions", {}).get("nogil"):
                spies[name] = Mock(wraps=function, spec=[])  # Or `bind` would reach past it.
                monkeypatch.setattr(module, name, spies[name])
    rehearsals.learn("gtd", "float64")
    assert {"learn_dense", "learn_lazily"} < spies.keys()
    assert [name for name, spy in spies.items() if not spy.called] == []
