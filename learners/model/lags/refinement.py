"""Fits the chosen terms to errors over many steps, and no longer to those of one step alone.

Least squares on single steps is misled by a sensor's noise, and by what the terms cannot express. So the model's own
replays become further rows of its regression: a Gauss-Newton step. A weight moves a replay by its term, filtered by the
reading's typical response to a nudge. The result is kept only if it replays held-out stretches clearly better.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from gvf.learners.kernel import Floats, Indices
from gvf.learners.model.algebra import add_products
from gvf.learners.model.constants import BLOCK_ROWS
from gvf.learners.model.lags import constants
from gvf.learners.model.lags.channels import Tape
from gvf.learners.model.lags.cholesky import decomposed, weights_of
from gvf.learners.model.lags.inputs import correlations, spectrum
from gvf.learners.model.lags.problem import ALL_ROWS, Block, Choice, Problem, Stretches, without_each
from gvf.learners.model.lags.rivals import Regression


def refined(regression: Regression) -> Regression:
    problem = regression.problem
    if not len(problem.moved):
        return regression
    if _is_under_feedback(regression):
        return replace(regression, is_under_feedback=True)
    regression = _shrunk(regression)
    lessons = problem.stretches(2 * constants.REPLAYS)
    for _ in range(constants.ROUNDS):
        choices = regression.choices | _step(regression, lessons)
        losses = problem.losses(choices)
        if not losses.mean() < regression.losses.mean() - constants.MARGIN:
            break
        regression = replace(regression, choices=choices, losses=losses)
    return regression


def _is_under_feedback(regression: Regression) -> bool:
    """Whether actions react to the plant's surprises. A replay's actions then tell of the noise that it is to meet, and
    a wrong model that has learned the controller's habits replays better than the true one.
    """
    problem, most = regression.problem, constants.REPLAYED_STEPS
    is_action = np.isin(problem.channels["column"], problem.training.data.layout.action_columns)
    actions = [spectrum(series, most) for series in problem.tape.z[problem.places][:, is_action].T]
    if not actions:
        return False
    errors = regression.residuals[:, problem.moved["output"]]
    surprises = (spectrum(series, most, order=0) for series in errors.T)
    # A reaction may be spread over many steps, so correlations are summed up to each lag.
    sums = [correlations(surprise, np.array(actions), most)[:, 1:].cumsum(1) for surprise in surprises]
    strongest = (np.abs(sums) / np.sqrt(np.arange(1, most))).max()
    return bool(strongest > constants.FEEDBACK_SIGNIFICANCE)


def _shrunk(regression: Regression) -> Regression:
    """Under the strongest ridge that costs next to nothing. Large weights may run away under a new plan."""
    problem, best, least = regression.problem, regression, regression.losses
    for ridge in constants.RIDGES:
        choices = regression.choices | {
            output: _solved(problem.block_of[output], output, regression.choices[output].used, ridge)
            for output in problem.moved["output"].tolist()
        }
        losses = problem.losses(choices)
        if not (losses - least).mean() < constants.MARGIN:
            break
        best, least = Regression(problem, choices, losses, ridge), np.minimum(least, losses)
    return best


def _step(regression: Regression, lessons: Stretches) -> dict[int, Choice]:
    problem, choices = regression.problem, regression.choices
    table = problem.table({output: choices[output] for output in problem.moved["output"].tolist()})
    by_all = lessons._replace(sets=np.full_like(lessons.sets, ALL_ROWS))
    paths = problem.replayed(table, by_all)
    tape = _tape_of(problem, lessons, paths)
    some = slice(None, None, len(problem.moved) + 1)  # Each output is nudged in turn, so with more there are fewer.
    few, unnudged = Stretches(by_all.places[some].copy(), by_all.sets[some].copy(), by_all.real[some]), paths[some]
    found = {}
    for j, one in enumerate(problem.moved):
        nudged = problem.moved.copy()
        nudged["nudge"][j] = constants.NUDGE
        response = np.median((problem.replayed(table, few, nudged) - unnudged)[:, :, j], axis=0) / constants.NUDGE
        block, choice = problem.block_of[one.output], choices[one.output]
        errors = (paths - lessons.real)[:, :, j] / one.scale
        terms = _terms_by_stretch(problem, block, choice, tape, paths.shape[1])
        more = _sums_of_replays(terms, errors, response, choice, lessons) * block.sums[ALL_ROWS, 0, 0]
        found[int(one.output)] = _solved(block, int(one.output), choice.used, regression.ridge, more)
    return found


def _tape_of(problem: Problem, lessons: Stretches, paths: Floats) -> Tape:
    """Each stretch's real past, and then its replay. The places are those of the replayed steps."""
    count, steps, _ = paths.shape
    offsets = np.arange(-problem.reach, steps)
    places = lessons.places[:, None] + np.maximum(offsets, -problem.tape.ages[lessons.places, None])
    z = problem.tape.z[np.minimum(places, len(problem.tape.z) - 1)]
    z[:, problem.reach + 1 :, problem.moved["channel"]] = paths[:, :-1]
    ages = np.tile(np.arange(len(offsets)), count)
    return Tape(z.reshape(len(ages), -1), ages, np.flatnonzero(ages >= problem.reach))


def _terms_by_stretch(problem: Problem, block: Block, choice: Choice, tape: Tape, steps: int) -> Iterator[Floats]:
    """[steps, terms] for each. A few at a time stay in the cache."""
    together = steps * max(BLOCK_ROWS // steps, 1)
    for first in range(0, len(tape.places), together):
        terms = problem.design(block.library, choice.used, tape.places[first : first + together], tape)
        yield from terms.reshape(-1, steps, len(choice.used))


def _sums_of_replays(
    terms: Iterable[Floats], errors: Floats, response: Floats, choice: Choice, lessons: Stretches
) -> Floats:
    """[sets, terms + 1, terms + 1], weighted to count as one row in all."""
    (count, steps), size = errors.shape, len(choice.used)
    ahead = np.array([step for step in constants.REFINED_STEPS if step <= steps])
    since = ahead - 1 - np.arange(steps)[:, None]
    filters = np.where(since >= 0, response[since], 0.0)
    by_stretch = np.zeros((count, len(ahead), size))
    for total, own in zip(by_stretch, terms, strict=True):
        add_products(total, filters, own, False)
    slopes = by_stretch.swapaxes(0, 1)
    errors = errors[:, ahead - 1].T
    wanted = (slopes * choice.weights[ALL_ROWS]).sum(2) - errors
    sizes = np.sqrt(np.nansum(errors**2, axis=1) / np.maximum(np.isfinite(errors).sum(1), 1)) + np.finfo(float).tiny
    scales = sizes[0] / sizes * np.sqrt(np.diff(ahead, prepend=0) / (ahead[-1] * count))
    rows = np.where(np.isnan(errors)[:, :, None], 0.0, np.dstack([slopes, wanted])) * scales[:, None, None]
    sums = np.zeros((constants.FOLDS, size + 1, size + 1))
    for fold, total in enumerate(sums):
        own = np.ascontiguousarray(rows[:, lessons.sets == fold].reshape(-1, size + 1))
        add_products(total, own, own, True)
    return without_each(sums)


def _solved(block: Block, output: int, used: Indices, ridge: float, more: Floats | float = 0.0) -> Choice:
    """`more` are the sums of further rows."""
    columns = np.append(used, block.library.seen + np.flatnonzero(block.outputs == output))
    uppers = (decomposed(sums, len(used)) for sums in block.with_ridge(columns, ridge, block.outputs == output) + more)
    return Choice(used, np.array([weights_of(upper)[:, 0] for upper in uppers]))
