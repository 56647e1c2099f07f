"""Arithmetic for a signal that wraps, such as an angle."""

import numpy as np

from gvf.learners.kernel import part


@part
def nearest_turn(value: float, to: float, period: float) -> float:
    """The value, moved by whole turns to lie within half a turn of `to`. With no period, it stays."""
    return value - period * np.floor((value - to) / period + 0.5) if period else value


@part
def td_error(cumulant: float, gamma: float, value: float, value_next: float, period: float) -> float:
    """δ. With a period it is that of an average, whose subject is cumulant/(1 − γ), taken the short way round."""
    if period and gamma < 1.0:
        cumulant = (1.0 - gamma) * nearest_turn(cumulant / (1.0 - gamma), value, period)
    return cumulant + gamma * nearest_turn(value_next, value, period) - value
