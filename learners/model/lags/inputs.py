"""Which channels each output reads, and after what dead time."""

import math

import numpy as np
from numpy.typing import NDArray

from gvf.learners.kernel import Floats, Indices
from gvf.learners.model.algebra import ALWAYS, add_products, products, stepwise, symmetric
from gvf.learners.model.lags import constants
from gvf.learners.model.lags.channels import READING, TRAIT, Tape
from gvf.learners.model.lags.cholesky import decomposed, weights_of
from gvf.learners.model.lags.terms import Factor, Term, design
from gvf.learners.records import Records

Spectra = NDArray[np.complex128]


def inputs_of(tape: Tape, channels: Records, places: Indices, targets: Floats, own: Indices) -> list[tuple[int, ...]]:
    """For each output: the few readings that best predict it, and all that is told. `own` is its channel, or −1.

    So a fit's time grows with the number of signals, and not with its cube.
    """
    readings = np.flatnonzero(channels["role"] == READING)
    if len(readings) <= constants.MOST_READINGS:
        return [tuple(range(len(channels)))] * len(own)
    others = np.flatnonzero(channels["role"] != READING)
    timed = np.flatnonzero(channels["role"] < TRAIT)
    edges = np.array(constants.ROUGH_WINDOWS)
    factors = Factor.new(1 + len(timed) * (len(edges) - 1))
    factors["offset"][0] = 1.0
    factors["channel"][1:] = timed.repeat(len(edges) - 1)
    factors["middle"][1:], factors["stop"][1:] = np.tile(edges[:-1], len(timed)), np.tile(edges[1:], len(timed))
    factors["far"][1:] = 1.0
    terms = Term.new(len(factors))
    terms["a"] = np.arange(len(factors))

    stride = 1 + len(places) // constants.ROWS_FOR_INPUTS
    table = np.hstack([design(tape.z, tape.ages, places[::stride], factors, terms, edges[-1]), targets[::stride]])
    sums = np.zeros((table.shape[1], table.shape[1]))
    add_products(sums, table, table, True)
    sums = symmetric(sums)
    found = []
    for k, channel in enumerate(own):
        thresholds = np.full(len(terms), constants.INPUT_SIGNIFICANCE + 2 * math.log(len(terms)))
        thresholds[(factors["channel"] == channel) | (factors["far"] == 0)] = ALWAYS
        with_target = np.append(terms["a"], len(terms) + k)
        chosen = np.ascontiguousarray(sums[np.ix_(with_target, with_target)])
        weights = stepwise(chosen, len(table), thresholds, -1, constants.ROUGH_TERMS)
        effects = np.bincount(factors["channel"][1:], (weights**2 * sums.diagonal()[: len(terms)])[1:], len(channels))
        effects[channel] += math.inf if channel >= 0 else 0.0
        best = readings[np.argsort(-effects[readings], kind="stable")[: constants.MOST_READINGS]]
        found.append(tuple(np.union1d(best[effects[best] > 0], others).tolist()))
    return found


def spectrum(series: Floats, most: int, order: int = constants.WHITENING_LAGS) -> Spectra:
    """That of what the series' own past does not predict of it, padded for lags up to `most`."""
    lags = np.lib.stride_tricks.sliding_window_view(np.pad(series - series.mean(), (order, 0)), order + 1)
    lags = lags.copy()  # A kernel would be compiled again for a view that is read-only.
    weights = weights_of(decomposed(products(lags, lags), order))
    left = lags[:, -1] - (lags[:, :-1] * weights.T).sum(1)
    left[:order] = 0.0
    size = 1 << int(math.log2(len(series) + most) + 1)
    return np.fft.rfft(left / (left.std() * len(series) ** 0.25 or 1.0), size)


def correlations(cause: Spectra, effects: Spectra, most: int) -> Floats:
    """[effects, lags]: of the cause with each effect so many steps later, in standard errors."""
    return np.fft.irfft(effects * cause.conj())[:, : max(most, 1)]


def dead_time(cause: Spectra, effects: Spectra, most: int) -> int:
    """From spectra: the lag at which the cause's surprises best explain some effect's, or 0 if none clearly does."""
    found = np.abs(correlations(cause, effects, most)).max(0)
    return (
        int(found.argmax())
        if found.max() > constants.DELAY_SIGNIFICANCE and found.argmax() > constants.REACHES[0]
        else 0
    )
