"""How a search draws and edits plans, which are [plans, steps, action size]. They keep to the actions tried."""

from typing import NamedTuple

import numpy as np

from gvf.learners.control import constants
from gvf.learners.kernel import Floats, Indices
from gvf.learners.model.states import Mask
from gvf.learners.model.tried import Levels, Region, Tried

_GOLDEN = (5**0.5 - 1) / 2


class Edits(NamedTuple):
    """Each changes a stretch of a plan, or trades between that and a second one, such as to heat earlier."""

    first: Mask
    second: Mask
    """[edits, steps]. The second is empty unless it is a trade."""
    shifts: Indices
    """[edits, 1]: how much later the second is."""


class DiscreteMoves(NamedTuple):
    levels: Levels

    def steady(self, rng: np.random.Generator) -> Floats:
        """[plans, action size]: actions that are worth holding throughout."""
        return self.levels.positions[:, None]

    def drawn(self, elites: Floats | None, blocks: int, rng: np.random.Generator) -> Floats:
        """Plans like these, or of any sort."""
        shape = constants.PLANS, blocks
        anything = rng.choice(self.levels.positions, shape)
        if elites is None:
            return anything[..., None]
        alike = elites[rng.integers(len(elites), size=shape), np.arange(blocks), 0]
        return np.where(rng.random(shape) < constants.LEAST_SHARE, anything, alike)[..., None]

    def edited(self, plan: Floats, edits: Edits, rng: np.random.Generator) -> Floats:
        sources = np.arange(len(plan)) + np.where(edits.first, edits.shifts, edits.second * -edits.shifts)
        traded = plan[sources.clip(0, len(plan) - 1), 0]
        changed = np.where(edits.first, rng.choice(self.levels.positions, edits.shifts.shape), plan[:, 0])
        return np.where(edits.second.any(1, keepdims=True), traded, changed)[..., None]

    def merged(self, plan: Floats, edited: Floats, onto: Floats) -> Floats:
        """Makes all these edits of one plan to another. Where they overlap, the first prevails."""
        is_changed = (edited != plan).any(2)
        return np.where(is_changed.any(0)[:, None], edited[is_changed.argmax(0), np.arange(len(plan))], onto)

    def blended(self, plan: Floats, other: Floats, shares: Floats) -> Floats:
        """`shares` is [plans, steps, 1]: how much of the other each takes, in steps that are evenly spread."""
        return np.where(shares > (np.arange(len(plan))[:, None] * _GOLDEN + 0.5) % 1, other, plan)

    def nearest(self, plans: Floats) -> Floats:
        return np.where(self.levels.is_outside(plans)[..., None], self.levels.positions[0], plans)


class ContinuousMoves(NamedTuple):
    region: Region

    def steady(self, rng: np.random.Generator) -> Floats:
        """The centre, and others from near it to the very edge."""
        sizes = np.linspace(0, 2 * constants.FIRST_SPREAD, constants.PLANS // 2)[:, None]
        directions = rng.standard_normal((len(sizes), len(self.region.centre)))
        directions /= np.sqrt((directions**2).mean(1, keepdims=True))
        return self.nearest(self.region.centre + sizes * directions @ self.region.shape)

    def drawn(self, elites: Floats | None, blocks: int, rng: np.random.Generator) -> Floats:
        shape = self.region.shape
        noise = rng.standard_normal((constants.PLANS, blocks + 1, len(shape)))
        # Neighbours share half of their noise, since a plant follows a slow change further than a quick one.
        noise = (noise[:, 1:] + noise[:, :-1]) / np.sqrt(2)
        if elites is None:
            return self.nearest(self.region.centre + constants.FIRST_SPREAD * noise @ shape)
        mean = elites.mean(0)
        weights = rng.standard_normal((constants.PLANS, len(elites))) / np.sqrt(len(elites))
        return self.nearest(mean + np.tensordot(weights, elites - mean, 1) + constants.LEAST_SPREAD * noise @ shape)

    def edited(self, plan: Floats, edits: Edits, rng: np.random.Generator) -> Floats:
        count, size = len(edits.first), plan.shape[1]
        least, most = np.log(constants.EDIT_SIZES)
        sizes = np.exp(rng.uniform(least, most, (count, 1)))
        # Half of the edits move one action alone. Among many, a gain in one would be lost in the others.
        is_moved = (rng.random((count, 1)) < 0.5) | (rng.integers(size, size=(count, 1)) == np.arange(size))
        changes = sizes * rng.standard_normal((count, size)) * is_moved @ self.region.shape
        given_back = rng.lognormal(0.0, constants.UNEVEN_TRADES, (count, 1))
        return self.nearest(plan + changes[:, None] * (edits.first - given_back * edits.second)[..., None])

    def merged(self, plan: Floats, edited: Floats, onto: Floats) -> Floats:
        """Edits that overlap often mend the same fault, so together they count for less."""
        changes = edited - plan
        changes = changes[(edited != onto).any((1, 2))]
        return self.nearest(onto + changes.sum(0) / np.sqrt(np.maximum((changes != 0).sum(0), 1)))

    def blended(self, plan: Floats, other: Floats, shares: Floats) -> Floats:
        return self.nearest(plan + shares * (other - plan))

    def nearest(self, plans: Floats) -> Floats:
        return self.region.pulled_in(plans)


def moves_in(tried: Tried) -> DiscreteMoves | ContinuousMoves:
    return DiscreteMoves(tried) if isinstance(tried, Levels) else ContinuousMoves(tried)
