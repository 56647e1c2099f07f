"""Signals with known futures, and the default horde run over them."""

import numpy as np

import gvf


def autoregressive(steps, persistence, seed=0):
    values = np.random.default_rng(seed).standard_normal(steps)
    for t in range(1, steps):
        values[t] += persistence * values[t - 1]
    return values


def nexting(gamma=0.8, **fields):
    return gvf.Horde({"signals": {"x": {}}, "gvfs": [{"name": "y", "cumulant": "x", "gamma": gamma} | fields]})


def answers(horde, transitions, **options):
    return np.array([each["y"] for each in horde.send(transitions, reply="each", **options)["each"]], float)


def run(horde, readings, **options):
    return answers(horde, [{"next_obs": {"x": x}} for x in np.asarray(readings, float).tolist()], **options)


def returns(readings, gamma):
    """The last reading is taken to last for ever."""
    sums = np.full(len(readings), readings[-1] / (1 - gamma))
    for t in reversed(range(len(readings) - 1)):
        sums[t] = readings[t + 1] + gamma * sums[t + 1]
    return sums


def late_error(predictions, targets):
    scored = slice(2 * len(targets) // 3, -40)
    return np.sqrt(np.mean((predictions - targets)[scored] ** 2))


def naive_error(readings, gamma):
    """That of the better of the last reading and its running average."""
    average = np.array(readings, float)
    for t in range(1, len(average)):
        average[t] = gamma * average[t - 1] + (1 - gamma) * readings[t]
    return min(late_error(guess / (1 - gamma), returns(readings, gamma)) for guess in (readings, average))
