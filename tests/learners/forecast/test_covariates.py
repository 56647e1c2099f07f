"""Other signals: how they are chosen, and what becomes of one that fails."""

import numpy as np

from gvf.learners.forecast.channels import LEARNING
from gvf.learners.forecast.covariates import describe_covariates, end_trial_if_due
from gvf.learners.forecast.tables import Signals
from gvf.learners.forecast.vectors import PER_CANDIDATE, first_input_of
from gvf.learners.outcomes import VALUE_THEN
from tests.learners.forecast.hordes import (
    HEADING,
    asking,
    bank_of,
    error,
    led,
    rms,
    run,
    value,
    wandering,
)
from tests.learners.forecast.records import new_gvf, new_moments


def crowd(rng, steps, count, place):
    """x, and a vector of signals in all sorts of units, of which only the one at `place` foretells it."""
    x, leader = led(rng, steps)
    y = rng.normal(size=(steps, count))
    y[:, place] = leader
    return x, (y + 1e3 * rng.normal(size=count)) * 10.0 ** rng.integers(-3, 4, count)


def answers_among_others(rng, x, z, declared=None, **options):
    """The answers of a horde where z is too far from x to start as a covariate."""
    signals = {"x": {}, "a": {"size": 5}, "z": declared or {}, "b": {"size": 5}}
    a, b = rng.normal(size=(2, len(x), 5))
    return run(asking(value(1), signals), x, a=a, b=b, z=z, **options)


def test_the_subject_takes_no_place_among_its_own_covariates(rng):
    x, y = crowd(rng, 250, 6, 3)
    assert error(run(asking(value(1), {"x": {}, "y": {"size": 6}}), x, y=y), x, 1, 50) < 0.4


def test_the_one_signal_in_sixty_that_leads_is_found(rng):
    x, y = crowd(rng, 1800, 60, 15)
    assert error(run(asking(value(1), {"x": {}, "y": {"size": 60}}), x, y=y), x, 1, 200) < 0.45


def test_a_signal_that_leads_is_found_although_it_wraps(rng):
    x, turns = led(rng, 500)
    assert error(answers_among_others(rng, x, np.cumsum(4 + 10 * turns) % 360, HEADING), x, 1, 100) < 0.6


def test_so_is_one_that_starts_each_episode_elsewhere(rng):
    x, z = led(rng, 1500)
    z = np.cumsum(z) + np.repeat(rng.normal(0, 300, 30), 50)
    assert error(answers_among_others(rng, x, z, ends="truncated", every=50), x, 1, 40) < 0.4


def test_a_trial_carries_nothing_over_from_the_candidates_before(rng):
    """The first trial is of the 24 nearest signals, which are huge. The second has only small ones."""
    y = rng.normal(size=(300, 60))
    y[:, np.r_[:12, 48:60]] = 1e6 * rng.normal(size=(300, 1))
    horde = asking(value(5), {"x": {}, "y": {"size": 60}})
    run(horde, rng.normal(size=300), y=y)
    assert bank_of(horde).shared["fits"]["trial"]["squares"].max() < 1000


def test_a_trial_lasts_long_enough_for_a_long_horizon(rng):
    z = wandering(rng, 3040, 0.8)
    signals = {"x": {}, "a": {"size": 5}, "z": {}, "b": {"size": 5}}
    a, b = rng.normal(size=(2, 3000, 5))
    assert error(run(asking(value(40), signals), z[:-40], a=a, b=b, z=z[40:]), z[:-40], 40, 500) < 0.4


def test_a_covariate_is_not_chosen_a_second_time(rng):
    signals, errors = {"x": {}, "y": {}, "a": {"size": 4}, "z": {}, "b": {"size": 5}}, []
    for _ in range(7):
        (strong, y), (weak, z), others = led(rng, 500), led(rng, 500), rng.normal(size=(500, 9))
        x = strong + 0.33 * weak
        errors.append(error(run(asking(value(1), signals), x, y=y, z=z, a=others[:, :4], b=others[:, 4:]), x, 1, 50))
    assert np.median(errors) < 0.25


def test_a_new_covariate_is_not_screened_by_the_scale_of_the_one_before(rng):
    errors = []
    for _ in range(5):
        x, y = led(rng, 600)
        y[400] = 1e5
        a, b = 1e6 * rng.normal(size=(2, 600, 5))
        horde = asking(value(1), {"x": {}, "a": {"size": 5}, "y": {}, "b": {"size": 5}})
        errors.append(error(run(horde, x, a=a, y=y, b=b), x, 1, 100))
    assert np.median(errors) < 0.42


def test_nor_is_it_fitted_to_the_inputs_of_that_one(rng):
    x, y = led(rng, 700)
    others = np.column_stack([1e6 * rng.normal(size=(700, 6)), y, 1e6 * rng.normal(size=(700, 6))])
    assert error(run(asking(value(1), {"x": {}, "y": {"size": 13}}), x, y=others), x, 1, 200) < 0.4


def test_a_covariates_leap_between_episodes_is_no_movement(rng):
    x, y = led(rng, 1000)
    y = np.cumsum(y) + np.repeat(rng.normal(0, 5, 50), 20)
    answers = run(asking(value(1), "xy"), x, y=y, ends="truncated", every=20)
    assert rms((answers[:-1] - x[1:])[np.arange(999) % 20 % 19 > 0][-300:]) < 0.3


def test_a_covariate_that_is_missing_foretells_nothing(rng):
    x, y = led(rng, 1020)
    y[999], y[1000:] = 3, np.nan
    assert rms(run(asking(value(1), "xy"), x, y=y)[1001:1010]) < 0.6


def test_a_fit_to_a_covariates_noise_is_not_extrapolated_when_it_swells(rng):
    x, y = led(rng, 1060)
    z = rng.normal(size=1060) * np.append(np.ones(1000), np.geomspace(2, 1e10, 60))
    assert rms(run(asking(value(1), "xyz"), x, y=y, z=z)[1020:1040]) < 1


def test_the_first_move_of_a_new_covariate_is_not_taken_for_the_end_of_a_placeholder():
    """It would restart the covariate's history, and so be hidden from the regression."""
    count, newcomer = 8, 7
    gvf, signals = new_gvf(VALUE_THEN, count), Signals(np.arange(count), np.zeros(count))
    for reading in range(5):
        describe_covariates(gvf, LEARNING, np.full(count, float(reading)), np.empty(0), signals)
    trial, place = gvf.fits.trial, PER_CANDIDATE * newcomer
    gvf.profile.steps = trial.samples = 256
    trial.error_squares = trial.products[place] = trial.squares[place] = 1.0
    end_trial_if_due(gvf.profile, gvf.fits, new_moments(gvf), count)
    (k,) = np.flatnonzero(gvf.profile.covariate_offsets)

    for reading in [0.0] * 20 + [1.0]:
        describe_covariates(gvf, LEARNING, np.full(count, reading), np.empty(0), signals)
    assert gvf.history.inputs[first_input_of(k)] > 0.9
