"""A GVF's weighted sample of past states, each with its outcome.

A state is kept with probability min(1, priority/threshold), and its weight is divided by that. So weighted means stay
unbiased. The threshold rises whenever the reservoir is full, and falls as the weights fade.
"""

import math

from gvf.learners.events import constants
from gvf.learners.events.constants import SAMPLES, TINY
from gvf.learners.events.draws import draw
from gvf.learners.events.inputs import WAITED
from gvf.learners.events.tables import GvfState, Reservoir
from gvf.learners.kernel import Floats, part
from gvf.learners.records import Records


@part
def sample_count(gvf: GvfState) -> int:
    return min(max(gvf.sample_count, 0), SAMPLES)


@part
def offer(gvf: GvfState, reservoir: Reservoir, inputs: Floats, outcome: float, weight: float) -> bool:
    """Returns whether the state was kept."""
    if sample_count(gvf) == SAMPLES:
        _thin(gvf, reservoir)
    priority = _priority(gvf, weight, outcome)
    if priority < gvf.threshold:
        if draw(gvf) * gvf.threshold >= priority:
            return False
        weight *= gvf.threshold / priority

    place = sample_count(gvf)
    for k in range(len(reservoir.inputs)):
        reservoir.inputs[k, place] = inputs[k]
    sample = reservoir.samples[place]
    sample.outcome = outcome
    sample.weight = weight
    sample.wait = int(gvf.waits)
    gvf.sample_count = place + 1
    gvf.longest_outcome = max(gvf.longest_outcome, outcome)
    return True


@part
def fade(gvf: GvfState, samples: Records) -> None:
    """Weighs the samples down for the steps since this was last done."""
    gvf.memory = max(constants.MEMORY_STEPS, constants.MEMORY_WAITS * _typical_steps(gvf, samples))
    keep = math.exp(-min(gvf.steps_since_fading / gvf.memory, constants.MOST_FADING))
    for i in range(sample_count(gvf)):
        samples[i].weight = max(keep * samples[i].weight, TINY)
    gvf.threshold *= keep
    gvf.steps_since_fading = 0


@part
def forget_waits_over(gvf: GvfState, reservoir: Reservoir, longest: float) -> None:
    count = _empty(gvf)
    for i in range(count):
        if reservoir.inputs[WAITED, i] + reservoir.samples[i].outcome <= longest:
            _put_back(gvf, reservoir, i)


@part
def fourth_root(number: float) -> float:
    return math.sqrt(math.sqrt(number))


@part
def _typical_steps(gvf: GvfState, samples: Records) -> float:
    """Of an outcome. It is a mean of roots, which one long pause hardly moves."""
    if not gvf.step_time:
        return 0.0
    roots = 0.0
    for i in range(sample_count(gvf)):
        roots += fourth_root(samples[i].outcome)
    return (roots / sample_count(gvf)) ** 4 / gvf.step_time


@part
def _thin(gvf: GvfState, reservoir: Reservoir) -> None:
    """By systematic sampling, which leaves less to chance than a draw for each sample would."""
    gvf.threshold = _next_threshold(gvf, reservoir.samples)
    credit = draw(gvf)
    count = _empty(gvf)
    for i in range(count):
        sample = reservoir.samples[i]
        chance = min(_priority(gvf, sample.weight, sample.outcome) / gvf.threshold, 1.0)
        credit += chance
        # A place must be left for the new sample, whatever a damaged snapshot's weights are.
        if credit >= 1.0 and gvf.sample_count < SAMPLES - 1:
            credit -= 1.0
            sample.weight /= chance
            _put_back(gvf, reservoir, i)


@part
def _next_threshold(gvf: GvfState, samples: Records) -> float:
    """The one at which `KEPT_SHARE` of a full reservoir is expected to stay."""
    threshold = 0.0
    for _ in range(constants.THRESHOLD_ROUNDS):
        certain, other_priorities = 0, 0.0
        for i in range(SAMPLES):
            priority = _priority(gvf, samples[i].weight, samples[i].outcome)
            if priority >= threshold > 0.0:
                certain += 1
            else:
                other_priorities += priority
        threshold = other_priorities / max(constants.KEPT_SHARE * SAMPLES - certain, 1.0)
    return threshold


@part
def _priority(gvf: GvfState, weight: float, outcome: float) -> float:
    """Short outcomes get more than their share of the places, since an error there matters more."""
    return weight / fourth_root(max(outcome, gvf.step_time, TINY))


@part
def _empty(gvf: GvfState) -> int:
    """Returns how many samples there were. Those that are to stay must be put back in rising order."""
    count = sample_count(gvf)
    gvf.sample_count = 0
    gvf.longest_outcome = 0.0
    return count


@part
def _put_back(gvf: GvfState, reservoir: Reservoir, i: int) -> None:
    place = gvf.sample_count
    reservoir.samples[place] = reservoir.samples[i]
    for k in range(len(reservoir.inputs)):
        reservoir.inputs[k, place] = reservoir.inputs[k, i]
    gvf.sample_count += 1
    gvf.longest_outcome = max(gvf.longest_outcome, reservoir.samples[place].outcome)
