"""Other models that fit the data as well: draws from the posterior of *all* terms, whether they were chosen or not.

With a normal prior of deviations s, and one-step errors of variance σ², a draw changes an output's weights by

    δw ~ N(0, (XᵀX/σ² + diag(1/s²))⁻¹)

That is tiny along whatever the data have varied, and as large as the prior along whatever they have not: two valves
that only ever moved together, a level that was never tried, a valve that only followed its controller.

Where the actions were varied freely, the data can also show that an output does without older lags, without bends,
without a signal that is known ahead, or without all the other signals. Most of the doubt that would come from those is
then dropped.
"""

from typing import NamedTuple

import numpy as np

from gvf.learners.kernel import Floats, Indices
from gvf.learners.model.jobs import safe_point
from gvf.learners.model.lags import constants
from gvf.learners.model.lags.channels import READING, TOLD
from gvf.learners.model.lags.cholesky import decomposed, solved, weights_of
from gvf.learners.model.lags.leans import leans_of, with_lean
from gvf.learners.model.lags.library import DRIVEN, LINEAR
from gvf.learners.model.lags.overlap import Overlap, overlap_of
from gvf.learners.model.lags.problem import ALL_ROWS, Block, Choice, Problem
from gvf.learners.model.lags.rivals import Regression
from gvf.learners.model.lags.terms import ONE, Table, without_repeats
from gvf.learners.model.states import Mask
from gvf.learners.records import Records


class Variations(NamedTuple):
    table: Table
    """Each set is one draw of δw."""
    overlap: Overlap
    of_novelty: Floats
    """[draws, outputs]: what a novel action adds to a step."""


def variations(regression: Regression, is_served: Mask, noise: Floats, rng: np.random.Generator) -> Variations:
    """An output's σ is what all the terms leave, or the `noise` that the ensemble leaves if that is less."""
    problem, draws = regression.problem, {}
    of_novelty = np.zeros(len(noise))
    for block in problem.blocks:
        sums, natures, seen = block.sums[ALL_ROWS], block.library.natures, block.library.seen
        typical = block.typical
        of_novelty[block.outputs] = constants.PRIOR * typical
        slopes, bends, is_excited = _slopes(block), _bends(block), _is_excited(block, problem)
        for k, output in enumerate(block.outputs.tolist()):
            safe_point()
            bent = (natures["bent"] > 0) * bends[natures["bent"], k] + constants.BEND_SHARE * np.abs(
                slopes[natures["bent"], k]
            )
            priors = natures["prior"] * typical[k] + bent
            sigma = max(min(np.sqrt(block.noise[k]), noise[output]), constants.LEAST_NOISE * typical[k])
            if regression.is_driven[output]:
                terms = needed = _beside_driven(natures)
            else:
                terms = np.flatnonzero(~_is_idle(block, k, problem)) if is_excited else np.arange(len(priors))
                needed = _needed(block, k, regression, bends[0, k] > 0) if is_excited else terms
            rows = constants.BENT_EVIDENCE if bends[0, k] > constants.CLEAR_BEND * sigma else constants.MOST_EVIDENCE
            known = terms[terms < seen]
            # In units of the priors, where no pivot is below 1.
            scaled = priors[known] / (sigma or 1.0)
            evidence = sums[np.ix_(known, known)] * min(rows / sums[0, 0], 1.0)
            precision = evidence * np.outer(scaled, scaled) + np.eye(len(known))
            drawn = _drawn(precision, len(terms), np.flatnonzero(np.isin(known, needed)), rng)
            draws[output] = Choice(terms, drawn.T * priors[terms])
    table = problem.table(draws, constants.DRAWS)
    # Beyond the data only the outermost hinges speak. A cube that hardly shows in the data would be huge out there.
    factors = table.factors
    is_core = np.isfinite(factors["low"]) & np.isfinite(factors["high"]) & (factors["low"] < 0)
    room = (factors["high"] - factors["low"])[is_core] / 3
    factors["low"][is_core] += room
    factors["high"][is_core] -= room
    for lean in leans_of(regression, is_served):
        table = with_lean(table, lean, _normal(1, rng)[0])
    return Variations(without_repeats(table), overlap_of(problem.training), _normal(len(noise), rng).T * of_novelty)


def _beside_driven(natures: Records) -> Indices:
    """The terms that a driven output is doubted for. With all of them, its twins would run off at rest."""
    return np.flatnonzero((natures["sort"] >= DRIVEN) | ((natures["sort"] == LINEAR) & (natures["lag"] == 0)))


def _drawn(precision: Floats, terms: int, needed: Indices, rng: np.random.Generator) -> Floats:
    """[terms, draws]. The `precision` is that of the first terms, since the others are 0 on all the data."""
    drawn, seen = _normal(terms, rng), len(precision)
    drawn[:seen] = solved(decomposed(precision, seen, 0.0), drawn[:seen])
    if len(needed) < seen:
        upper = decomposed(precision[np.ix_(needed, needed)], len(needed), 0.0)
        drawn[:seen] *= constants.NEEDLESS_SHARE
        drawn[needed] += solved(upper, _normal(len(needed), rng))
    return drawn


def _normal(terms: int, rng: np.random.Generator) -> Floats:
    """[terms, draws]. Each term's are scaled to a variance of just 1, since the doubt often hangs on a single one."""
    normal = rng.standard_normal((terms, constants.DRAWS))
    return np.asarray(normal / np.sqrt((normal**2).mean(1, keepdims=True)))


