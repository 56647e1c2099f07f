"""What the model is told of a horde's spec."""

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from gvf.learners.kernel import Floats, Indices
from gvf.learners.model.states import Mask, StateLayout


class Source(NamedTuple):
    """Where the engine has what a row stores, and what each part means, so that rows can outlive a change of spec."""

    registers: Indices
    """By value: its column of a chunk's signals, or −1 for the reward."""
    extra_rows: Indices
    extra_gvfs: Indices
    """By column of `Rows.extras`: where it is in a step's inputs."""
    keys: Sequence[Hashable]
    extra_keys: Sequence[Hashable]
    """What each value, and each extra, means."""
    meaning: Hashable
    """Specs in which this is equal give equal fits."""


class ModelSpec(NamedTuple):
    layout: StateLayout
    derive: Callable[[Floats, Floats], None]
    """Given the values before, completes values of which only the readings are new."""
    duration: Callable[[Floats, Floats], Floats] | None
    """From the values before and after steps, how long each took. None where the values have no clock."""
    is_simulated: Mask
    """By value: whether plans may ask about it."""
    source: Source
