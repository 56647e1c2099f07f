"""When the fits start afresh, and what goes with them."""

import numpy as np
import pytest

from tests.learners.forecast.hordes import (
    asking,
    bank_of,
    error,
    led,
    pairs,
    rms,
    run,
    total,
    value,
    wave,
)


def restarts(question, x, **others):
    """The reviews after which θ is 0, as it is only when the fits have just started afresh."""
    horde, found = asking(question, ["x", *others]), []
    for review, rows in enumerate(np.split(np.arange(len(x)), range(257, len(x), 256))[:-1]):
        run(horde, x[rows], **{name: column[rows] for name, column in others.items()})
        found += [] if horde.weights("q").any() else [review]
    return found


def noise(rng, sizes):
    """Of each size in turn, for one review each. It swells gradually, so that nothing is held out."""
    envelope = np.repeat(sizes, 256)[5:].astype(float)
    for t in range(1, len(envelope)):
        envelope[t] = min(envelope[t], 1.3 * envelope[t - 1])
    envelope = np.pad(envelope, (0, 7), "edge")
    return envelope * rng.uniform(0.5, 1, len(envelope)) * (-1) ** np.arange(len(envelope))


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [
        pytest.param([1] * 4 + [1e-3] * 7, [8], id="once the quiet has outlasted the loud"),
        pytest.param([1] * 4 + [1e-7] * 7, [5], id="sooner where it is far quieter"),
        pytest.param([1] * 6 + [1e3] + [1] * 5, [8], id="soon after a short storm"),
        pytest.param([1, 1e-3, 1e-3, 1e-3] * 4, [2], id="not again for a rest like one that has ended"),
        pytest.param([1] * 2 + [0] * 5, [], id="not at rest"),
        pytest.param(0.85 ** np.arange(42), [], id="not in a slow decline"),
    ],
)
def test_the_fits_start_afresh(rng, sizes, expected):
    assert restarts(value(1), noise(rng, sizes)) == expected


def test_so_does_a_sum_that_has_no_level(rng):
    x = noise(rng, [1] * 2 + [1e-3] * 5)
    assert restarts(total("0 if y else 1"), x, y=np.arange(len(x)) % 10 == 0) == [4]


def test_a_lone_reward_is_no_change_of_scale(rng):
    x = noise(rng, [1e-3] * 7)
    x[100] = 1000
    assert restarts(total("0 if y else 1"), x, y=np.arange(len(x)) % 10 == 0) == []


def test_nor_is_a_discount_that_stops(rng):
    x = noise(rng, [1] * 8)
    assert restarts(total("1 if y else 0.999"), x, y=np.arange(len(x)) > 500) == []


def test_a_covariate_in_new_units_is_learned_afresh(rng):
    x, y = led(rng, 2000)
    assert error(run(asking(value(1), "xy"), x, y=y * np.where(np.arange(2000) < 500, 1e6, 1)), x, 1, 300) < 0.4


def test_a_covariates_mean_is_forgotten_with_its_scale(rng):
    horde, (x, y) = asking(value(1), "xy"), led(rng, 1500)
    run(horde, x, y=(3 + y) * np.maximum(1e7 * 0.8 ** np.maximum(np.arange(1500) - 300, 0), 1))
    assert abs(bank_of(horde).state.history("default")["histories"]["covariate_channels"]["mean"][0, 0] - 3) < 0.4


def test_a_streams_bias_is_forgotten_with_the_fits(rng):
    horde = asking(value(1))
    for scale in [1e7] * 4 + [1] * 14:
        for drift in (-1, 1):
            x = scale * pairs(rng, drift)
            changes = run(horde, x, str(drift), ends="truncated", every=2) - x
    assert rms(changes[::2] - drift) < 0.7


def test_states_from_before_a_restart_teach_nothing(rng):
    horde = asking(value(700))
    run(horde, wave(rng, 4000) * np.maximum(1e7 * 0.8 ** np.maximum(np.arange(4000) - 420, 0), 1))
    assert horde.gvf("q")["stats"]["prediction_error"] < 1
