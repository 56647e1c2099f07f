"""Finds episodes with a value so wild that it would decide a least-squares fit alone.

A value is wild if it is many times further from the median than any in the other episodes, and than any before it
in its own. So a controller that runs away, step by step, still counts, and so does whatever most episodes do.
"""

import numpy as np
from numpy.typing import NDArray

from gvf.learners.kernel import Floats
from gvf.learners.policy_search.episodes import Episodes

Mask = NDArray[np.bool_]

# How many times further. A rare reading or reward is likelier to be true than a rare action, which was drawn.
_ACTION, _READING, _REWARD = 4.0, 30.0, 1e6
_USUAL_DEVIATIONS = 2.5
_FEW_STEPS = 20
_FIRST_MOVE = 1e3


def wild_episodes(episodes: Episodes, std: Floats, has_units: Mask) -> Mask:
    """`std` is the current policy's, and `has_units` marks the features that are raw readings."""
    wild = _with_wild_value(episodes, episodes.rewards, _REWARD, 1.0)
    for actions, deviation in zip(episodes.actions.T, std, strict=True):
        wild |= _with_wild_value(episodes, actions, _ACTION, _USUAL_DEVIATIONS * deviation)
    for k in np.flatnonzero(has_units) if len(episodes.rewards) >= _FEW_STEPS else ():
        wild |= _with_wild_value(episodes, episodes.phi[:, k], _READING, 0.0)
    return wild


def _with_wild_value(episodes: Episodes, values: Floats, factor: float, least: float) -> Mask:
    centre = np.quantile(values, 0.5, method="lower")
    distances, starts = np.abs(values - centre), episodes.ends - episodes.lengths
    reaches = np.maximum(np.maximum.reduceat(distances, starts), least)
    ranked = np.sort(reaches)[(len(reaches) - 1) // 2 :]
    # A signal that is still in most episodes, as a flag is, gives no scale but its size.
    ranked = np.maximum(ranked, 0.0 if ranked[0] else _FIRST_MOVE * max(abs(centre), 1.0))
    below_gaps = ranked[:-1][ranked[1:] > factor * ranked[:-1]]
    usual = below_gaps[0] if len(below_gaps) else np.inf
    wild = np.zeros(len(reaches), bool)
    for k in np.flatnonzero(reaches > usual):
        own = distances[starts[k] : episodes.ends[k]]
        wild[k] = (own > factor * np.maximum.accumulate(np.append(usual, own[:-1]))).any()
    return wild
