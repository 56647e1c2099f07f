"""How far the model misses at each step ahead, measured by replaying stretches that it has not seen."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gvf.learners.circles import differences
from gvf.learners.kernel import Floats, Indices
from gvf.learners.model import constants
from gvf.learners.model.experience import Experience
from gvf.learners.model.lags.constants import ROWS_FOR_INPUTS, SCALE_BINS, SHORT_PAST
from gvf.learners.model.lags.pace import Pace, pace_of
from gvf.learners.model.lags.rivals import best_rivals
from gvf.learners.model.lags.scales import Scale, Scales, binned, means, scales_of
from gvf.learners.model.lags.served import Lags
from gvf.learners.model.roll import replay_unseen
from gvf.learners.model.simulator import Simulator
from gvf.learners.model.states import Mask
from gvf.learners.scoring.intervals import MISS_RATE, NORMAL_REACH


class Bands(NamedTuple):
    """The tables are [steps replayed, values]."""

    reach: Floats
    """How far nine errors in ten reach, beyond what the noise of the ensemble's own paths accounts for."""
    errors: NDArray[np.float32]
    """[steps replayed, replays, values]: what came less what was expected, for the first steps. Where a stretch has
    broken off, another stands in. The steps of a driven value are those of a pace of 1."""
    usual: Floats
    """How far nine in ten of those errors reach from their mean, by the real steps."""
    is_poor: Mask
    """Whether the errors are clearly larger than a constant's."""
    spread: Floats
    """By value: its standard deviation."""
    has_settled: Mask
    """By value: whether its errors have stopped growing, so that they hold for later steps too."""
    past_needed: int
    """With fewer of a stream's steps, its errors are clearly larger."""
    bare: Lags
    bare_until: int
    """A rival that looks at the present alone, and the length of past below which it does better."""
    pace: Pace | None
    scales: Scales
    steep: list[Scale]
    """For a measurement that the ensemble serves, by its expected value: how many times as far as `usual` its errors
    reach there, or 0 where that is not clearly further. A curve such as pH magnifies every error where it is steep."""

    def over(self, steps: int) -> tuple[Floats, Mask, Mask]:
        """For a plan: `reach`, `is_poor`, and whether each step is beyond what is known of the errors."""
        ahead = np.arange(steps)
        is_beyond = (ahead[:, None] >= len(self.reach)) & ~self.has_settled
        last = np.minimum(ahead, len(self.reach) - 1)
        growth = np.where(is_beyond, np.sqrt((ahead[:, None] + 1) / len(self.reach)), 1.0)
        return self.reach[last] * growth, self.is_poor[last], is_beyond


