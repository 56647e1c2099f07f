"""From evidence to trust. Each rule gives one of `doubts`, and an answer is `good` where none finds any.

There is a rule for each kind of evidence: the outcomes of past answers, which every learner but a what-if's has; the
features of the present state; and the waits that a forest has seen. A what-if has only what its fit supplies: an
estimate of its error, the flaws of its imagined rollouts, and how far the present state is from those that it saw.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gvf.learners.kernel import Features, Floats, Indices, in_place_kernel, part
from gvf.learners.outcomes import EVENT_BY_THEN, TIME, has_hard_horizon
from gvf.learners.scoring import doubts
from gvf.learners.scoring.tables import GvfScores, Question

ENOUGH_EVENTS = 10
"""With fewer, a learner that says "never" is right nearly always, and would be called good."""
OVERDUE = 1.5
"""A wait this many times the longest recent one is unlike any that was learned from."""

# With fewer, a learner can beat a constant by luck.
_ENOUGH_OUTCOMES = 30
# An answer that is just a constant would otherwise be `good` and `weak` by turns.
_NEARLY_CONSTANT = 0.98
# Where the outcome hardly varies, an answer that is right to six digits is as good as any.
_NEGLIGIBLE_ERROR = 1e-6
# Ratios are blamed only after this many steps, and this many horizons more. Until then outcomes are few in any case.
_STEPS_FOR_RATIOS = 300.0
_HORIZONS_FOR_RATIOS = 50.0
# Ratios count as all 1 where their sum is this share of their count and of their squares. Rounding would fail at 1.
_ON_POLICY_SHARE = 0.99
# Where less of the samples' weight comes back, the scores are those of the short returns alone, and would mislead.
_LEAST_WEIGHT_BACK = 0.5
# A state is unfamiliar where this share of ‖φ‖² is on features that have been seen fewer than ten times as much.
_UNFAMILIAR_SHARE = 0.05
_VISITS = 10.0
# One huge reading must not make every later value of its feature familiar.
_LARGEST_FIRST_VISIT = 1e6

# A what-if that was fitted to fewer steps cannot estimate its own error well.
_ENOUGH_ROWS = 200
# An error of more than this share of its answers' spread leaves them little better than a constant.
_TOLERATED_ERROR = 0.8
# Answers that are all 0 would otherwise be doubted for their rounding.
_ROUNDING = 1e-12
# The shares of a what-if's returns that may rest on each of `RolloutFlaws` before its answer is withheld, and before it
# is weak. With none allowed, one stray rollout would spoil a whole cell of states.
_UNTRIED_FOR_NONE = 0.25
_INVALID_FOR_NONE = 0.5
_UNTRIED_FOR_WEAK = 0.02
_INVALID_FOR_WEAK = 0.05
_OUTSIDE_FOR_WEAK = 0.25
_UNFINISHED_FOR_WEAK = 0.15
# A state this far outside the range seen, in widths of that range, is still familiar. Each new extreme would not be.
_FAMILIAR_MARGIN = 0.25
# All that a what-if's fit can find.
_DOUBTS_OF_FITS = (
    *(doubts.NONE, doubts.LITTLE_EVIDENCE, doubts.NO_BETTER_THAN_CONSTANT, doubts.SKIPPING, doubts.POOR_MODEL),
    *(doubts.SELDOM_TRIED, doubts.TOO_FAR_AHEAD, doubts.NOT_FITTED, doubts.NEVER_TRIED, doubts.NOT_COMPUTABLE),
)


class SquaredErrors(NamedTuple):
    """The parts of a what-if's estimated squared error, by GVF."""

    bias: Floats
    """What its model is seen to get wrong."""
    uncertainty: Floats
    """What the data leave open."""
    misfit: Floats
    """What is lost between the imagined returns and the answer."""

    def root_of_total(self) -> Floats:
        return np.sqrt(self.bias + self.uncertainty + self.misfit)


class RolloutFlaws(NamedTuple):
    """The share of an imagined return that rests on each, or the mean of that over several."""

    untried: Floats
    """What follows an action that was never taken."""
    outside: Floats
    """What follows one that was seldom taken, or only in other states."""
    unfinished: Floats
    """What was still to come when the rollout was cut off."""
    invalid: Floats
    """1 for a return that is not a number."""


@part
def doubt_from_outcomes(question: Question, gvf: GvfScores) -> int:
    """The one that holds for a GVF in every state."""
    is_too_few = gvf.scores.evidence < _ENOUGH_OUTCOMES
    if not has_hard_horizon(question.outcome) and _are_ratios_too_uneven(gvf, is_too_few):
        return doubts.RATIOS_TOO_UNEVEN
    if question.outcome == TIME and gvf.terminations < ENOUGH_EVENTS:
        return doubts.FEW_EVENTS
    if question.outcome == EVENT_BY_THEN and gvf.events < ENOUGH_EVENTS:
        return doubts.FEW_EVENTS
    if is_too_few:
        return doubts.LITTLE_EVIDENCE
    if not has_hard_horizon(question.outcome):
        return _beside_a_constant(gvf, gvf.count, gvf.error_squares, gvf.return_squares)
    return _beside_a_constant(gvf, gvf.sample_weight, gvf.sample_errors, gvf.sample_squares)


@part
def doubt_of_a_wait(endings: float, waited: float, longest_wait: float) -> int:
    """From how many waits were seen to end, how long this one has lasted, and the longest of late."""
    if endings < ENOUGH_EVENTS:
        return doubts.FEW_ENDINGS
    return doubts.OVERDUE if waited > OVERDUE * longest_wait > 0.0 else doubts.NONE


