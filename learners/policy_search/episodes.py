"""Episodes of any lengths, laid end to end, and the policy that is fitted to them."""

import functools
import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from gvf.learners.kernel import Floats, Indices


class Gaussian(NamedTuple):
    """a ~ N(kᵀφ, σ²) in each dimension (eq. 4): `weights` [D, B] and `std` [D], or a stack of C of each."""

    weights: Floats
    std: Floats

    def log_density(self, phi: Floats, actions: Floats) -> Floats:
        """[T], or [C, T] for a stack."""
        means = (self.weights.reshape(-1, phi.shape[1]) @ phi.T).reshape(*self.std.shape, len(phi))
        z = (actions.T - means) / self.std[..., None]
        scale = np.log(self.std * math.sqrt(2 * math.pi)).sum(axis=-1, keepdims=True)
        return np.asarray(-0.5 * np.square(z).sum(axis=-2) - scale)


@dataclass(frozen=True)
class Episodes:
    phi: Floats
    """[T, B]"""
    actions: Floats
    """[T, D], as they were drawn, before any clipping."""
    log_mu: Floats
    """[T], the logarithm of the density with which each action was drawn."""
    rewards: Floats
    lengths: Indices

    @functools.cached_property
    def steps(self) -> Indices:
        """[T], each step's position in its episode, from 0."""
        return np.arange(len(self.rewards)) - np.repeat(self.ends - self.lengths, self.lengths)

    @functools.cached_property
    def ends(self) -> Indices:
        return np.cumsum(self.lengths)

    @functools.cached_property
    def by_length(self) -> list[Indices]:
        """For each length N, the [episodes, N] rows of the episodes that have it. There are at most √(2T)."""
        return [self.ends[self.lengths == n, None] + np.arange(-n, 0) for n in np.unique(self.lengths)]

    def only(self, chosen: Indices) -> Self:
        """These episodes, in their order here."""
        kept = np.zeros(len(self.lengths), bool)
        kept[chosen] = True
        rows = np.repeat(kept, self.lengths)
        return type(self)(self.phi[rows], self.actions[rows], self.log_mu[rows], self.rewards[rows], self.lengths[kept])

    def so_far(self, values: Floats) -> Floats:
        """Sums of [..., T] values from the start of each step's episode to that step."""
        sums = np.empty_like(values)
        for rows in self.by_length:
            sums[..., rows] = values[..., rows].cumsum(axis=-1)
        return sums

    def to_come(self, values: Floats) -> Floats:
        """Sums of [..., T] values over the steps after each one in its episode."""
        sums = np.zeros_like(values)
        for rows in self.by_length:
            sums[..., rows[:, -2::-1]] = values[..., rows[:, :0:-1]].cumsum(axis=-1)
        return sums

    def log_weights(self, policy: Gaussian) -> Floats:
        """log wⁿ: the sum of log π/μ over an episode's steps so far (§3.1)."""
        return self.so_far(policy.log_density(self.phi, self.actions) - self.log_mu)
