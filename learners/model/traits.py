"""Tells unlike streams apart, such as three heaters of which one is weaker.

Each stream with enough rows gets a short regression of its own. The few directions in which those differ most become
*traits*: columns of the state that keep their value within a stream, and by which terms are multiplied. So streams
share what they have in common, and each has its own gain, speed and offset.
"""

import hashlib
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gvf.learners.kernel import Floats
from gvf.learners.model import constants
from gvf.learners.model.algebra import products
from gvf.learners.model.experience import Experience
from gvf.learners.model.lags.cholesky import decomposed, weights_of
from gvf.learners.model.lags.library import LINEAR
from gvf.learners.model.lags.problem import Block, Problem
from gvf.learners.records import Record, Records, array


class Known(Record):
    """A stream whose traits a fit has found."""

    who: int
    traits: Floats = array(constants.TRAITS)


class Traits(NamedTuple):
    known: Records
    data: Experience
    """The rows of those streams, with their traits."""


def who_is(stream: str) -> int:
    """Never 0, which stands for no stream."""
    return int.from_bytes(hashlib.sha256(stream.encode(errors="replace")).digest()[:7], "little") + 1


def find_traits(problem: Problem) -> Traits | None:
    """None where the streams are too few, or do not clearly differ."""
    data = problem.training.data
    who = data.who[data.order[problem.places]]
    names, counts = np.unique(who, return_counts=True)
    is_long = counts >= constants.LEAST_FOR_TRAITS
    if is_long.sum() < 2 or counts[is_long].sum() < constants.LEAST_KNOWN_SHARE * len(who) or not problem.blocks:
        return None
    names, counts = names[is_long], counts[is_long]
    departures = np.hstack([_departures(problem, block, who, names) for block in problem.blocks])
    departures -= departures.mean(0)
    if not (counts[:, None] * departures**2).mean() > constants.UNLIKE_STREAMS:
        return None

    known = Known.new(len(names))
    known["who"] = names
    for k in range(min(constants.TRAITS, len(names) - 1)):
        scores = _first_component(departures)
        departures -= np.outer(scores, products(scores[:, None], departures)) / len(names)
        known["traits"][:, k] = scores
    is_known = np.isin(data.who, names)
    states = data.states.copy()
    states[np.ix_(is_known, data.layout.traits)] = known["traits"][np.searchsorted(names, data.who[is_known])]
    return Traits(known, replace(data, states=states, usable=data.usable[is_known[data.usable]]))


def _departures(problem: Problem, block: Block, who: np.ndarray, names: np.ndarray) -> Floats:
    """[streams, weights]: from the regression on all streams, in units where 1 moves a step by one usual error."""
    natures = block.library.natures
    used = np.flatnonzero((natures["sort"] == LINEAR) & (natures["lag"] < constants.LAGS_FOR_TRAITS))
    size, by_stream = len(used), []
    for name in names:
        places = problem.places[who == name]
        table = np.hstack([problem.design(block.library, used, places), problem.targets[np.ix_(places, block.outputs)]])
        by_stream.append(products(table, table))
    pooled = np.sum(by_stream, axis=0) / sum(sums[0, 0] for sums in by_stream)
    upper = decomposed(pooled, size)
    errors = np.sqrt(np.maximum(pooled.diagonal()[size:] - (upper[:, size:] ** 2).sum(0), constants.TINY))
    # A stream is taken to be like the others in whatever it has not shown.
    own = [weights_of(decomposed(sums + constants.ROWS_LIKE_OTHERS * pooled, size)) for sums in by_stream]
    return np.array([(products(upper[:, :size].T, weights - weights_of(upper)) / errors).ravel() for weights in own])


def _first_component(table: Floats) -> Floats:
    """Each row's score on it, with a variance of 1. It is found by power iteration."""
    scores = (np.arange(len(table)) == (table**2).sum(1).argmax()).astype(np.float64)[:, None]
    for _ in range(constants.POWER_ROUNDS):
        scores = products(table.T, products(table, scores))
        scores /= np.sqrt((scores**2).mean()) + constants.TINY
    return np.ravel(scores)
