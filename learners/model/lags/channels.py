"""The *channels* that the lag regression reads, and the *tape* on which each run's steps lie side by side.

The channels of a step are all that is known as it is taken: the readings, the action, the values that are known to
come with the next reading, and how long the step takes. Each is centred and scaled.
"""

import math
from typing import NamedTuple

import numpy as np

from gvf.learners.kernel import Floats, Indices, kernel
from gvf.learners.model.experience import Experience
from gvf.learners.model.lags import constants
from gvf.learners.model.spec import ModelSpec
from gvf.learners.model.states import Mask
from gvf.learners.model.training import TrainingSet
from gvf.learners.records import Record, Records

READING, TOLD, CHOICE, TRAIT, DURATION = range(5)
"""The roles of channels. TOLD is a number of the action or one that is known ahead, and CHOICE is 1 while a discrete
action is taken. The last two have no past, and change what the others do."""


class Channel(Record):
    column: int
    """Of the state, which the next values and then the step's duration follow."""
    role: int
    centre: float
    scale: float


class Tape(NamedTuple):
    z: Floats
    """[places, channels]."""
    ages: Indices
    """By place: how many steps of its run came before."""
    places: Indices
    """By row of the experience."""

    @classmethod
    def of(cls, spec: ModelSpec, channels: Records, data: Experience) -> "Tape":
        """A value that is missing lies on the line between its neighbours."""
        z = read(spec, channels, data.states, data.after)[data.order]
        for channel in np.flatnonzero(~np.isfinite(z).all(0)):
            known = np.flatnonzero(np.isfinite(z[:, channel]))
            z[:, channel] = np.interp(np.arange(len(z)), known, z[known, channel]) if len(known) else 0.0
        return cls(z, data.ages[data.order], data.places)


def read(spec: ModelSpec, channels: Records, states: Floats, after: Floats, fills_missing: bool = False) -> Floats:
    """[steps, channels], for steps from these states, whose actions are set, to these values.

    If it `fills_missing`, a channel that is missing counts as its mean.
    """
    if spec.duration and (channels["column"] >= states.shape[1]).any():
        after = np.column_stack([after, spec.duration(states, after)])
    return _read(channels, np.ascontiguousarray(states), np.ascontiguousarray(after), fills_missing)


@kernel
def _read(channels: Records, states: Floats, following: Floats, fills_missing: bool) -> Floats:
    found, width = np.empty((len(states), len(channels))), states.shape[1]
    for i in range(len(states)):
        for k in range(len(channels)):
            column = max(channels[k].column, 0)  # A damaged snapshot may have any column.
            raw = states[i, column] if column < width else following[i, min(column - width, following.shape[1] - 1)]
            z = (raw - channels[k].centre) * channels[k].scale
            found[i, k] = z if math.isfinite(z) or not fills_missing else 0.0
    return found


def channels_of(spec: ModelSpec, training: TrainingSet, moved: Mask, drifts: bool) -> Records:
    """`moved` is by value. What is derived from those is left out, since a replay would read its answer there."""
    data, layout = training.data, spec.layout
    inputs = training.inputs.copy()
    inputs[layout.readings :] &= ~layout.sources[layout.readings :, moved].any(1)
    told = inputs & layout.is_told & (layout.periods == 0)
    listed = [(column, READING) for column in layout.regressors(inputs & ~told)]
    listed += [(column, TOLD if layout.is_continuous else CHOICE) for column in layout.action_columns]
    listed += [(layout.width + value, TOLD) for value in np.flatnonzero(told)]
    listed += [(column, TRAIT) for column in [*layout.traits, *[layout.time] * drifts]]
    listed += [(layout.width + layout.values, DURATION)] * (spec.duration is not None)

    channels = Channel.new(len(listed))
    channels["column"], channels["role"] = np.array(listed).T
    channels["scale"] = 1.0
    seen = read(spec, channels, data.states[data.usable], data.after[data.usable])
    is_known = np.isfinite(seen)  # A step has no length where its clock went back.
    seen = np.where(is_known, seen, seen[is_known.argmax(0), np.arange(len(channels))])
    centre, spread, varies = seen.mean(0), seen.std(0), np.ptp(seen, axis=0) > 0
    channels["centre"] = np.where(varies, centre, seen[0])
    channels["scale"] = 1 / np.where(varies, spread, np.maximum(np.abs(centre), 1.0))
    # By its spread, one late step among even ones would be a huge input.
    is_duration = channels["role"] == DURATION
    channels["scale"][is_duration] = 1 / centre[is_duration]
    varies &= ~is_duration | (spread > constants.UNEVEN * centre)
    varies[0] |= not varies.any()  # The kernels need a channel, even for a machine that has only stood idle.
    # What is told stays even if it never varied, so that another value of it raises a doubt.
    return channels.compress(varies | (channels["role"] == TOLD))
