"""The lag regression's kernels against plain loops, and its plans against the plants' own equations."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from gvf.learners.model.lags.channels import Tape
from gvf.learners.model.lags.cholesky import decomposed, weights_of
from gvf.learners.model.lags.served import Pasts
from gvf.learners.model.lags.terms import Factor, Table, Term, design
from gvf.learners.model.roll import plan, roll
from tests.learners.model.plants import any_level, course, fitted, held, lagging, latest, model_of, moves_of

ACTIONS = held(1230, any_level)
LOG, PLAN = ACTIONS[:1200], ACTIONS[1200:]


def test_terms_are_those_of_a_plain_loop_over_runs_that_are_padded_with_their_first_step():
    rng = np.random.default_rng(0)
    z, ages = rng.normal(size=(40, 2)), np.r_[np.arange(25), np.arange(15)]
    factors, terms = Factor.new(6), Term.new(9)
    factors["channel"] = rng.integers(2, size=6)
    factors["start"], factors["middle"], factors["stop"] = np.sort(rng.integers(9, size=(3, 6)), axis=0)
    factors["far"], factors["near"], factors["offset"] = rng.normal(size=(3, 6))
    factors["low"][:2], factors["high"][1:3] = 0.0, 1.0
    terms["a"], terms["b"], terms["c"] = rng.integers(6, size=(3, 9))

    def value(factor, place):
        past = [z[place - min(back, ages[place]), factor.channel] for back in range(8)]
        linear = factor.far * sum(past[factor.middle : factor.stop]) - factor.near * sum(
            past[factor.start : factor.middle]
        )
        return np.clip(linear + factor.offset, factor.low, factor.high)

    places = np.array([0, 1, 2, 7, 20, 24, 25, 26, 39, 3])
    expected = [[np.prod([value(factors[k], place) for k in term.item()]) for term in terms] for place in places]
    assert_allclose(design(z, ages, places, factors, terms, 8), expected, atol=1e-12)


def test_paths_are_weighed_as_their_own_tapes_are_while_some_leave():
    rng = np.random.default_rng(0)
    factors, terms, starts, weights = Factor.new(6), Term.new(9), np.array([0, 4, 4, 9]), rng.normal(size=(3, 9))
    factors["channel"] = rng.integers(2, size=6)
    factors["start"], factors["middle"], factors["stop"] = np.sort(rng.integers(9, size=(3, 6)), axis=0)
    factors["far"], factors["near"], factors["offset"], factors["low"] = rng.normal(size=(4, 6))
    terms["a"], terms["b"], terms["c"] = rng.integers(6, size=(3, 9))
    z, ages = rng.normal(size=(150 * 30, 2)), np.tile(np.arange(30), 150)
    places, sets = 30 * np.arange(150) + rng.integers(12, size=150), rng.integers(3, size=150)
    pasts = Pasts(Tape(z, ages, places), places, Table(factors, terms, starts, weights))
    for step in range(12):
        weighed = design(z, ages, places + step, factors, terms, 8) * weights[sets]
        expected = np.column_stack([part.sum(1) for part in np.split(weighed, starts[1:-1], axis=1)])
        pasts.push(z[places + step])
        assert_allclose(pasts.weigh(sets), expected, atol=1e-9)
        several = pasts.weigh_by_several(np.column_stack([np.full(len(sets), -1), sets]))
        assert_allclose(several, np.stack([0 * expected, expected], axis=1), atol=1e-9)
        if step % 3 == 2:
            pasts.keep(is_kept := rng.random(len(places)) < 0.6)
            places, sets = places[is_kept], sets[is_kept]


def test_least_squares_serves_each_prefix_and_gives_a_repeated_term_no_weight():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(50, 5)), rng.normal(size=(50, 2))
    x[:, 2] = x[:, 0] - 3 * x[:, 1]
    upper = decomposed(np.hstack([x, y]).T @ np.hstack([x, y]), 5)
    for used in ([0, 1], [0, 1, 3, 4]):
        weights = weights_of(upper, used[-1] + 1)
        assert_allclose(weights[used], np.linalg.lstsq(x[:, used], y, rcond=None)[0])
    assert not weights[2].any()


@pytest.fixture(scope="module")
def long_pipe():
    # The screen would hold back the first reading that leaves the pipe, and so put a glitch into the log.
    hold = {"screen": False, "policies": {"p": {"kind": "hold", "action": [0.9]}}}
    return fitted(
        moves_of(LOG, y=lagging(LOG, delay=40)),
        **hold,
        gvfs=[{"name": "q", "ask": {"value": "y", "in": 25}, "policy": "p"}],
    )


def test_a_plan_and_a_what_if_know_what_is_still_on_its_way_through_a_dead_time(long_pipe):
    value, low, high, is_good = course(long_pipe, PLAN * 2)
    truth = lagging(LOG + PLAN * 2, delay=40, noise=0)[1201:]
    assert_allclose(value, truth, atol=0.1)
    assert is_good.all()
    noise = 1.645 * 0.02 / np.sqrt(1 - 0.8**2)
    assert noise < np.mean(high - low) / 2 < 2 * noise, "the plant's own noise, and a lesser doubt"
    answer = long_pipe.predictions(detail=True)["q"]
    assert (answer["value"], answer["trust"]) == (pytest.approx(truth[24], abs=0.15), "good")


def test_a_stream_with_no_past_is_not_told_what_is_in_the_pipe(long_pipe):
    answer = long_pipe.step({"y": 5.0}, stream="new", learn=False, detail=True)["q"]
    assert answer["low"] < 3 < answer["value"] < 7 < answer["high"]
    assert "past" in long_pipe.simulate([PLAN], stream="new")[0]["reason"]


def test_sample_paths_spread_as_the_plant_does(long_pipe):
    simulator, rng = model_of(long_pipe).simulator(), np.random.default_rng(0)
    *_, last = roll(simulator, simulator.paths(latest(simulator, 500), rng), plan(PLAN), 30, rng)
    assert np.ptp(np.quantile(last.after[:, 0], [0.16, 0.84])) / 2 == pytest.approx(0.02 / np.sqrt(1 - 0.8**2), rel=0.3)


def test_resonances_are_followed():
    pushes, turns = held(1230, any_level, chance=0.5), 0.97 * np.exp(1j * np.array([0.2, 0.7, 1.5]))
    states = [np.zeros(3, complex)]
    for (push,) in pushes:
        states.append(states[-1] * turns + push)
    y = np.array(states).imag.sum(1)
    horde = fitted(moves_of(pushes[:1200], y=y[:1201] + np.random.default_rng(0).normal(0, 0.02, 1201)))
    assert_allclose(course(horde, pushes[1200:])[0], y[1201:], atol=0.1 * y.std())


def test_what_is_known_ahead_is_an_input_and_a_future_never_seen_is_doubted():
    weather = np.random.default_rng(1).normal(size=1231)
    y = lagging([[10 * u + w] for (u,), w in zip(ACTIONS, weather[1:], strict=True)], lambda goal: goal, noise=0.001)
    horde = fitted(moves_of(LOG, y=y[:1201], w=weather[:1201]), signals={"y": {}, "w": {"known_ahead": True}})
    value, *_, is_good = course(horde, PLAN, future={"w": weather[1201:]})
    assert_allclose(value, y[1201:], atol=0.02)
    assert is_good.all()
    assert not course(horde, PLAN, future={"w": [10.0] * 30})[-1][-1]


@pytest.mark.parametrize("is_told", [True, False])
def test_uneven_steps_take_their_real_length(is_told):
    lengths, y = np.random.default_rng(1).uniform(0.2, 3, 1230), [5.0]
    for (u,), length in zip(ACTIONS, lengths, strict=True):
        y.append(10 * u + (y[-1] - 10 * u) * np.exp(-length / 10))
    t = 1.7e9 + np.r_[0, lengths.cumsum()]
    horde = fitted(moves_of(LOG, y=y[:1201], t=t[:1201]), signals={"y": {}, "t": {"known_ahead": is_told}}, time="t")
    value, low, high, _ = course(horde, PLAN, future={"t": t[1201:]} if is_told else None)
    if is_told:
        assert_allclose(value, y[1201:], atol=0.05)
    else:
        assert np.mean((low < y[1201:]) & (y[1201:] < high)) > 0.7


def test_a_plan_keeps_to_the_stops_that_a_signal_has_shown_and_a_flag_stays_with_the_trees():
    y = np.array(lagging(LOG))
    horde = fitted(moves_of(LOG, y=y, power=np.clip(3 * y - 10, 0, 9), is_hot=1.0 * (y > 6)))
    for level, power, is_hot in ((0.95, 9, 1), (0.05, 0, 0)):
        value, low, high, _ = course(horde, [[level]] * 30, "power")
        assert 0 <= low.min() <= high.max() <= 9
        assert value[-1] == pytest.approx(power, abs=0.5)
        assert course(horde, [[level]] * 30, "is_hot")[0][-1] == pytest.approx(is_hot, abs=0.05)
    assert model_of(horde).simulator().lags.is_served[[0, 2]].tolist() == [True, False]


def test_among_many_signals_each_reads_only_a_few():
    noise = np.random.default_rng(1).normal(size=(9, 601))
    y = lagging([[10 * u + 3 * n] for (u,), n in zip(LOG[:600], noise[4], strict=False)], lambda goal: goal)
    horde = fitted(moves_of(LOG[:600], y=y, **{f"n{k}": own for k, own in enumerate(noise)}))
    problem = model_of(horde).simulator().lags.regression.problem
    read = problem.channels["column"][list(problem.block_of[0].delays)]
    assert {0, 5} <= set(read) and len(read) < 6


def test_a_controller_is_told_from_an_open_loop(long_pipe):
    rng, y, valves = np.random.default_rng(0), [0.0], []
    for _ in range(600):
        valves.append([rng.normal(0, 0.1) - y[-1]])
        y.append(0.9 * y[-1] + 0.3 * valves[-1][0] + rng.normal(0, 0.1))
    found = (model_of(horde).simulator().lags.regression for horde in (fitted(moves_of(valves, y=y)), long_pipe))
    assert [regression.is_under_feedback for regression in found] == [True, False]


def test_a_tank_that_has_seldom_overflowed_stays_at_its_brim():
    rng, flows, level = np.random.default_rng(0), held(900, any_level), [1.0]
    for (flow,) in flows:
        level.append(min(0.99 * level[-1] + 0.1 * flow + rng.normal(0, 0.01), 5.9))
    assert 8 <= level.count(5.9) < 60
    assert_allclose(course(fitted(moves_of(flows, y=level)), [[0.95]] * 80)[0][-20:], 5.9, atol=0.02)
