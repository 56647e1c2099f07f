"""How the rhythms and the second stage follow a change of the time zone, or of the signals that are known ahead."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gvf.learners.forecast import ridge
from gvf.learners.forecast import seasonal_vectors as places
from gvf.learners.forecast.on_demand import QUEUED
from gvf.learners.forecast.rhythms.days import move_clock
from gvf.learners.forecast.rhythms.drivers import TERMS
from gvf.learners.kernel import Indices
from gvf.learners.local_time import local_time, offsets_of
from gvf.learners.records import blank
from gvf.learners.state import Arrays, StateArrays


def change_zone(state: StateArrays, old: str, new: str) -> None:
    """The profiles stay with the real times at which they were learned, and so move on the wall's clock."""
    for history in state.histories.values():
        if "cycles" in history:
            history["cycles"]["wall"] = np.nan
        if "days" in history and "drivers" in history:
            time = history["days"]["time"].max()
            move_clock(
                history["days"],
                history["drivers"],
                local_time(offsets_of(new), time) - local_time(offsets_of(old), time),
            )


def change_drivers(state: StateArrays, old: Sequence[str], new: Sequence[str]) -> None:
    """Gives the arrays the shapes for these drivers. One that was there before keeps all that was learned of it."""
    drivers = np.array([old.index(name) if name in old else -1 for name in new], np.int64)
    inputs = _columns(drivers, len(old), places.FIRST_DRIVER, places.PER_DRIVER)
    vector = _columns(drivers, len(old), places.FIRST_INPUT + places.FIRST_DRIVER, places.PER_DRIVER)
    terms = _columns(drivers, len(old), 0, TERMS)

    if {"seasonal fits", "seasonal moments"} <= (shared := state.shared).keys():
        fits = shared["seasonal fits"]
        shared["seasonal moments"] = ridge.rearranged(fits["ridge"], shared["seasonal moments"], inputs)
        _rearrange(fits["evidence"], inputs[:-1])
        _rearrange(fits["told_shares"], drivers)
    for arrays in (*state.histories.values(), *state.streams.values()):
        _take(arrays, ("seasonal vectors", QUEUED), vector)
        _take(arrays, ("drivers",), drivers)
        if "effects" in arrays and "effect moments" in arrays:
            _take(arrays, ("effects",), np.array([0 if old else -1][: len(new)], np.int64))
            effects = arrays["effects"]
            if new:
                arrays["effect moments"] = ridge.rearranged(effects["ridge"][:, 0], arrays["effect moments"], terms)
                _rearrange(effects["evidence"], drivers)
            else:
                arrays["effect moments"] = np.zeros((len(effects), ridge.moment_count(1)))


def _columns(drivers: Indices, old_count: int, first: int, each: int) -> Indices:
    """Where each column was, or -1: those before the drivers', the drivers', and the target."""
    own = np.where(drivers[:, None] < 0, -1, first + each * drivers[:, None] + np.arange(each))
    return np.concatenate([np.arange(first), own.ravel(), [first + each * old_count]])


def _taken(array: NDArray[Any], sources: Indices) -> NDArray[Any]:
    taken = blank((*array.shape[:-1], len(sources)), array.dtype)
    taken[..., sources >= 0] = array[..., sources[sources >= 0]]
    return taken


def _take(arrays: Arrays, names: Iterable[str], sources: Indices) -> None:
    arrays |= {name: _taken(arrays[name], sources) for name in names if name in arrays}


def _rearrange(array: NDArray[Any], sources: Indices) -> None:
    array[...] = _taken(array, np.r_[sources, np.full(array.shape[-1] - len(sources), -1)])
