"""Questions and streams of readings for the event learner's tests."""

import numpy as np

import gvf
from gvf.learners.events.constants import SAMPLES
from gvf.learners.events.inputs import SIGNALS
from gvf.learners.events.tables import GvfState, Reservoir, Sample

WALL = {
    "signals": {"d": {"range": [0, 5]}, "v": {"range": [-1, 1]}},
    "time": {"rate": 10},
    "gvfs": [{"name": "q", "ask": {"time_until": "d <= 0"}}],
}


def asking(question, **signal):
    return gvf.Horde({"signals": {"x": signal}, "gvfs": [{"name": "q"} | question]})


def said(horde, observations, key="value", stream="default"):
    """One part of each answer, or a row for each of a tuple of parts."""
    each = horde.send([{"next_obs": obs} for obs in observations], stream=stream, reply="each", detail=True)["each"]
    keys = [key] if isinstance(key, str) else key
    rows = np.array([[answer["q"][one] for answer in each] for one in keys], object if "reason" in keys else float)
    return rows[0] if isinstance(key, str) else rows


def laps(count, seed=0):
    """A robot drives at a wall at some speed, and backs off. Gives its readings, and the time to the next impact."""
    rng, rows = np.random.default_rng(seed), []
    for speed in rng.uniform(0.5, 1, count):
        way = np.arange(rng.uniform(4.5, 5), 0, -speed / 10)
        rows += [(d, -speed, (len(way) - k) / 10) for k, d in enumerate(way)]
        rows += [(0, -speed, np.nan), *((d, speed, np.nan) for d in way[::-1])]
    return [{"d": d, "v": v} for d, v, _ in rows], np.array(rows)[:, 2]


def until(condition, signals=None, **more):
    question = {"name": "q", "ask": {"time_until": condition}}
    return gvf.Horde({"signals": signals or {"x": {}}, "gvfs": [question], **more})


def readings(values):
    return [{"x": float(x)} for x in values]


def timer(waits):
    """Readings in which `x` is 1 at the start of each wait, and 0 otherwise."""
    return readings(k == 0 for wait in waits for k in range(wait))


def countdown(waits):
    """The true answers for a `timer`."""
    return np.concatenate([np.arange(wait, 0, -1) for wait in waits])


def learner_of(horde):
    (learner,) = horde._engine.state.learning.learners.values()
    return learner


def new_gvf(rng):
    """One whose random numbers start anywhere."""
    state = GvfState.new(1)[0]
    state.draws = rng.integers(2**40)
    return state


def new_reservoir(signals=1):
    return Reservoir(Sample.new(SAMPLES), np.zeros((SIGNALS + signals, SAMPLES)))


def waits_until(holds, times):
    """The true answers: from each reading to the next at which the event holds, or NaN."""
    events = np.flatnonzero(holds)
    return np.append(times[events], np.nan)[np.searchsorted(events, np.arange(len(holds)), "right")] - times
