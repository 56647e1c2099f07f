"""What a fit must be told of the spec: how to choose actions and score steps, in many states at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from gvf.learners.kernel import Floats, Indices
from gvf.learners.model.spec import ModelSpec
from gvf.learners.model.states import Mask, StateLayout
from gvf.learners.records import Record, Records


class Transitions(NamedTuple):
    """One step of each of several rollouts."""

    before: Floats
    after: Floats
    actions: Floats
    terminated: Floats
    start: Floats
    """The values where the rollout began."""
    taken: int
    """How many steps it has taken, with this one."""
    is_last: bool
    """It is cut off here, so a question with a hard horizon is to be settled."""


class Policy(NamedTuple):
    reads: Mask
    """For each value, whether the policy's formulas read it."""
    distribution: Callable[[Floats], Floats] | None = None
    """From values to each action's probability, or to means and then deviations. None where it must be imitated."""
    allows: Callable[[Floats, Floats], Mask] | None = None
    """For a policy that is the behaviour under a condition: whether that holds of these values and actions."""
    extras: slice | None = None
    """For a policy that the horde learns: the columns of the model's `extras` with its distribution at each step."""


class RolloutGroup(NamedTuple):
    """GVFs that share their rollouts: they have one policy, and look about equally far ahead."""

    policy: Policy
    gvfs: Indices
    """Their columns in the bank."""
    regressions: list[Indices]
    """Positions in `gvfs` of those that ask about the same signals, and so share a regression's kernels."""
    reads: Mask
    outcome: Callable[[Transitions], tuple[Floats, Floats]]
    """The cumulants and γs, each [GVFs, rollouts]."""


class AnswerForm(Record):
    """What kind of answer a GVF's question asks for."""

    least: float
    most: float
    """The least and the greatest that the question allows."""
    range_low: float
    range_high: float
    """The declared range of the signal that it asks about, or infinite. Readings may leave it."""
    subject_column: int
    """The value whose level it asks about, or −1."""
    angle_column: int
    """The value that it asks about, if that wraps, or −1. Its return is then the turning from the present value."""
    is_chance: bool
    """It asks for a chance, which has no interval."""
    is_until_event: bool
    """It is a sum until some event."""
    steps_ahead: float
    seconds_ahead: float
    """About how far it looks. Each is infinite where it is not known."""


class Drivers(NamedTuple):
    values: Indices
    """By value that is known ahead: which of the model's it is, or −1."""
    clock: int
    usual_step: int
    """Where a chunk's signals have the time and the usual step, or −1."""


@dataclass(frozen=True, eq=False)
class WhatIfSpec:
    model: ModelSpec
    groups: Sequence[RolloutGroup]
    forms: Records
    """Each GVF's `AnswerForm`."""
    drivers: Drivers

    @property
    def layout(self) -> StateLayout:
        return self.model.layout
