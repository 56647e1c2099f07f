"""Tells process noise from measurement noise.

A surprise that the plant made lasts, while one that a sensor made is taken back by the next reading. So a sensor's
noise gives successive one-step errors a correlation ρ < 0, and only a share 1 + 2ρ of their variance is the plant's.
"""

import math

import numpy as np

from gvf.learners.kernel import Floats
from gvf.learners.model import constants
from gvf.learners.model.training import TrainingSet
from gvf.learners.scoring.intervals import MISS_RATE, NORMAL_REACH


def process_noise_shares(training: TrainingSet, one_step_errors: Floats) -> Floats:
    """[discrete actions, outputs]: √(1 + 2ρ), or 1 where ρ is not clearly negative. The errors are by usable row."""
    data = training.data
    errors = np.zeros(training.targets.shape)
    errors[data.usable] = one_step_errors
    rows, following = data.stretches(data.usable, 2)

    shares = np.ones((data.layout.choices, len(training.outputs)))
    for choice, share in enumerate(shares):
        is_pair = (following >= 0) & (data.choices[rows] == choice) & (data.choices[following] == choice)
        pairs = is_pair.sum()
        if pairs < constants.LEAST_PAIRS:
            continue
        correlation = _correlation(errors[rows[is_pair]], errors[following[is_pair]])
        is_noisy = training.is_measurement & (correlation < -constants.NOISE_SIGNIFICANCE / math.sqrt(pairs))
        share[is_noisy] = np.sqrt(np.maximum(1 + 2 * correlation[is_noisy], 0.0))
    return shares


def usual_size(errors: Floats) -> Floats:
    """By column: the deviation of normal errors whose interval would be as wide. A wall's rare ones do not count."""
    return np.asarray(np.quantile(np.abs(errors), 1 - MISS_RATE, axis=0) / NORMAL_REACH)


def _correlation(first: Floats, second: Floats) -> Floats:
    limit = constants.LARGEST_ERROR * np.median(np.abs(first), axis=0)
    first, second = first.clip(-limit, limit), second.clip(-limit, limit)
    return np.asarray((first * second).mean(0) / ((first**2).mean(0) + constants.TINY))
