"""Supervised examples: `fit` against a horde's steps, and both against the thesis's plain loops."""

import numpy as np
import pytest

import gvf
from experiments.tasks.threshold_network import ThresholdNetwork, spec
from gvf.learners.discovery.units import THRESHOLD
from gvf.supervised import fit
from tests.learners.streams import assert_close
from tests.project.test_docs import blocks
from tests.support.hordes import assert_same_weights

BITS, TARGETS = (table[:200] for table in next(ThresholdNetwork().examples(0, 1)))
OFTEN = {"rate": 0.013, "every": 3, "maturity": 10}
SEARCHES = {
    "none": None,
    "magnitude": OFTEN | {"tester": "magnitude"},
    "trace": OFTEN | {"tester": "trace"},
    "step-size": OFTEN | {"tester": "step-size"},
    "adapt": OFTEN | {"adapt": {}},
    "gradient": OFTEN | {"gradient": {}},
}


def units_of(horde):
    (block,) = horde._engine.state.compiled.observer.features.ltus.values()
    return block.units


def as_transitions(bits, targets):
    states = [{"bits": row, "y": target} for row, target in zip(bits, targets, strict=True)]
    return [{"obs": state, "next_obs": state, "terminated": True} for state in states]


@pytest.mark.parametrize(("search", "match"), [*((name, 0.6) for name in SEARCHES), ("trace", None)])
def test_it_equals_a_horde_step_by_step(search, match):
    both = spec(count=60, search=SEARCHES[search], match=match)
    both["gvfs"].append({"name": "square", "cumulant": "y * y", "gamma": 0, "learner": {"kind": "td", "alpha": 0.01}})
    stepped, fitted, targets = gvf.Horde(both), gvf.Horde(both), np.c_[TARGETS, TARGETS**2]
    stepped.send(as_transitions(BITS, TARGETS))
    fit(fitted, BITS[:100], targets[:100])
    fitted.send(as_transitions(BITS[100:130], TARGETS[100:130]))
    fit(fitted, BITS[130:], targets[130:])
    assert_same_weights(fitted, stepped)
    assert_close(units_of(fitted).weights, units_of(stepped).weights)
    assert fitted.info()["steps"] == 200


@pytest.mark.long
@pytest.mark.parametrize("search", ["trace", "step-size"])
def test_float32_changes_a_fit_little(search):
    narrow, wide = (gvf.Horde(spec(count=60, search=SEARCHES[search]) | {"precision": p}) for p in ("float32", None))
    assert_close(fit(narrow, BITS, TARGETS), fit(wide, BITS, TARGETS), tolerance=1e-5)


def test_it_leaves_no_stream_behind_and_the_statistics_as_they_were():
    horde = gvf.Horde(spec(count=60))
    horde.send(as_transitions(BITS, TARGETS))
    before, arrays = horde.gvf("y")["stats"], set(horde._engine.state.learning.arrays())
    fit(horde, BITS, TARGETS)
    assert set(horde._engine.state.learning.arrays()) == arrays
    assert [key for key, value in horde.gvf("y")["stats"].items() if value != before[key]] == ["weight_norm"]


def test_a_gvf_that_overflows_has_diverged():
    both = spec(count=60, search=OFTEN)
    both["gvfs"].append({"name": "wild", "cumulant": "y", "gamma": 0, "learner": {"kind": "td", "alpha": 100}})
    horde = gvf.Horde(both)
    assert np.isnan(fit(horde, BITS, np.c_[TARGETS, TARGETS])[-1]).tolist() == [False, True]
    assert [horde.gvf(name)["status"] for name in ("y", "wild")] == ["learning", "diverged"]


def fire(v, bits):
    """11.1 as printed, after a bias."""
    return np.r_[1.0, bits @ v > 20 * 0.6 - (v < 0).sum(axis=0)]


@pytest.mark.parametrize("tester", ["magnitude", "trace", "step-size"])
def test_a_tester_equals_the_plain_loop(tester):
    """Table 11.1, its two variants and Autostep. The loop is told only the new units' random weights."""
    count, search = 41, {"tester": tester, "rate": 2 / 41, "every": 1, "maturity": 5, "decay": 0.9, "quantile": 0.5}
    learner = {"gvfs": [{"name": "y", "cumulant": "y", "gamma": 0, "learner": {"kind": "td", "alpha": 0.1}}]}
    horde = gvf.Horde(spec(count=count, search=search) | learner)
    v, age, trace, replaced = units_of(horde).weights.copy(), np.zeros(count), np.zeros(count), 0
    w, h, peak, alpha = *np.zeros((3, count + 1)), np.full(count + 1, 0.1)
    for bits, target in zip(BITS, TARGETS, strict=True):
        predicted, drawn = fit(horde, [bits], [target]), units_of(horde).weights
        if w[1:].any():
            size, median = np.abs(w[1:]), min(np.median(alpha[1:]), 0.1)
            trace = 0.9 * trace + 0.1 * size / size.mean()
            is_sure = ((alpha[1:] < median - 1e-12) | (age >= 5)) & (size <= np.median(size))
            ranks = {"magnitude": np.where(age >= 5, size, np.inf), "trace": trace}
            rank = ranks.get(tester, np.where(is_sure, size, np.inf))
            # Rounding may decide between units that have fired alike, so it is their ranks that must agree.
            new = np.flatnonzero((drawn != v).any(axis=0))
            assert sorted(rank[new]) == pytest.approx(sorted(rank[rank < np.inf])[:2])
            v[:, new], age[new], trace[new], replaced = drawn[:, new], 0, np.median(trace), replaced + len(new)
            w[new + 1], h[new + 1], peak[new + 1], alpha[new + 1] = 0, 0, 0, median
        f = fire(v, bits)
        assert predicted == pytest.approx([w @ f])
        error = target - w @ f
        if tester == "step-size":
            pull = error * f * h
            peak = np.maximum(abs(pull), peak + alpha * f * (abs(pull) - peak) / 1e4)
            alpha *= np.exp(0.01 * pull / np.where(peak, peak, 1))
            alpha /= max(alpha @ f, 1)
            h = h * (1 - alpha * f) + alpha * error * f
        w, age = w + alpha * error * f, age + 1
    assert replaced > 100


