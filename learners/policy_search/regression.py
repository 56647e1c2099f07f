"""One update of a policy: a least-squares fit to the actions taken, weighted by reward and by importance.

Eq. 8 and 9 weight step n′ of an episode by a sum over all its rewards, with ñ = max(n, n′). That is two running sums:

    c(n′) = Σₙ γⁿ⁻¹ rₙ f(w^ñ) = f(wⁿ′) Σ_{n ≤ n′} γⁿ⁻¹ rₙ + Σ_{n > n′} γⁿ⁻¹ rₙ f(wⁿ)

    k = (Σ c φφᵀ)⁻¹ Σ c aφ        σ² = Σ c (a − kᵀφ)² / Σ_episodes N Σₙ γⁿ⁻¹ rₙ f(wⁿ)

The paper's 1/N cancels for episodes of one length, and is left out, as its appendix B implies for unequal ones.
Whether an episode goes on past the shortest one's N steps depends on actions that wⁿ does not correct for, so each
further step adds its c to the denominator.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gvf.learners.kernel import Floats
from gvf.learners.policy_search.episodes import Episodes, Gaussian


class Weighting(NamedTuple):
    """f(w) = min(w^ν, cap), of the weight so far or, if `episodic`, of the whole episode's (eq. 7)."""

    nu: float
    cap: float = math.inf
    episodic: bool = False

    def apply(self, episodes: Episodes, log_weights: Floats) -> Floats:
        if self.episodic:
            log_weights = np.repeat(log_weights[episodes.ends - 1], episodes.lengths)
        return np.minimum(self.nu * log_weights, math.log(self.cap))


class Moments(NamedTuple):
    """For each of C weightings, sums over steps that are weighted by c / exp(`log_scale`)."""

    log_scale: Floats
    gram: Floats
    """[C, B, B]: Σ c φφᵀ"""
    cross: Floats
    """[C, B, D]: Σ c φeᵀ, where e is the action less the current policy's mean."""
    squares: Floats
    """[C, D]: Σ c e²"""
    mass: Floats
    """Σ c"""
    returns: Floats
    """The denominator of σ²."""


def moments(
    episodes: Episodes, gains: Floats, current: Gaussian, weightings: Sequence[Weighting], shortest: int
) -> Moments:
    """`gains` is γⁿ⁻¹ rₙ for each step, and `shortest` the least length of an episode in any fold."""
    log_weights = episodes.log_weights(current)
    logs = np.array([weighting.apply(episodes, log_weights) for weighting in weightings])
    log_scale = logs.max(axis=1)
    weights = np.exp(logs - log_scale[:, None])
    c = weights * episodes.so_far(gains) + episodes.to_come(gains * weights)
    phi, errors = episodes.phi, episodes.actions - episodes.phi @ current.weights.T
    gram = np.array([rooted.T @ rooted for rooted in (phi * root[:, None] for root in np.sqrt(c))])
    cross = np.stack([(c * error) @ phi for error in errors.T], axis=-1)
    returns = weights @ (gains * shortest) + c @ (episodes.steps >= shortest)
    return Moments(log_scale, gram, cross, c @ errors**2, c.sum(axis=1), returns)


def pooled(parts: Sequence[Moments]) -> Moments:
    log_scale = np.max([part.log_scale for part in parts], axis=0)
    shares = [np.exp(part.log_scale - log_scale) for part in parts]
    fields = zip(*(part[1:] for part in parts), strict=True)
    sums = (sum((share * array.T).T for share, array in zip(shares, field, strict=True)) for field in fields)
    return Moments(log_scale, *map(np.asarray, sums))


def solve(sums: Moments, current: Gaussian, penalty: Floats, anchor: Floats, min_std: Floats) -> Gaussian:
    """A stack of C policies. `penalty` [B] is a ridge on the Gram matrix over Σ c, which pulls k towards `anchor`.

    Where no reward has any weight, the policy stays as it is.
    """
    is_fitted = (sums.mass > 1e-290) & (sums.returns > 1e-290)
    mass = np.where(is_fitted, sums.mass, np.inf)[:, None, None]
    gram, cross = sums.gram / mass, sums.cross / mass
    change = np.linalg.solve(gram + np.diag(penalty), cross + (penalty * (anchor - current.weights)).T)
    change[~is_fitted] = 0.0
    residual = sums.squares / mass[:, 0] - (change * (2 * cross - gram @ change)).sum(axis=1)
    share = np.divide(sums.mass, sums.returns, out=np.zeros_like(sums.mass), where=is_fitted)
    std = np.maximum(np.sqrt(np.maximum(residual, 0.0) * share[:, None]), min_std)
    return Gaussian(current.weights + change.mT, np.where(is_fitted[:, None], std, current.std))
