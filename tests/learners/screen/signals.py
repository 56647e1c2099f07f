"""Signals as sensors give them, and what the live screen makes of each reading."""

import math

import numpy as np

from gvf.learners.screen import live
from gvf.learners.screen.sensor import LASTING, Expected, Sensor

NOISE = 20 + np.random.default_rng(0).normal(size=600)


def room(rows=3000, noise=0.05, seed=0):
    return 20 + np.sin(np.arange(rows) / 40) + np.random.default_rng(seed).normal(0, noise, rows)


def meter(rows=3000):
    rng = np.random.default_rng(0)
    return np.cumsum(np.where(rng.random(rows) < 0.15, rng.exponential(0.4, rows), 0))


def spoiled(readings, rows, values):
    readings = np.array(readings, float)
    readings[rows] = values
    return readings


def screened(readings, **expected):
    """What the learners see, the flaws, and the sensor. NaN is a reading that was not sent."""
    table, expectations = Sensor.new(1), Expected.new(1)
    for key, value in expected.items():
        expectations[key] = value
    states = np.c_[np.full(len(readings) + 1, math.nan), np.r_[math.nan, readings], np.zeros(len(readings) + 1)]
    for k in range(1, len(states)):
        live.screen(table, expectations, states[k], states[k - 1], 0, True, False)
    return states[1:, 0], states[1:, 2].astype(int) % LASTING, table[0]


def cleaned(readings, **expected):
    return screened(readings, **expected)[0]


def flaws(readings, **expected):
    return screened(readings, **expected)[1]


def doubted(readings, **expected):
    return np.flatnonzero(flaws(readings, **expected)).tolist()