@pytest.mark.parametrize("sign", [False, True])
def test_the_gradient_is_that_of_logistic_units(sign):
    horde = gvf.Horde(spec(count=30, search={"rate": 0, "gradient": {"alpha": 0.2, "slope": 0.7, "sign": sign}}))
    errors = TARGETS[:51] - np.r_[fit(horde, BITS[:50], TARGETS[:50]), np.nan]
    v, w, inputs = units_of(horde).weights.copy(), horde.weights("y")[1:], 2 * BITS[50] - 1
    errors[50] = TARGETS[50] - fit(horde, BITS[50:51], TARGETS[50:51])[0]
    scale = np.sqrt(np.average(errors**2, weights=0.999 ** np.arange(50, -1, -1)))
    above, below = (1 / (1 + np.exp(-0.7 * (inputs @ v - 4 + shift))) for shift in (1e-5, -1e-5))
    slopes = np.outer(inputs, (above - below) / 2e-5)
    want = 0.2 * errors[50] / scale * (np.sign(w) if sign else w / scale) * slopes
    assert_close(units_of(horde).weights - v, want, tolerance=1e-6)


def test_frequency_adaptation_brings_the_unprotected_units_to_their_target():
    """Sums of bits take few values, so a threshold wavers between two, and its frequency is right on average."""
    bits, targets = next(ThresholdNetwork(ones=0.2).examples(0, 1))
    misses = []
    for protect in (0, 1):
        adapt = {"frequency": 0.3, "density": 0, "protect": protect}
        horde, shares = gvf.Horde(spec(count=100, match=[0.2, 0.9], search={"rate": 0, "adapt": adapt})), []
        for some in np.split(np.arange(len(bits)), 100):
            shares.append(((2 * bits[some] - 1) @ units_of(horde).weights > units_of(horde).table[THRESHOLD]).mean(0))
            fit(horde, bits[some], targets[some])
        misses.append(abs(np.mean(shares[50:], axis=0) - 0.3) > 0.06)
    assert not misses[0].any() and misses[1].mean() > 0.7


@pytest.mark.parametrize(("density", "fired", "change"), [(0.9, False, 2), (0.01, True, -2)])
def test_density_adaptation_flips_a_weight_of_one_unit_in_ten_thousand(density, fired, change):
    adapt = {"frequency": 0, "density": density, "protect": 0}
    horde = gvf.Horde(spec(count=10_000, match=0.5, search={"rate": 0, "adapt": adapt}))
    before = (2 * BITS[0] - 1) @ units_of(horde).weights
    fit(horde, np.tile(BITS[0], (400, 1)), np.ones(400))
    flips, could = ((2 * BITS[0] - 1) @ units_of(horde).weights - before) / change, (before > 0) == fired
    assert flips.min() == 0 and not flips[~could].any()
    assert flips.sum() == pytest.approx(1e-4 * 400 * could.sum(), rel=0.25)


def test_search_beats_the_same_number_of_fixed_features_and_a_fitted_horde_goes_on():
    learners = {"fixed": {"count": 100}, "search": {"count": 100, "search": {}}}
    errors = ThresholdNetwork().errors(learners, runs=3, blocks=10)
    assert (errors["search"][:, -1] < 0.9 * errors["fixed"][:, -1]).all()
    horde = gvf.Horde(spec(count=100))
    fit(horde, BITS, TARGETS)
    horde.send(as_transitions(BITS[:30], np.zeros(30)))
    assert horde.gvf("y")["status"] == "learning"


def test_the_manuals_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "spec.yaml").write_text(blocks("docs/feature-search.md", "yaml")[0])
    assert gvf.Horde("spec.yaml").info()["features"] == 1001
    names = {}
    exec(blocks("docs/feature-search.md", "python")[0], names)
    assert np.mean((names["predictions"] - names["y"])[-1000:] ** 2) < 0.2 * names["y"].var()
    assert gvf.Horde.load("fitted.gvf").predict({"x": [1, 1, 0, 0]})["y"] == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize(
    ("change", "inputs", "targets", "words"),
    [
        ({}, BITS[:, :19], TARGETS, r"inputs: expected the shape \[examples, 20\], got \[200, 19\]"),
        ({}, BITS, TARGETS[:9], "targets: expected 200 rows"),
        ({}, BITS, np.r_[TARGETS[1:], np.nan], r"targets\[199, 0\]: expected a finite number"),
        ({}, [["one"] * 20], [1], "inputs: expected a table of numbers"),
        ({"features": [{"kind": "bias"}]}, BITS, TARGETS, "a 'bias' and then an 'ltu'"),
        ({"gvfs": [{"name": "y", "cumulant": "y", "gamma": 0.5}]}, BITS, TARGETS, "gamma: expected 0"),
        ({"gvfs": [{"name": "y", "cumulant": "y", "gamma": 0}]}, BITS, TARGETS, "learner.kind: expected 'td'"),
    ],
)
def test_what_it_cannot_fit_is_refused_and_changes_nothing(change, inputs, targets, words):
    horde = gvf.Horde(spec(count=10) | change)
    with pytest.raises(gvf.InvalidInput, match=words):
        fit(horde, inputs, targets)
    assert not horde.weights("y").any()