def _needed(block: Block, k: int, regression: Regression, is_bent: bool) -> Indices:
    """The terms that the block's output k has not been seen to do without."""
    library, output = block.library, int(block.outputs[k])
    lags = library.natures["lag"][: library.seen]
    is_needed = lags <= lags[regression.choices[output].used].max(initial=constants.REACHES[0] - 1)
    factors = library.terms[: library.seen].view(np.int64).reshape(-1, 3)
    channels, own = library.factors["channel"][factors], regression.problem.own[output]
    if not is_bent:  # An action may still bend between its levels, where the data could not show it.
        is_of_readings = ((factors != ONE) & (regression.problem.channels["role"][channels] == READING)).any(1)
        is_needed &= (library.natures["sort"][: library.seen] == LINEAR) | ~is_of_readings
    if _is_left_alone(block, k, own):
        is_needed &= ((factors == ONE) | (channels == own)).all(1)
    return np.flatnonzero(is_needed)


def _is_excited(block: Block, problem: Problem) -> bool:
    """Whether each action has had surprises of its own, which nothing else explains."""
    library, sums = block.library, block.sums[ALL_ROWS]
    linear = np.flatnonzero(library.natures["sort"] == LINEAR)
    factors = library.factors[library.terms["a"][linear]]
    is_action = np.isin(problem.channels["column"], problem.training.data.layout.action_columns)
    is_present = (linear > 0) & is_action[factors["channel"]] & (factors["middle"] == 0)
    order = linear[np.argsort(is_present, kind="stable")]
    surprises = decomposed(sums[np.ix_(order, order)], len(order)).diagonal()[np.sort(is_present)] ** 2
    return bool((surprises > constants.LEAST_SURPRISES).all())


def _is_left_alone(block: Block, k: int, own: int) -> bool:
    """Whether the block's output k, like the weather, is seen to depend on nothing but its own channel."""
    library, sums = block.library, block.sums[ALL_ROWS]
    linear = np.flatnonzero(library.natures["sort"] == LINEAR)
    is_own = (library.factors["channel"][library.terms["a"][linear]] == own) | (linear == 0)
    others = linear[~is_own & (library.natures["lag"][linear] < constants.REACHES[0])]
    order = np.concatenate([linear[is_own], others, [library.seen + k]])
    explained = decomposed(sums[np.ix_(order, order)], len(order) - 1)[:, -1] ** 2
    left = (sums[order[-1], order[-1]] - explained.sum()) / max(sums[0, 0] - len(order), 1)
    return _is_by_chance(explained[is_own.sum() :], left)


def _is_idle(block: Block, k: int, problem: Problem) -> Mask:
    """By term: whether it reads a signal that is known ahead and adds nothing to the output k, such as a price.

    Its plain term is kept, since its effect may only have been too small to show in the range that was seen.
    """
    library, channels = block.library, problem.channels
    factors, natures = library.terms.view(np.int64).reshape(-1, 3), library.natures
    is_idle = np.zeros(len(factors), np.bool_)
    for channel in np.flatnonzero(
        (channels["column"] >= problem.training.data.layout.width) & (channels["role"] == TOLD)
    ):
        reads = ((factors != ONE) & (library.factors["channel"][factors] == channel)).any(1)
        if _adds_nothing(block, k, reads[: library.seen]):
            is_idle |= reads
    return np.asarray(is_idle & ((natures["sort"] != LINEAR) | (natures["lag"] > 0)))


def _adds_nothing(block: Block, k: int, is_tested: Mask) -> bool:
    """Whether the output k is seen to do without these terms, as a tank's level does without its target."""
    library, sums = block.library, block.sums[ALL_ROWS]
    order = np.append(np.argsort(is_tested, kind="stable"), library.seen + k)
    upper = decomposed(sums[np.ix_(order, order)], library.seen)[np.sort(is_tested)]
    is_new, is_linear = upper.any(1), library.natures["sort"][: library.seen][is_tested] == LINEAR
    # Among all of them, a plain effect could hide.
    return all(_is_by_chance(upper[some, -1] ** 2, block.noise[k]) for some in (is_new, is_new & is_linear))


def _is_by_chance(explained: Floats, noise: float) -> bool:
    """By term. It is not, where there are none: other terms may be hiding their effect."""
    return bool(explained.sum() < (len(explained) + constants.ALONE_SIGNIFICANCE * np.sqrt(2 * len(explained))) * noise)


def _bends(block: Block) -> Floats:
    """[terms, outputs]: how much of a step the bends of each reading's term explain, beyond what they would by chance.

    The first row has that of all the terms that are not linear.
    """
    upper, seen = block.upper, block.library.seen
    natures = block.library.natures[:seen]
    is_bent = (natures["sort"] > LINEAR) & (upper.diagonal() > 0)
    excess = upper[is_bent, seen:] ** 2 - constants.BY_CHANCE * block.noise
    explained = np.zeros((seen, len(block.outputs)))
    np.add.at(explained, natures["bent"][is_bent], excess)
    explained[0] = excess.sum(0)
    return np.asarray(np.sqrt(np.maximum(explained, 0.0) / block.sums[ALL_ROWS, 0, 0]))


def _slopes(block: Block) -> Floats:
    """[terms, outputs]: the weights of the plainest rival, and 0 for the constant."""
    natures, sums = block.library.natures, block.sums[ALL_ROWS]
    used = np.flatnonzero((natures["sort"] == LINEAR) & (natures["lag"] < constants.REACHES[0]))
    columns = np.append(used, block.library.seen + np.arange(len(block.outputs)))
    slopes = np.zeros((len(natures), len(block.outputs)))
    ridge = constants.SLOPE_RIDGE * sums[0, 0] * np.eye(len(columns))
    slopes[used] = weights_of(decomposed(sums[np.ix_(columns, columns)] + ridge, len(used)))
    slopes[0] = 0.0
    return slopes