def doubt_of_a_fit(errors: SquaredErrors, spread: Floats, mean: Floats, rows: int) -> Indices:
    """For what-ifs whose answers have this spread and mean over the states, and were fitted to so many steps."""
    if rows < _ENOUGH_ROWS:
        return np.full(len(spread), doubts.LITTLE_EVIDENCE)
    is_poor = errors.root_of_total() > _TOLERATED_ERROR * spread + _NEGLIGIBLE_ERROR * np.abs(mean) + _ROUNDING
    is_mostly_bias = errors.bias > errors.uncertainty + errors.misfit
    reason = np.where(is_mostly_bias, doubts.POOR_MODEL, doubts.NO_BETTER_THAN_CONSTANT)
    return np.where(is_poor, reason, doubts.NONE)


def doubt_of_rollouts(flaws: RolloutFlaws, of_the_fit: Indices) -> Indices:
    """For the states from which rollouts had these flaws on average. The first case that holds is the reason."""
    cases = {
        doubts.NEVER_TRIED: flaws.untried > _UNTRIED_FOR_NONE,
        doubts.NOT_COMPUTABLE: flaws.invalid > _INVALID_FOR_NONE,
        doubts.SKIPPING: flaws.invalid > _INVALID_FOR_WEAK,
        doubts.LITTLE_EVIDENCE: of_the_fit == doubts.LITTLE_EVIDENCE,
        doubts.SELDOM_TRIED: (flaws.untried > _UNTRIED_FOR_WEAK) | (flaws.outside > _OUTSIDE_FOR_WEAK),
        doubts.TOO_FAR_AHEAD: flaws.unfinished > _UNFINISHED_FOR_WEAK,
    }
    return np.select(list(cases.values()), list(cases), of_the_fit)


def doubt_over_all_cells(flaws: RolloutFlaws, of_the_fit: Indices, by_cell: Indices) -> Indices:
    """The one that holds for a what-if in most states. If some cell of states has an answer, it is at worst weak."""
    doubt = doubt_of_rollouts(flaws, of_the_fit)
    is_partly_answered = (doubt >= doubts.NO_ANSWER) & (by_cell < doubts.NO_ANSWER).any(0)
    weak = np.where(doubt == doubts.NEVER_TRIED, doubts.SELDOM_TRIED, doubts.SKIPPING)
    return np.where(is_partly_answered, weak, doubt)


def doubt_of_a_stored_fit(stored: Indices, has_plant_changed: bool, ignores_seam: NDArray[np.bool_]) -> Indices:
    """What a what-if's fit found, as of now. A damaged snapshot may have a code that stands for no reason."""
    doubt = np.where(np.isin(stored, _DOUBTS_OF_FITS), stored, doubts.NOT_COMPUTABLE)
    doubt = np.where(ignores_seam & (doubt < doubts.NO_ANSWER), doubts.FIT_IGNORES_SEAM, doubt)
    return np.where(has_plant_changed & (doubt == doubts.NONE), doubts.PLANT_CHANGED, doubt)


@part
def doubt_in_a_state(of_its_cell: int, is_missing: bool, outside: float, is_far_from_rollouts: bool) -> int:
    """For a what-if. `outside` is the most that any of its inputs is outside the range seen, in widths of that."""
    if of_its_cell < doubts.NO_ANSWER and is_missing:
        return doubts.MISSING_READING
    if of_its_cell == doubts.NONE and (outside > _FAMILIAR_MARGIN or is_far_from_rollouts):
        return doubts.UNFAMILIAR_STATE
    return of_its_cell


@part
def is_faulty(doubt: Any) -> Any:
    """Whether a value with this doubt, from `Chunk.doubts`, is not to be learned from."""
    return (doubt >= doubts.INPUT_LONG_FAULTY) & (doubt < doubts.INPUT_FAULTY + 1)


@in_place_kernel
def is_unfamiliar(seen: Floats, phi: Features) -> bool:
    """`seen` is each feature's sum of squares over the states learned from."""
    total = new = 0.0
    for k in range(len(phi.indices)):
        square = phi.values[k] * phi.values[k]
        total += square
        new += square * (_VISITS * square > seen[phi.indices[k]])
    return new > _UNFAMILIAR_SHARE * total


@part
def see(seen: Floats, phi: Features) -> None:
    indices, values = phi
    for k in range(len(indices)):
        seen[indices[k]] += min(values[k] * values[k], max(seen[indices[k]], _LARGEST_FIRST_VISIT))


@part
def _are_ratios_too_uneven(gvf: GvfScores, is_too_few: bool) -> bool:
    is_on_policy = _ON_POLICY_SHARE * max(gvf.count, gvf.rho_squares) <= gvf.rho_sum
    has_had_time = gvf.steps > _STEPS_FOR_RATIOS + _HORIZONS_FOR_RATIOS * gvf.horizon_sum / gvf.count
    # Weight that does not come back is that of long returns, which the behaviour never completes.
    return not is_on_policy and has_had_time and (is_too_few or gvf.weight_back < _LEAST_WEIGHT_BACK * gvf.weight_sent)


@part
def _beside_a_constant(gvf: GvfScores, count: float, error_squares: float, outcome_squares: float) -> int:
    negligible = count * (_NEGLIGIBLE_ERROR * gvf.scores.mean_outcome) ** 2
    is_no_better = error_squares > max(_NEARLY_CONSTANT * outcome_squares, negligible, 1e-100)
    return doubts.NO_BETTER_THAN_CONSTANT if is_no_better else doubts.NONE
