"""A stream's latest steps, in a ring of its own, and what an answer *recalls* of them.

Where the lag regression serves, an answer depends on more of the past than a state's running sums can hold, such as the
valve's position 40 steps ago. So each fit names some windows of the past, whose means follow the state's own columns.
"""

import itertools
import math
from collections.abc import Mapping

import numpy as np

from gvf.learners.kernel import Floats, Indices, in_place_kernel, part
from gvf.learners.model import constants
from gvf.learners.model.states import StateLayout
from gvf.learners.records import Record, Records, array

UNJUDGED, AS_USUAL, UNLIKE_MODEL, JOLTED = range(4)
"""What the monitor can find of a stream. One that is JOLTED is as usual, but for one of its latest steps."""


class Watch(Record):
    """What the model knows of one stream, beside its state and its ring."""

    who: int
    """A hash of its name, or 0 until that is needed."""
    rows: int
    """How many it has put into its ring."""
    fit: int
    next_review: int
    """The monitor looks at it again under another fit than this, or at so many rows."""
    verdict: int
    is_stranger: bool
    """The fit found streams to be unlike each other, and has not learned from this one."""
    traits: Floats = array(constants.TRAITS)
    slot: int
    offered: int
    gap: float
    """For `admission`: its place; the count of all streams' steps at its last; and how far apart its own have been."""
    unease: Floats = array(constants.MOST_WATCHED)
    uneasy_steps: int
    """For the `sentry`: the mean size of each reading's latest errors, and the steps since one was too large, or 0."""


class Recall(Record):
    """The mean of one column of a ring, from `start` steps ago to just before `stop`. One not in use has 0s."""

    column: int
    start: int
    stop: int
    is_action: bool
    """If not, it is a value, and is given less the latest."""
    choice: int = -1
    """For a discrete action: the one whose share is taken."""
    usual: float
    """What stands in where none of it is known."""


def ring_width(layout: StateLayout) -> int:
    """A row has the values, the action that led to them, and how many steps of the run came before."""
    return layout.values + layout.action_size + 1


def in_order(ring: Floats, watch: Watch) -> Floats:
    """A copy of the rows that it holds, oldest first."""
    rows = max(int(watch.rows), 0)
    return ring.take(np.arange(max(rows - len(ring), 0), rows) % len(ring), axis=0)


def windows(layout: StateLayout, spans: Mapping[int, tuple[int, int]], centres: Floats) -> Records:
    """For state columns, each with how far back it matters and its dead time: as many windows as there is room for."""
    recalls = Recall.new(constants.RECALLED)
    shares = {column: 1 + bool(delay) for column, (_, delay) in spans.items()}
    listed = []
    for column, (reach, delay) in spans.items():
        is_action = column > layout.constant
        count = max(constants.RECALLED * shares[column] // sum(shares.values()), 1)
        edges = _edges(count, reach, delay) + (not is_action)
        place = column - layout.constant - 1
        source = column if not is_action else layout.values + place * layout.is_continuous
        choice = place if is_action and not layout.is_continuous else -1
        usual = centres[column] * is_action
        listed += [(source, new, old, is_action, choice, usual) for new, old in itertools.pairwise(edges)]
    listed = sorted(listed, key=lambda recall: recall[1])[: len(recalls)]
    recalls[: len(listed)] = np.array(listed, Recall.DTYPE)
    return recalls


def _edges(count: int, reach: int, delay: int) -> Indices:
    """Windows widen with age, but all that is still on its way through a dead time matters alike."""
    even = int(count * constants.SHARE_WITHIN_DELAY) if delay else 0
    start = min(delay + constants.PAST_DELAY, reach) if even else 0
    widening = start + np.maximum(np.geomspace(1, reach - start + 1, count - even + 1) - 1, np.arange(count - even + 1))
    return np.unique(np.append(np.linspace(0, start, even + 1), widening).round().clip(0, reach).astype(np.int64))


@in_place_kernel
def remember(ring: Floats, watch: Watch, values: Floats, action: Floats, is_start: bool) -> None:
    row = ring[watch.rows % len(ring)]
    age = 0.0 if is_start or watch.rows <= 0 else ring[(watch.rows - 1) % len(ring), -1] + 1.0
    for k in range(len(values)):
        row[k] = values[k]
    for k in range(len(action)):
        row[len(values) + k] = 0.0 if is_start else action[k]
    row[-1] = age
    watch.rows += 1


@in_place_kernel
def recall_latest(ring: Floats, watch: Watch, recalls: Records, found: Floats) -> None:
    """Fills in each window's mean, and last the age."""
    at = (watch.rows - 1) % len(ring)
    found[-1] = ring[at, -1] if watch.rows > 0 else 0.0
    _recall(ring, at, int(found[-1]) if 0 <= found[-1] < len(ring) else len(ring) - 1, recalls, found)


def recall_at(rows: Floats, places: Indices, ages: Indices, recalls: Records) -> Floats:
    """[places, recalls], where each run's rows lie side by side."""
    found = np.zeros((len(places), len(recalls)))
    _recall_each(rows, places, ages, recalls, found)
    return found


@in_place_kernel
def _recall_each(rows: Floats, places: Indices, ages: Indices, recalls: Records, found: Floats) -> None:
    for n in range(len(places)):
        _recall(rows, places[n], ages[n], recalls, found[n])


@part
def _recall(rows: Floats, at: int, age: int, recalls: Records, found: Floats) -> None:
    """Before its run began, a stream is taken to have been as it was at first."""
    for k in range(len(recalls)):
        recall = recalls[k]
        # A damaged snapshot may have any indices.
        column, oldest = min(max(recall.column, 0), rows.shape[1] - 1), age - (recall.is_action != 0)
        total, count = 0.0, 0
        for back in range(max(recall.start, 0), min(recall.stop, constants.LONGEST_REACH + 1) if oldest >= 0 else 0):
            x = rows[at - min(back, oldest), column]
            if not recall.is_action:
                x -= rows[at, column]
            elif recall.choice >= 0:
                x = 1.0 * (x == recall.choice)
            if math.isfinite(x):
                total += x
                count += 1
        found[k] = total / count if count else recall.usual
