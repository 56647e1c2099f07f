"""From evidence to trust. Each rule gives one of `doubts`, and an answer is `good` where none finds any.

There is a rule for each kind of evidence: the outcomes of past answers, which every learner but a what-if's has; the
features of the present state; and the waits that a forest has seen. A what-if has only what its fit supplies: an
estimate of its error, the flaws of its imagined rollouts, and how far the present state is from those that it saw.
Whether the data can tell what its actions do is decided by `is_left_open`, as it is for a plan.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gvf.learners.kernel import Features, Floats, Indices, in_place_kernel, part
from gvf.learners.outcomes import EVENT_BY_THEN, TIME, has_hard_horizon
from gvf.learners.scoring import doubts
from gvf.learners.scoring.intervals import NORMAL_REACH
from gvf.learners.scoring.tables import GvfScores, Question

Mask = NDArray[np.bool_]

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
_UNFINISHED_FOR_WEAK = 0.15
# A state this far outside the range seen, in widths of that range, is still familiar. Each new extreme would not be.
_FAMILIAR_MARGIN = 0.25
# An answer is left open where other models reach this many times as far as its interval would without them. With less,
# the uncertainty of any finite log would do.
_MOST_DOUBT = 2.0
# All that a what-if's fit can find.
_DOUBTS_OF_FITS = (
    *(doubts.NONE, doubts.LITTLE_EVIDENCE, doubts.NO_BETTER_THAN_CONSTANT, doubts.SKIPPING, doubts.POOR_MODEL),
    *(doubts.SELDOM_TRIED, doubts.TOO_FAR_AHEAD, doubts.NOT_FITTED, doubts.NEVER_TRIED, doubts.NOT_COMPUTABLE),
    doubts.SHORT_PAST,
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
    unfinished: Floats
    """What was still to come when the rollout was cut off."""
    invalid: Floats
    """1 for a return that is not a number."""


class PlanFindings(NamedTuple):
    """Each is for all plans, by step, or [plans, steps]."""

    is_untried: Mask
    is_invalid: Mask
    of_readings: Floats
    of_stream: float
    rows: int
    is_open: Mask
    is_poor: Mask
    is_beyond: Mask


@part
def doubt_from_outcomes(question: Question, gvf: GvfScores) -> int:
    """The one that holds for a GVF in every state."""
    is_too_few = gvf.scores.evidence + gvf.earlier_evidence < _ENOUGH_OUTCOMES
    if not has_hard_horizon(question.outcome) and _are_ratios_too_uneven(gvf, is_too_few):
        return doubts.RATIOS_TOO_UNEVEN
    if question.outcome == TIME and gvf.terminations < ENOUGH_EVENTS:
        return doubts.FEW_EVENTS
    if question.outcome == EVENT_BY_THEN and gvf.events < ENOUGH_EVENTS:
        return doubts.FEW_EVENTS
    if is_too_few:
        return doubts.LITTLE_EVIDENCE
    if gvf.scores.evidence < _ENOUGH_OUTCOMES:  # So few outcomes hardly vary, and a constant would seem to win.
        return doubts.NONE
    if not has_hard_horizon(question.outcome):
        return _beside_a_constant(gvf, gvf.count, gvf.error_squares, gvf.return_squares)
    return _beside_a_constant(gvf, gvf.sample_weight, gvf.sample_errors, gvf.sample_squares)


@part
def doubt_of_a_wait(endings: float, waited: float, longest_wait: float) -> int:
    """From how many waits were seen to end, how long this one has lasted, and the longest of late."""
    if endings < ENOUGH_EVENTS:
        return doubts.FEW_ENDINGS
    return doubts.OVERDUE if waited > OVERDUE * longest_wait > 0.0 else doubts.NONE


def deviation_of(strays: Floats, axis: int | tuple[int, ...]) -> Floats:
    """From how far other models' answers strayed. Their mean size is taken, or one that met a wall would decide."""
    return np.asarray(np.sqrt(np.pi / 2) * np.abs(strays).mean(axis))


def is_left_open(deviation: Floats, reach: Floats, negligible: Floats) -> Mask:
    """The one rule for what-ifs and plans: another model that fits the data as well would give another answer.

    `reach` is half of the interval that the noise and the model's measured errors alone would give.
    """
    return np.asarray(~(openness(deviation, reach, negligible) <= 1))


def openness(deviation: Floats, reach: Floats, negligible: Floats) -> Floats:
    """How far other models reach, over the most that `is_left_open` lets pass."""
    return np.asarray(NORMAL_REACH * deviation / (_MOST_DOUBT * reach + negligible + _ROUNDING))


