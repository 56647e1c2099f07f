"""What is possible as an answer, and how soon and how steadily it is learned."""

import numpy as np
import pytest

import gvf
from gvf.learners.forecast import fallback
from gvf.learners.forecast.answering import forecast_change
from gvf.learners.forecast.vectors import FEATURES, LEVEL
from gvf.learners.outcomes import VALUE_THEN
from tests.learners.forecast.hordes import (
    NO_FEATURES,
    asking,
    bank_of,
    error,
    pairs,
    rms,
    run,
    total,
    value,
    wandering,
    wave,
)
from tests.learners.forecast.records import new_gvf


def test_a_trend_is_forecast_beyond_the_range_so_far(rng):
    x = np.arange(500) + 0.1 * rng.normal(size=500)
    assert error(run(asking(value(10)), x), x, 10, 100) < 1


def test_but_by_no_more_than_that_ranges_width(rng):
    x = rng.uniform(1.02, 1.025) ** np.arange(4000)
    assert (run(asking(value(100)), x) / x).max() < 2.001


def test_short_storms_do_not_spoil_the_calm_between(rng):
    is_stormy = np.arange(2000) % 500 < 30
    runs = [wave(rng, 2000, noise=0.01) + 2 * is_stormy * rng.normal(size=2000) for _ in range(6)]
    assert np.mean([error(run(asking(value(1)), x), x, 1, 300) for x in runs]) < 0.053


def test_a_placeholder_is_no_part_of_the_range(rng):
    x = 1000 + np.clip(1.5 * wave(rng, 1500, 60, noise=0), -1, 1)
    x[:2] = 0
    assert 999 - run(asking(value(5)), x)[-500:].min() < 0.002


def test_a_streams_bias_takes_no_answer_out_of_the_range(rng):
    horde = asking(value(1))
    for drift in (-1, 1) * 10:
        answers = run(horde, np.clip(pairs(rng, drift), -10, 10), str(drift), ends="truncated", every=2)
    assert answers.max() - 10 < 0.05


def test_a_sum_until_an_event_keeps_the_sign_of_its_cumulant(rng):
    y = wandering(rng, 2000)
    assert np.nanmin(run(asking(total("0 if y > 0 else 1"), "xy"), 1.0 * (y < -3), y=y)) >= 0


def test_noise_on_drift_is_smoothed_from_the_first_rows(rng):
    levels = np.cumsum(0.3 * rng.normal(size=(16, 120)), axis=1)
    errors = [error(run(asking(value(1)), level + rng.normal(size=120)), level, 1, 110) for level in levels]
    assert np.mean(errors) < 0.71


def test_early_luck_wins_no_weight_on_a_random_walk(rng):
    ratios = []
    for walks in np.cumsum(rng.normal(size=(10, 400, 6)), axis=1):
        x = walks[:, 0]
        answers = run(asking(value(20), {"x": {}, "y": {"size": 5}}), x, y=walks[:, 1:])
        ratios.append(error(answers, x, 20, 350) / error(x, x, 20, 350))
    assert np.mean(ratios) < 1.14


def test_a_motion_without_noise_is_soon_learned(rng):
    motions = [wave(rng, 400, 60, noise=0) + 0.5 * wave(rng, 400, 23, noise=0) for _ in range(5)]
    assert np.mean([error(run(asking(value(10)), x), x, 10, 100) for x in motions]) < 0.068


def test_no_phase_of_a_short_cycle_is_passed_over(rng):
    x = np.tile(rng.permutation(5), 500) + 0.01 * rng.normal(size=2500)
    assert error(run(asking(value(92)), x), x, 92, 300) < 0.2


def test_false_alarms_are_forgotten(rng):
    leaping = np.cumsum(rng.random(4000) < 0.03) % 2
    x = np.concatenate([leaping, 0.5 + wandering(rng, 5000, 0.3), 3 + 0.01 * rng.normal(size=400)])
    assert error(run(asking(value(10)), x), x, 10, 250) < 0.018


@pytest.mark.parametrize(("answer", "false_alarms"), [(np.nextafter(0.1, 0), 0), (np.nextafter(0.1, 1), 0), (0.11, 1)])
def test_a_spell_is_no_false_alarm_for_a_rounding_error(answer, false_alarms):
    own = fallback.Fallback.new(1)[0]
    fallback.take_over(own, 1)
    fallback.judge(own, fallback.Errors(mixture=0.1, level=1.0, average=1.0, answer=answer), 0.1, 1, 2)
    assert (own.spell.since, own.false_alarms) == (0, false_alarms)


def test_a_quiet_spell_does_not_silence_the_forecast_of_a_spike(rng):
    y = np.minimum(299 - np.arange(3000) % 300, 10)
    runs = [run(asking(total(0.9), "xy"), (y == 0) + noise, y=y) for noise in 1e-4 * rng.normal(size=(4, 3000))]
    assert np.array(runs)[:, 1197::300].mean() > 0.19


def test_the_features_weights_settle_in_spite_of_noise(rng):
    y = rng.uniform(-1, 1, 4001)
    x = np.cos(6 * y[:-1]) + rng.normal(size=4000)
    answers = run(asking(value(1), {"x": {}, "y": {"range": [-1, 1]}}), x, y=y[1:])
    assert rms((answers - np.cos(6 * y[1:]))[-1000:]) < 0.28


def test_the_features_weights_never_stop_moving(rng):
    horde, weights = asking(value(1), features=NO_FEATURES), []
    for steps in [30_000] + [1] * 200:
        run(horde, rng.normal(size=steps))
        weights.append(horde.weights("q")[0])
    assert np.diff(weights).std() > 0.0075


def test_subjects_take_turns_to_solve_their_regressions(rng):
    gvfs = [{"name": f"q{k}", "ask": {"value": f"x[{k}]", "in": 1}} for k in range(8)]
    horde = gvf.Horde({"signals": {"x": {"size": 8}}, "gvfs": gvfs})
    horde.send([{"next_obs": {"x": row}} for row in rng.normal(size=(1500, 8)).tolist()])
    assert len(set(bank_of(horde).shared["fits"]["unsolved"])) > 4


def test_a_wild_expert_with_little_weight_does_not_drag_the_answer_to_the_edge_of_the_range():
    one = new_gvf(VALUE_THEN)
    one.fits.range.is_known, one.fits.range.low, one.fits.range.high = True, -1.0, 1.0
    one.fits.mixture.weights[:] = 0.0
    one.fits.mixture.weights[[LEVEL, FEATURES]] = 0.99, 0.01
    one.history.count = 100
    for linear, change in ((-1e6, -0.01), (1e6, 0.01)):
        forecast_change(one, linear, False)
        assert one.history.latest.change == pytest.approx(change)