def bands_of(held_out: Simulator, rng: np.random.Generator) -> Bands:
    assert held_out.lags is not None
    data, regression = held_out.data, held_out.lags.regression
    layout, places = data.layout, regression.problem.places
    starts = data.order[places[np.linspace(0, len(places) - 1, min(constants.BAND_REPLAYS, len(places))).astype(int)]]
    longest = int(np.clip(len(data.usable) // constants.ROWS_PER_BAND_STEP, 1, constants.LONGEST_BAND))
    stretches = data.stretches(starts, longest)
    stretches = stretches[: np.count_nonzero((stretches >= 0).mean(1) >= constants.LEAST_GOING)]
    draws = constants.BAND_DRAWS if held_out.is_random else 1

    reach, squares = np.zeros((2, len(stretches), layout.values))
    kept = np.zeros((min(len(stretches), constants.LONGEST_CHOICE), len(starts), layout.values), np.float32)
    for step in replay_unseen(held_out, stretches, draws, rng, is_quiet=draws == 1, is_known=layout.is_told):
        rows = stretches[step.number]
        errors = differences(step.after.reshape(draws, len(rows), -1), data.after[rows], layout.periods)[:, rows >= 0]
        errors = np.nan_to_num(errors)
        if step.number < len(kept):
            kept[step.number] = -np.resize(errors.mean(0), kept.shape[1:])
            kept[step.number, rows >= 0] = -errors.mean(0)
        misses, noise = np.abs(errors.mean(0)), errors.var(0, ddof=draws > 1).mean(0) * (1 + 1 / draws)
        reach[step.number] = reach_of(misses) ** 2 - NORMAL_REACH**2 * noise
        of_mean, of_draws = (misses**2).mean(0) - noise / (draws + 1), (errors**2).mean((0, 1))
        # A true model's single draws miss by √2 times what their mean does. Noise beyond that is the model's fault.
        squares[step.number] = np.maximum(of_mean, of_draws / 2)

    spread = np.nan_to_num(data.after[data.usable].std(0))
    _, second, _, last = (part.sum(0) / max(len(part), 1) for part in np.array_split(squares, 4))
    # A controller keeps its signal nearly constant, which says nothing of what a constant would do under a plan.
    is_worse = _running_mean(squares) > (constants.POOR_SHARE * spread) ** 2 + constants.TINY
    bare, is_served = best_rivals(regression.problem, [1]), held_out.lags.is_served
    needed = regression.past_needed(is_served, regression.losses + np.log(SHORT_PAST))
    usual = reach_of(np.abs(kept - kept.mean(1, keepdims=True)).swapaxes(0, 1))
    allowed = constants.AS_GOOD * usual[0, regression.problem.training.outputs]
    is_as_good = is_served | (reach_of(np.abs(regression.residuals)) <= allowed)
    drawn = regression.problem.training.outputs[regression.problem.may_serve & ~is_served].tolist()
    steep = [_steep(value, kept[..., value], usual[:, value], data, stretches[: len(kept)]) for value in drawn]
    if pace := pace_of(regression, is_served):
        rows = stretches[: len(kept), :, None]
        kept = pace.evened(kept, np.where(rows >= 0, data.states[rows, pace.drives], np.nan))
    return Bands(
        reach=np.sqrt(np.maximum(reach, 0.0)),
        errors=kept,
        usual=usual,
        is_poor=is_worse & (not regression.is_under_feedback),
        spread=spread,
        has_settled=(last <= constants.SETTLED_GROWTH**2 * second) & (len(squares) >= constants.LEAST_TO_SETTLE),
        past_needed=needed,
        bare=replace(held_out.lags, regression=bare),
        bare_until=min(regression.past_needed(is_served, regression.problem.losses(bare.choices, 0)), needed),
        pace=pace,
        scales=scales_of(regression, is_served, is_as_good, held_out.predicts),
        steep=[one for one in steep if one.sizes.any()],
    )


def _steep(value: int, errors: NDArray[np.float32], usual: Floats, data: Experience, stretches: Indices) -> Scale:
    steps, replays = np.nonzero((stretches >= 0) & (usual[:, None] > 0))
    if not len(steps):
        return Scale(value, value, np.zeros(1), np.zeros(1))
    steps, replays = (one[:: 1 + len(one) // ROWS_FOR_INPUTS] for one in (steps, replays))
    expected = data.after[stretches[steps, replays], value] - errors[steps, replays]
    misses, bins = np.abs(errors[steps, replays]) / usual[steps], binned(expected, SCALE_BINS)
    sizes = np.array([reach_of(misses[bins == k]) for k in range(bins.max() + 1)])
    return Scale(value, value, means(expected, bins), np.where(sizes > constants.STEEP, sizes, 0.0))


def reach_of(misses: Floats) -> Floats:
    """How far nine in ten go, along the first axis."""
    rank = min(int((1 - MISS_RATE) * (len(misses) + 1)), len(misses) - 1)
    return np.asarray(np.partition(misses, rank, axis=0)[rank], np.float64)


def _running_mean(table: Floats) -> Floats:
    """Over the last few steps, with zeros before the first."""
    sums = np.pad(table, ((constants.POOR_STEPS, 0), (0, 0))).cumsum(0)
    return np.asarray((sums[constants.POOR_STEPS :] - sums[: -constants.POOR_STEPS]) / constants.POOR_STEPS)