def doubt_of_a_stream(is_stranger: bool, is_unlike_model: bool) -> int:
    return doubts.UNKNOWN_STREAM if is_stranger else doubts.PLANT_CHANGED if is_unlike_model else doubts.NONE


def doubt_of_plans(found: PlanFindings) -> Floats:
    """[plans, steps]. Each step rests on those before it, so a doubt lasts, unless one that withholds follows it."""
    cases: list[tuple[Mask | bool, Floats | float]] = [
        (found.of_readings >= doubts.NO_ANSWER, found.of_readings),
        (found.is_untried, doubts.NEVER_TRIED),
        (found.is_invalid, doubts.NOT_COMPUTABLE),
        (found.of_readings > 0, found.of_readings),
        (found.rows < _ENOUGH_ROWS, doubts.LITTLE_EVIDENCE),
        (found.of_stream != doubts.NONE, found.of_stream),
        (found.is_open, doubts.SELDOM_TRIED),
        (found.is_poor, doubts.POOR_MODEL),
        (found.is_beyond, doubts.TOO_FAR_AHEAD),
    ]
    doubt = np.zeros(found.is_open.shape)
    for holds_here, code in reversed(cases):
        doubt = np.where(holds_here, code, doubt)
    for least in (doubts.NONE + 1, doubts.NO_ANSWER):
        holds = doubt >= least
        first = np.take_along_axis(doubt, holds.argmax(1)[:, None], axis=1)
        is_kept = (doubt >= doubts.NO_ANSWER) & (least < doubts.NO_ANSWER)
        doubt = np.where(np.logical_or.accumulate(holds, axis=1) & ~is_kept, first, doubt)
    return doubt


def doubt_of_a_fit(errors: SquaredErrors, spread: Floats, mean: Floats, rows: int) -> Indices:
    """For what-ifs whose answers have this spread and mean over the states, and were fitted to so many steps."""
    if rows < _ENOUGH_ROWS:
        return np.full(len(spread), doubts.LITTLE_EVIDENCE)
    is_poor = errors.root_of_total() > _TOLERATED_ERROR * spread + _NEGLIGIBLE_ERROR * np.abs(mean) + _ROUNDING
    is_mostly_bias = errors.bias > errors.uncertainty + errors.misfit
    reason = np.where(is_mostly_bias, doubts.POOR_MODEL, doubts.NO_BETTER_THAN_CONSTANT)
    return np.where(is_poor, reason, doubts.NONE)


def doubt_of_rollouts(flaws: RolloutFlaws, is_open: Mask, of_the_fit: Indices) -> Indices:
    """For the states from which rollouts had these flaws on average. The first case that holds is the reason."""
    cases = {
        doubts.NEVER_TRIED: flaws.untried > _UNTRIED_FOR_NONE,
        doubts.NOT_COMPUTABLE: flaws.invalid > _INVALID_FOR_NONE,
        doubts.SKIPPING: flaws.invalid > _INVALID_FOR_WEAK,
        doubts.LITTLE_EVIDENCE: of_the_fit == doubts.LITTLE_EVIDENCE,
        doubts.SELDOM_TRIED: (flaws.untried > _UNTRIED_FOR_WEAK) | is_open,
        doubts.TOO_FAR_AHEAD: flaws.unfinished > _UNFINISHED_FOR_WEAK,
    }
    return np.select(list(cases.values()), list(cases), of_the_fit)


def doubt_over_all_cells(flaws: RolloutFlaws, is_open: Mask, of_the_fit: Indices, by_cell: Indices) -> Indices:
    """The one that holds for a what-if in most states. If some cell of states has an answer, it is at worst weak."""
    doubt = doubt_of_rollouts(flaws, is_open, of_the_fit)
    is_partly_answered = (doubt >= doubts.NO_ANSWER) & (by_cell < doubts.NO_ANSWER).any(0)
    weak = np.where(doubt == doubts.NEVER_TRIED, doubts.SELDOM_TRIED, doubts.SKIPPING)
    return np.where(is_partly_answered, weak, doubt)


def doubt_of_a_stored_fit(stored: Indices, of_stream: int, ignores_seam: Mask) -> Indices:
    """What a what-if's fit found, as of now. A damaged snapshot may have a code that stands for no reason."""
    doubt = np.where(np.isin(stored, _DOUBTS_OF_FITS), stored, doubts.NOT_COMPUTABLE)
    doubt = np.where(ignores_seam & (doubt < doubts.NO_ANSWER), doubts.FIT_IGNORES_SEAM, doubt)
    return np.where((doubt < doubts.NO_ANSWER) & (of_stream != doubts.NONE), of_stream, doubt)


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
