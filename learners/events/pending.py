"""The queue of states that await their outcomes. A function that changes its length returns the new one.

A wait may have more states than the queue has slots, so neighbours are merged. One of the two is kept by lot, in
proportion to the steps that it stands for, and then stands for those of both. So weighted means stay unbiased.
"""

import math

from gvf.learners.events.constants import SLOTS
from gvf.learners.events.draws import draw
from gvf.learners.events.tables import GvfState, Prediction, Queue
from gvf.learners.kernel import Floats, part


@part
def bounded_length(stored: int) -> int:
    return min(max(stored, 0), SLOTS)


@part
def enqueue(gvf: GvfState, queue: Queue, length: int, inputs: Floats, prediction: Prediction) -> int:
    if length == SLOTS:
        length = _merge_neighbours(gvf, queue, length)
    for k in range(queue.inputs.shape[1]):
        queue.inputs[length, k] = inputs[k]
    first_added = len(inputs) - queue.added.shape[1]
    for k in range(queue.added.shape[1]):
        queue.added[length, k] = inputs[first_added + k]
    state = queue.states[length]
    state.so_far = 0.0
    state.discount = 1.0
    state.steps = 1
    state.prediction = prediction
    return length + 1


@part
def pass_time(queue: Queue, length: int, cumulant: float, gamma: float) -> None:
    for slot in range(length):
        state = queue.states[slot]
        state.so_far += state.discount * cumulant
        state.discount *= gamma


@part
def remove(queue: Queue, length: int, slot: int) -> int:
    for later in range(slot + 1, length):
        queue.states[later - 1] = queue.states[later]
        for k in range(queue.inputs.shape[1]):
            queue.inputs[later - 1, k] = queue.inputs[later, k]
        for k in range(queue.added.shape[1]):
            queue.added[later - 1, k] = queue.added[later, k]
    return length - 1


@part
def _merge_neighbours(gvf: GvfState, queue: Queue, length: int) -> int:
    slot = _pair_to_merge(queue, length)
    older, newer = queue.states[slot], queue.states[slot + 1]
    both = older.steps + newer.steps
    is_older_kept = draw(gvf) * both < older.steps
    older.steps = newer.steps = both
    return remove(queue, length, slot + 1 if is_older_kept else slot)


@part
def _pair_to_merge(queue: Queue, length: int) -> int:
    """The older slot of the pair with the least steps²/age. So the last moments before the event are kept best."""
    best, least = 0, math.inf
    age = queue.states[length - 1].steps
    for slot in range(length - 2, -1, -1):
        age += queue.states[slot].steps
        both = float(queue.states[slot].steps + queue.states[slot + 1].steps)
        if both * both < least * age:
            best, least = slot, both * both / age
    return best
